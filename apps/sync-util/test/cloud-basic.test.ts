import t from 'tap';
import { testRecordedCloud } from './support/recorded-cloud.js';

await t.test('the recorded cloud basic', (t) => testRecordedCloud(t, 'basic', { drift: [] }));
