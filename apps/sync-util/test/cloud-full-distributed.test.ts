import t from 'tap';
import { testRecordedCloud } from './support/recorded-cloud.js';

await t.test('the recorded cloud full-distributed', (t) =>
  testRecordedCloud(t, 'full-distributed', { drift: [] }),
);
