// Each of upstream's one-shot tasks, from the old state to the right one, in mode log.
import { applySync, loadSettings, openCloud, planSync } from '@ovnkeeper/neutron';
import {
  contentDifferences,
  northboundContent,
  Sandbox,
  startCloud,
  waitFor,
  wire,
  type PlainRow,
} from '@ovnkeeper/testbed';
import t from 'tap';
import { maintenanceControllers } from '../../src/roles/maintenance/index.js';
import { startManager } from '../support/manager.js';

const sandbox = Sandbox.for(t);
const cloud = await startCloud(sandbox, 'full-distributed', { 'ovnkeeper.grace_period': 0 });
const { nb, sql } = cloud;
{
  await using open = await openCloud(await loadSettings(cloud.configFiles));
  await applySync(open, await planSync(open, { mode: 'repair' }));
}
const healthy = await northboundContent(nb);
const rows = await nb.dump();

function find(table: string, test: (row: PlainRow) => unknown = () => true): PlainRow {
  const row = rows[table]?.find(test);
  if (!row) throw new Error(`the cloud has no such ${table}: ${test.toString()}`);
  return row;
}

/** Changes a key on the first row that has it, and names the place. */
function oldKey(table: string, column: string, key: string, value?: string, test = (_row: PlainRow) => true) {
  const row = find(table, (each) => key in each[column] && test(each));
  return { place: `${column}:${key}`, makeOld: () => nb.setKey(table, row._uuid, column, key, value) };
}

const isFlat = (row: PlainRow) => row.external_ids['neutron:provnet-network-type'] === 'flat';
const isOfSubnet = (row: PlainRow) => !row.external_ids.port_id;
const bareMetal = find('Logical_Switch_Port', (row) => row.external_ids['neutron:vnic_type'] === 'baremetal');
const addressGroupRule = find('ACL', (row) => row.match.includes('$ag_'));
const dropRules = find('Port_Group', (row) => row.name === 'neutron_pg_drop').acls as string[];
const isolated = find('Port_Group', (row) => row.name.startsWith('pvlan_isolated'));
const virtual = find('Logical_Switch_Port', (row) => row.type === 'virtual');

const oldStates: Record<string, { place: string; makeOld: () => Promise<unknown> }> = {
  update_lrouter_ports_ext_ids_name_prefix: oldKey(
    'Logical_Router_Port',
    'external_ids',
    'neutron:router_name',
    'bare-id',
  ),
  check_global_dhcp_opts: oldKey('DHCP_Options', 'options', 'ntp_server', undefined, isOfSubnet),
  check_for_igmp_snoop_support: oldKey('Logical_Switch', 'other_config', 'mcast_snoop', 'false'),
  check_localnet_port_has_learn_fdb: oldKey('Logical_Switch_Port', 'options', 'localnet_learn_fdb'),
  add_provnet_ext_id_to_localnet_ports: oldKey(
    'Logical_Switch_Port',
    'external_ids',
    'neutron:provnet-physical-network',
  ),
  check_redirect_type_router_gateway_ports: oldKey('Logical_Router_Port', 'options', 'redirect-type'),
  check_provider_distributed_ports: oldKey(
    'Logical_Router_Port',
    'options',
    'reside-on-redirect-chassis',
    'old',
  ),
  check_fdb_aging_settings: oldKey('Logical_Switch', 'other_config', 'fdb_age_threshold', '1', isFlat),
  'check_fdb_aging_settings, in NB_Global': oldKey('NB_Global', 'options', 'fdb_removal_limit'),
  update_mac_aging_settings: oldKey('Logical_Router', 'options', 'mac_binding_age_threshold'),
  'update_mac_aging_settings, in NB_Global': oldKey('NB_Global', 'options', 'mac_binding_removal_limit'),
  configure_nb_global: oldKey('NB_Global', 'options', 'ignore_lsp_down', 'false'),
  set_network_type_and_physnet: oldKey(
    'Logical_Switch',
    'external_ids',
    'neutron:provnet-network-type',
    undefined,
    isFlat,
  ),
  check_network_broadcast_arps_to_all_routers: oldKey(
    'Logical_Switch',
    'other_config',
    'broadcast-arps-to-all-routers',
    'true',
  ),
  set_fip_distributed_flag: oldKey('NB_Global', 'external_ids', 'neutron:fip-distributed', 'False'),
  set_ovn_owned_dns_option: oldKey('DNS', 'options', 'ovn-owned'),
  update_ha_failover: oldKey('NB_Global', 'options', 'bfd-min-rx', '1000'),
  check_dhcp_options_consistency: oldKey(
    'DHCP_Options',
    'external_ids',
    'neutron:network_id',
    undefined,
    isOfSubnet,
  ),
  'the start-up step for stateless NAT': oldKey('NAT', 'options', 'stateless', 'false'),
  remove_stale_dns_records: {
    place: 'records:gone',
    makeOld: () => nb.setKey('DNS', find('DNS')._uuid, 'records', 'gone', '192.0.2.1'),
  },
  check_baremetal_ports_dhcp_options: {
    place: bareMetal.name,
    makeOld: () =>
      nb.update('Logical_Switch_Port', bareMetal._uuid, {
        dhcpv4_options: wire.uuid(find('DHCP_Options', isOfSubnet)._uuid),
      }),
  },
  check_router_default_route_empty_dst_ip: {
    place: 'Logical_Router_Static_Route',
    makeOld: () =>
      nb.insert(
        'Logical_Router_Static_Route',
        { ip_prefix: '0.0.0.0/0' },
        { table: 'Logical_Router', uuid: find('Logical_Router')._uuid, column: 'static_routes' },
      ),
  },
  check_fair_meter_consistency: {
    place: 'Meter_Band',
    makeOld: () => nb.update('Meter_Band', find('Meter_Band')._uuid, { rate: 1 }),
  },
  update_security_group_with_address_group: {
    place: /\$(ag_\w+)/.exec(addressGroupRule.match)![1]!,
    async makeOld() {
      await nb.transact({ op: 'delete', table: 'Address_Set', where: [] });
      await nb.update('ACL', addressGroupRule._uuid, {
        match: addressGroupRule.match.replace(/ && \S+ == \$ag_\w+/, ''),
      });
    },
  },
  update_neutron_pg_drop_priority: {
    place: 'ACL[neutron_pg_drop',
    makeOld: () => Promise.all(dropRules.map((uuid) => nb.update('ACL', uuid, { priority: 1001 }))),
  },
  'the start-up sync of QoS': oldKey('Logical_Switch_Port', 'options', 'qos_min_rate'),
  check_pvlan_plugin_status: {
    place: 'pvlan_isolated',
    makeOld: () => nb.transact({ op: 'delete', table: 'Port_Group', where: wire.whereUuid(isolated._uuid) }),
  },
};

const unfiltered = find('Logical_Switch_Port', (row) => row.external_ids['neutron:port_name'] === 'web1');
for (const { makeOld } of Object.values(oldStates)) await makeOld();
await nb.update('Logical_Switch_Port', unfiltered._uuid, { port_security: wire.set() });
await nb.setKey('Logical_Switch_Port', virtual._uuid, 'external_ids', 'neutron:host_id', 'old-host');
await sql.query("UPDATE ml2_port_bindings SET host = 'old-host', vif_details = '' WHERE port_id = ?", [
  virtual.name,
]);
await sql.query('UPDATE router_extra_attributes SET distributed = 0');
const logged = { log: true, name: 'neutron-old-log', severity: 'info' };
await nb.update('ACL', dropRules[0]!, logged);
const differences = async () =>
  contentDifferences(healthy, await northboundContent(nb), [/revision_number$/, /parent_hostname$/]);
const before = await differences();

const { metric } = await startManager(sandbox, cloud, maintenanceControllers);
await waitFor('the tasks', () => metric('ovnkeeper_maintenance_task_runs_total') === 1, 120_000);
const loggedAfter = (await nb.rows('ACL')).find((row) => row._uuid === dropRules[0]);
const { log, name, severity } = find('ACL', (row) => row._uuid === dropRules[0]);
await nb.update('ACL', dropRules[0]!, { log, name: name ?? wire.set(), severity: severity ?? wire.set() });
const after = await differences();

await t.test("the drop group's logging, as earlier releases set it, stays on", async (t) => {
  t.has(loggedAfter, { ...logged, priority: 1000 });
});

for (const [task, { place }] of Object.entries(oldStates)) {
  await t.test(task, async (t) => {
    t.ok(
      before.some((line) => line.includes(place)),
      'the old state differed',
    );
    t.same(
      after.filter((line) => line.includes(place)),
      [],
    );
  });
}

await t.test('update_router_distributed_flag', async (t) => {
  t.same(await sql.query('SELECT DISTINCT distributed FROM router_extra_attributes'), [{ distributed: 1 }]);
});

await t.test('update_virtual_port_parent_hostname', async (t) => {
  const [binding] = await sql.query('SELECT host, vif_details FROM ml2_port_bindings WHERE port_id = ?', [
    virtual.name,
  ]);
  t.match(binding, { host: /^$/, vif_details: /"parent_hostname": ?"old-host"/ });
  const [row] = await nb.rows('Logical_Switch_Port', { name: virtual.name });
  t.same(
    [row?.external_ids['neutron:parent_hostname'], row?.external_ids['neutron:host_id']],
    ['old-host', undefined],
  );
});

await t.test('any other drift is only reported', async (t) => {
  const isUnfiltered = (line: string) => line.includes(`${unfiltered.name}] port_security`);
  t.ok(after.some(isUnfiltered));
  t.same(
    after.filter((line) => !isUnfiltered(line)),
    [],
  );
});
