// Security and routing on a recorded cloud, against real servers.
import type { Change } from '@ovnkeeper/revision-sync';
import {
  contentDifferences,
  installedSchemas,
  northboundContent,
  Sandbox,
  startCloud,
  wire,
  type Cloud,
  type Overrides,
  type PlainRow,
} from '@ovnkeeper/testbed';
import t, { type Test } from 'tap';
import { loadSettings, openCloud, type OpenCloud } from '../../../src/index.js';

t.setTimeout(600_000);

const KINDS = /^(global|securityGroup|addressGroup|pvlan|router|floatingIp)/;
const ROUTES = 'Logical_Router_Static_Route';

async function withSync<Result>(
  cloud: Cloud,
  overrides: Overrides,
  use: (sync: OpenCloud['sync']) => Promise<Result>,
) {
  await cloud.configure({ 'ovnkeeper.grace_period': 0, ...overrides });
  await using open = await openCloud(await loadSettings(cloud.configFiles));
  return await use(open.sync);
}

const describe = (change: Change) =>
  [change.kind, change.table, 'field' in change ? change.field : ''].join(' ').trim();

/** Repairs the cloud, expects a second plan to be empty, and counts what changed by kind. */
function repair(t: Test, cloud: Cloud, overrides: Overrides = {}) {
  return withSync(cloud, overrides, async (sync) => {
    const { units } = await sync.reconcile('all', { allowMassDeletion: true });
    t.strictSame(
      units.filter(({ outcome }) => outcome !== 'applied'),
      [],
    );
    t.strictSame(
      (await sync.plan('all')).units.flatMap(({ changes }) => changes),
      [],
      'nothing is left',
    );
    const counts: Record<string, number> = {};
    for (const { changes } of units.filter(({ unit }) => KINDS.test(unit)))
      for (const change of changes) counts[describe(change)] = (counts[describe(change)] ?? 0) + 1;
    return counts;
  });
}

const cloud = await startCloud(Sandbox.for(t), 'full-distributed');
const { nb, sql } = cloud;

async function only(table: string, where: (row: PlainRow) => unknown): Promise<PlainRow> {
  const row = (await nb.rows(table)).find(where);
  if (!row) throw new Error(`no such ${table}`);
  return row;
}
const routerNamed = (name: string) =>
  only('Logical_Router', (row) => row.external_ids['neutron:router_name'] === name);
const groupNamed = (name: string) => only('Port_Group', (row) => row.name === name);
const under = (table: string, { _uuid }: PlainRow, column: string) => ({ table, uuid: _uuid, column });
const idOf = (router: PlainRow) => String(router.name).replace('neutron-', '');

await t.test("keeps other owners' rows, also on Neutron's routers and groups", async (t) => {
  // Upstream leaves the group of a network behind a pinned router empty.
  await repair(t, cloud);
  const router = await routerNamed('main');
  const logged = await only('ACL', (row) => row.priority === 1001);
  const group = await only('Port_Group', (row) => row.acls.includes(logged._uuid));
  const onRouter = (column: string) => under('Logical_Router', router, column);
  const acl = (priority: number, action: string) => ({
    direction: 'to-lport',
    priority,
    match: 'udp.dst == 9',
    action,
  });

  const firewall = await nb.insert('Port_Group', { name: 'pg_11111111_1111_1111_1111_111111111111' });
  await nb.insert('ACL', acl(1002, 'allow'), { table: 'Port_Group', uuid: firewall, column: 'acls' });
  await nb.insert('ACL', acl(1001, 'drop'), under('Port_Group', group, 'acls'));
  await nb.insert(
    'ACL',
    acl(1000, 'allow'),
    under('Port_Group', await groupNamed('neutron_pg_drop'), 'acls'),
  );
  await nb.insert('Address_Set', { name: 'ag_other_ip4' });
  await nb.insert(
    'Logical_Router_Port',
    { name: 'to-transit', mac: '02:00:00:00:00:01', networks: '169.254.0.1/24' },
    onRouter('ports'),
  );
  const session = await nb.insert('BFD', { logical_port: 'to-transit', dst_ip: '169.254.0.2' });
  const learned = { ip_prefix: '10.200.0.0/16', nexthop: '169.254.0.2', bfd: wire.uuid(session) };
  await nb.insert(
    ROUTES,
    { ...learned, external_ids: wire.map({ 'ic-learned-route': 'x' }) },
    onRouter('static_routes'),
  );
  await nb.insert(
    'NAT',
    { type: 'dnat_and_snat', external_ip: '203.0.113.250', logical_ip: '10.1.0.9' },
    onRouter('nat'),
  );
  await nb.insert('Load_Balancer', { name: 'octavia' }, onRouter('load_balancer'));
  await nb.setKey('Logical_Router', router._uuid, 'options', 'dynamic-routing', 'true');

  const before = await northboundContent(nb);
  t.strictSame(await repair(t, cloud), {});
  t.strictSame(contentDifferences(before, await northboundContent(nb), [/revision_number$/]), []);
});

await t.test('deletes a stray source NAT row, and says that it had no marker', async (t) => {
  const nat = { type: 'snat', external_ip: '203.0.113.251', logical_ip: '10.66.0.0/16' };
  await nb.insert('NAT', nat, under('Logical_Router', await routerNamed('main'), 'nat'));
  const { units } = await withSync(cloud, {}, (sync) => sync.plan('all'));
  t.match(
    units.flatMap(({ changes }) => changes),
    [{ kind: 'delete', table: 'NAT', unmarked: true }],
  );
  t.strictSame(await repair(t, cloud), { 'delete NAT': 1 });
});

await t.test('the states that older releases left are ordinary differences', async (t) => {
  const router = await routerNamed('vlan-to-vlan');
  const gateway = await only(
    'Logical_Router_Port',
    (row) => router.ports.includes(row._uuid) && row.options.gateway_mtu,
  );
  await nb.setKey('Logical_Router_Port', gateway._uuid, 'external_ids', 'neutron:router_name', idOf(router));
  await nb.setKey('Logical_Router_Port', gateway._uuid, 'options', 'redirect-type', undefined);
  await nb.setKey('Logical_Router_Port', gateway._uuid, 'options', 'reside-on-redirect-chassis', 'true');
  await nb.setKey('Logical_Router', router._uuid, 'options', 'mac_binding_age_threshold', undefined);
  await nb.insert(
    ROUTES,
    { ip_prefix: '0.0.0.0/0', nexthop: '' },
    under('Logical_Router', router, 'static_routes'),
  );
  await nb.update('Meter_Band', (await only('Meter_Band', (row) => row.rate === 200))._uuid, { rate: 100 });
  await nb.setKey(
    'NB_Global',
    (await only('NB_Global', () => true))._uuid,
    'external_ids',
    'neutron:fip-distributed',
    undefined,
  );
  await nb.transact({ op: 'delete', table: 'Address_Set', where: [['name', '!=', 'ag_other_ip4']] });

  t.strictSame(await repair(t, cloud), {
    'update NB_Global external_ids:neutron:fip-distributed': 1,
    'update Meter_Band rate': 1,
    'insert Address_Set': 4,
    'update Logical_Router options:mac_binding_age_threshold': 1,
    'update Logical_Router_Port external_ids:neutron:router_name': 1,
    'update Logical_Router_Port options:redirect-type': 1,
    'update Logical_Router_Port options:reside-on-redirect-chassis': 1,
    [`delete ${ROUTES}`]: 1,
  });
});

await t.test('default deny survives a change of its priority and a log of the whole cloud', async (t) => {
  const denials = async () =>
    (await nb.rows('ACL')).filter((row) => String(row.match).includes('@neutron_pg_drop'));
  for (const { _uuid } of await denials()) await nb.update('ACL', _uuid, { priority: 1001 });
  await sql.query("UPDATE logs SET resource_id = NULL, enabled = 1, event = 'DROP' WHERE name = 'disabled'");
  await repair(t, cloud);
  t.strictSame(
    (await denials()).map((row) => [row.priority, row.action, row.log]),
    Array(2).fill([1000, 'drop', true]),
  );
});

await t.test("a port's log covers the groups of that port", async (t) => {
  await sql.query("UPDATE logs SET enabled = 0 WHERE name = 'disabled'");
  await repair(t, cloud);
  await sql.query(
    `UPDATE logs SET enabled = 1, target_id = (SELECT id FROM ports WHERE name = 'web1') WHERE name = 'disabled'`,
  );
  t.match(await repair(t, cloud), { 'insert ACL': 2 });
});

await t.test("a firewall's log covers no security group", async (t) => {
  await sql.query(
    "UPDATE logs SET resource_type = 'firewall_group', target_id = NULL WHERE name = 'disabled'",
  );
  t.strictSame(await repair(t, cloud), { 'delete ACL': 2 });
});

await t.test('BFD sessions go with the option, and equal routes may share one', async (t) => {
  const router = await routerNamed('multihomed');
  await sql.query(
    `INSERT INTO ipallocations SELECT port_id, '203.0.113.222', subnet_id, network_id FROM ipallocations
     JOIN routers ON gw_port_id = port_id WHERE routers.id = ? AND ip_address LIKE '203.%'`,
    [idOf(router)],
  );
  const route = await only(ROUTES, (row) => row.bfd && row.nexthop === '203.0.113.1');
  const { ip_prefix, nexthop, output_port } = route;
  const twin = {
    ip_prefix,
    nexthop,
    output_port,
    bfd: wire.uuid(route.bfd),
    external_ids: wire.map(route.external_ids),
  };
  await nb.insert(ROUTES, twin, under('Logical_Router', router, 'static_routes'));
  t.strictSame(
    Object.keys(await repair(t, cloud)).filter((change) => /BFD|Route$/.test(change)),
    [],
  );
  t.equal((await nb.rows(ROUTES)).filter((row) => row.bfd === route.bfd).length, 2);

  await sql.query('UPDATE router_extra_attributes SET enable_default_route_bfd = 0');
  await repair(t, cloud);
  t.strictSame(
    (await nb.rows('BFD')).map((row) => String(row.logical_port)),
    ['to-transit'],
  );
});

await t.test('a floating IP moves to another router as the same row', async (t) => {
  const [from, to] = [await routerNamed('multihomed'), await routerNamed('admin-down')];
  const nat = await only('NAT', (row) => from.nat.includes(row._uuid) && row.type === 'dnat_and_snat');
  await sql.query('UPDATE floatingips SET router_id = ? WHERE id = ?', [idOf(to), nat._uuid]);
  t.match(await repair(t, cloud), { 'move NAT': 1, 'update NAT gateway_port': 1 });
  t.ok((await routerNamed('admin-down')).nat.includes(nat._uuid));
});

await t.test('a router with a flavour has no rows', async (t) => {
  await sql.query(
    "INSERT INTO flavors (id, enabled) VALUES ('f', 1); UPDATE routers SET flavor_id = 'f' WHERE name = 'empty'",
  );
  t.strictSame(await repair(t, cloud), { 'delete Logical_Router': 1 });
});

await t.test('adds and removes 2,000 routes and 10,000 rules', async (t) => {
  await sql.query(`
    INSERT INTO routerroutes SELECT CONCAT('11.', seq DIV 256, '.', seq % 256, '.0/24'), '10.1.0.250', id
    FROM seq_1_to_2000, routers WHERE name = 'main';
    INSERT INTO standardattributes (id, resource_type) SELECT 100000 + seq, 'many' FROM seq_1_to_10000;
    INSERT INTO securitygrouprules (id, security_group_id, direction, ethertype, protocol, port_range_min, standard_attr_id)
    SELECT seq, id, 'ingress', 'IPv4', 'tcp', seq, 100000 + seq FROM seq_1_to_10000, securitygroups WHERE name = 'no-rules'`);
  t.strictSame(await repair(t, cloud), { 'insert ACL': 10_000, [`insert ${ROUTES}`]: 2000 });
  await sql.query(
    "DELETE FROM routerroutes WHERE destination LIKE '11.%'; DELETE FROM standardattributes WHERE resource_type = 'many'",
  );
  t.strictSame(await repair(t, cloud), { 'delete ACL': 10_000, [`delete ${ROUTES}`]: 2000 });
});

await t.test('without their plugins, private VLANs go, and routers, logs and forwardings stay', async (t) => {
  const counts = await repair(t, cloud, { 'DEFAULT.service_plugins': 'qos,trunk,segments' });
  t.equal(counts['delete Port_Group'], 5);
  t.strictSame(
    Object.keys(counts).filter((change) => !/^delete (Port_Group|ACL)$/.test(change)),
    [],
  );
  t.strictSame(
    (await nb.rows('Port_Group')).filter((row) => String(row.name).startsWith('pvlan')),
    [],
  );
});

await t.test('builds routers in the installed OVN, but only under the OVN router plugin', async (t) => {
  await nb.replace({ schema: installedSchemas.northbound });
  await repair(t, cloud, { 'DEFAULT.service_plugins': 'router' });
  t.strictSame([await nb.rows('Logical_Router'), await nb.rows('Load_Balancer')], [[], []]);
  t.match(await repair(t, cloud), {
    'insert Logical_Router': 9,
    'insert Load_Balancer': 9,
    'insert Meter': 2,
  });
});
