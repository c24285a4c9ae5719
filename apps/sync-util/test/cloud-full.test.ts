import t from 'tap';
import { testRecordedCloud } from './support/recorded-cloud.js';

await t.test('the recorded cloud full', (t) =>
  testRecordedCloud(t, 'full', { drift: ['DHCP_Options options:mtu'] }),
);
