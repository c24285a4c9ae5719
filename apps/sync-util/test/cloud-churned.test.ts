import { Sandbox } from '@ovnkeeper/testbed';
import t from 'tap';
import { MODE, startRecorded, syncJson } from './support/command.js';

await t.test("after random calls, the only drift is what the API's own faults left", async (t) => {
  const cloud = await startRecorded(Sandbox.for(t), 'churned');
  const { status, changes } = await syncJson(cloud, MODE, 'repair');
  t.equal(status, 0);
  t.same(changes.map(({ kind, table, field = '' }) => `${kind} ${table} ${field}`.trim()).sort(), [
    // Two balancers outlived their forwarding.
    'delete Load_Balancer',
    'delete Load_Balancer',
    // Nine ports got an address from a later stateless subnet, and no DHCP for it.
    'insert DHCP_Options',
    ...Array(9).fill('update Logical_Switch_Port dhcpv6_options'),
  ]);
  t.equal((await syncJson(cloud, '--detailed-exitcode')).status, 0);
});
