import t from 'tap';
import { testRecordedCloud } from './support/recorded-cloud.js';

await t.test('the recorded cloud per-segment', (t) => testRecordedCloud(t, 'per-segment', { drift: [] }));
