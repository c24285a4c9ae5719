import { wire, type OvsdbAccess, type PlainRow } from '@ovnkeeper/testbed';

/** Breaks the recorded cloud `basic` in ways that cut customers off or expose them, and says how. */
export async function damage(nb: OvsdbAccess): Promise<string[]> {
  const rows = await nb.dump();
  function find(table: string, test: (row: PlainRow) => boolean = () => true): string {
    const row = rows[table]?.find(test);
    if (!row) throw new Error(`the recorded cloud has no such ${table}`);
    return row._uuid;
  }
  const server = find('Logical_Switch_Port', (row) => (row.port_security as string[]).length > 0);
  const dropGroup = find('Port_Group', (row) => row.name === 'neutron_pg_drop');
  const floatingIp = find('NAT', (row) => row.type === 'dnat_and_snat');

  await nb.update('Logical_Switch_Port', server, { port_security: wire.set() });
  await nb.mutate('Port_Group', dropGroup, ['ports', 'delete', wire.uuid(server)]);
  await nb.update('NAT', floatingIp, { logical_ip: '10.0.0.99' });
  await nb.setKey('DHCP_Options', find('DHCP_Options'), 'options', 'router', '10.0.0.254');
  await nb.update('Logical_Router', find('Logical_Router'), { static_routes: wire.set() });
  await nb.insert('Logical_Switch', {
    name: 'neutron-00000000-0000-4000-8000-000000000000',
    external_ids: wire.map({ 'neutron:network_name': 'deleted-long-ago' }),
  });
  return [
    'a port loses its anti-spoofing and its default deny',
    'a floating IP leads to the wrong server',
    'DHCP hands out the wrong gateway',
    'the router loses its default route',
    'the switch of a deleted network is left behind',
  ];
}
