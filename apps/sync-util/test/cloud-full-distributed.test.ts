import t from 'tap';
import { testRecordedCloud } from './support/recorded-cloud.js';

// Neutron left empty the group that serves two external ports. It gets its router's five members.
const drift = Array<string>(5).fill('HA_Chassis insert');

await t.test('the recorded cloud full-distributed', (t) =>
  testRecordedCloud(t, 'full-distributed', { drift, altered: 15 }),
);
