// What earlier releases, other services and operators leave in a cloud, against real servers.
import type { UnitKey } from '@ovnkeeper/revision-sync';
import { output, Sandbox, startCloud, startOvnCentral, wire, type PlainRow } from '@ovnkeeper/testbed';
import t, { type Test } from 'tap';
import { loadSettings, openCloud } from '../../src/index.js';

t.setTimeout(600_000);

const sandbox = Sandbox.for(t);
const cloud = await startCloud(sandbox, 'full');
const { sql } = cloud;
let { nb } = cloud;
let overrides = {};
const ROUTES = 'Logical_Router_Static_Route';

/** Repairs, expects that to be enough, and returns what was changed and warned of. */
async function repair(t: Test, scope: UnitKey[] | 'all' = 'all') {
  await cloud.configure({ 'ovnkeeper.grace_period': 0, ...overrides });
  await using open = await openCloud(await loadSettings(cloud.configFiles));
  const plan = await open.sync.plan(scope);
  await open.sync.repair(plan, { allowMassDeletion: true });
  const left = (await open.sync.plan(scope)).units.filter((unit) => unit.changes.length > 0 || unit.blocked);
  t.strictSame(left, [], 'nothing is left');
  const changes = plan.units.flatMap((unit) => unit.changes);
  return {
    changes: [...new Set(changes.map(({ kind, table }) => `${kind} ${table}`))].sort(),
    warnings: plan.units.flatMap(({ warnings }) => warnings).join('\n'),
  };
}

async function only(table: string, where: (row: PlainRow) => unknown): Promise<PlainRow> {
  const row = (await nb.rows(table)).find(where);
  if (!row) throw new Error(`no such ${table}`);
  return row;
}
const one = async (query: string) => (await sql.query<Record<string, string>>(query))[0] ?? {};
const routerNamed = (name: string) =>
  only('Logical_Router', (row) => row.external_ids['neutron:router_name'] === name);
const portNamed = (name: string) =>
  only('Logical_Switch_Port', (row) => row.external_ids['neutron:port_name'] === name);
const unmark = (table: string, { _uuid }: PlainRow, more = {}) =>
  nb.update(table, _uuid, { external_ids: wire.map({}), ...more });
const under = (table: string, { _uuid }: PlainRow, column: string) => ({ table, uuid: _uuid, column });
const unlink = (table: string, holder: PlainRow, column: string, { _uuid }: PlainRow) =>
  nb.transact({
    op: 'mutate',
    table,
    where: [['_uuid', '==', wire.uuid(holder._uuid)]],
    mutations: [[column, 'delete', wire.uuid(_uuid)]],
  });
const floatingIpOf = (router: PlainRow) =>
  only('NAT', (row) => router.nat.includes(row._uuid) && row.type === 'dnat_and_snat');
const gatewayOf = (router: PlainRow, address: string) =>
  only(
    'Logical_Router_Port',
    (row) => router.ports.includes(row._uuid) && String(row.networks).includes(address.replace(/\d+$/, '')),
  );

await repair(t);

await t.test("a floating IP's unmarked row is taken over, and a leftover one is reported", async (t) => {
  const router = await routerNamed('main');
  const marked = await floatingIpOf(router);
  const { type, external_ip, logical_ip } = marked;
  await unlink('Logical_Router', router, 'nat', marked);
  const old = await nb.insert(
    'NAT',
    { type, external_ip, logical_ip },
    under('Logical_Router', router, 'nat'),
  );
  t.strictSame((await repair(t, [`floatingIp:${marked._uuid}`])).changes, ['update NAT']);
  t.match(
    (await nb.rows('NAT')).filter((row) => row.external_ip === external_ip),
    [{ _uuid: old, external_ids: { 'neutron:fip_id': marked._uuid } }],
  );

  const twin = await nb.insert(
    'NAT',
    { type, external_ip, logical_ip: '10.1.0.9' },
    under('Logical_Router', router, 'nat'),
  );
  const { changes, warnings } = await repair(t);
  t.strictSame(changes, []);
  t.match(warnings, `${twin} of ${router.name} translates it to 10.1.0.9`);
  await unlink('Logical_Router', router, 'nat', { _uuid: twin } as PlainRow);
});

await t.test('unmarked rows of every other kind are taken over, and get no twin', async (t) => {
  for (const route of await nb.rows(ROUTES)) await unmark(ROUTES, route);
  for (const acl of await nb.rows('ACL')) await unmark('ACL', acl);
  for (const qos of await nb.rows('QoS')) await unmark('QoS', qos, { priority: 1000 });
  for (const row of await nb.rows('DNS')) if (Object.keys(row.records).length > 0) await unmark('DNS', row);
  for (const row of await nb.rows('Load_Balancer'))
    await unmark('Load_Balancer', row, { name: `old-${row._uuid}` });
  const ports = await nb.rows('Logical_Switch_Port');
  const used = new Set(ports.flatMap((port) => [port.dhcpv4_options, port.dhcpv6_options]));
  for (const row of await nb.rows('DHCP_Options')) if (used.has(row._uuid)) await unmark('DHCP_Options', row);
  for (const port of ports.filter(({ type }) => type === 'localnet'))
    await unmark('Logical_Switch_Port', port, { name: `uplink-${port._uuid}` });
  const serverMacs = async () =>
    (await nb.rows('DHCP_Options')).map((row) => `${row._uuid} ${row.options.server_mac}`).sort();
  const before = await serverMacs();

  const tables = ['ACL', 'DHCP_Options', 'DNS', 'Load_Balancer', ROUTES, 'Logical_Switch_Port', 'QoS'];
  t.strictSame(
    (await repair(t)).changes,
    tables.map((table) => `update ${table}`),
  );
  t.strictSame(await serverMacs(), before);
});

await t.test('values that work stay, whoever wrote them', async (t) => {
  const [main, multihomed] = [await routerNamed('main'), await routerNamed('multihomed')];
  for (const router of [main, multihomed]) {
    for (const nat of (await nb.rows('NAT')).filter((row) => router.nat.includes(row._uuid)))
      await nb.update('NAT', nat._uuid, {
        gateway_port: wire.uuid((await gatewayOf(router, nat.external_ip))._uuid),
      });
  }
  const snat = { type: 'snat', external_ip: '203.0.113.251', logical_ip: '10.66.0.0/16' };
  await nb.insert('NAT', { ...snat, match: 'udp' }, under('Logical_Router', main, 'nat'));

  const [learned, ...extras] = (await nb.rows(ROUTES)).filter(
    (row) => !row.external_ids['neutron:is_ext_gw'],
  );
  await nb.update(ROUTES, learned!._uuid, { external_ids: wire.map({ 'ic-learned-route': 'x' }) });
  for (const route of extras) {
    const router = await only('Logical_Router', (row) => row.static_routes.includes(route._uuid));
    const port = await only('Logical_Router_Port', (row) => router.ports.includes(row._uuid));
    await nb.update(ROUTES, route._uuid, { output_port: port.name });
  }
  t.ok(extras.length);

  const inside = await only(
    'Logical_Router_Port',
    (row) => row.ipv6_ra_configs.route_info && !row.options.gateway_mtu,
  );
  await nb.setKey(
    'Logical_Router_Port',
    inside._uuid,
    'ipv6_ra_configs',
    'route_info',
    `${inside.ipv6_ra_configs.route_info},HIGH-2001:db8:7::/48`,
  );
  await nb.setKey('Logical_Router_Port', inside._uuid, 'options', 'gateway_mtu', inside.ipv6_ra_configs.mtu);
  const localnet = await only(
    'Logical_Switch_Port',
    (row) => row.type === 'localnet' && !row.options.ethtype,
  );
  await nb.setKey('Logical_Switch_Port', localnet._uuid, 'options', 'ethtype', '802.11ad');
  const withoutDhcp = await only('Logical_Switch_Port', (row) => row.type === '' && !row.dhcpv4_options);
  const operators = await nb.insert('DHCP_Options', { cidr: '10.99.0.0/24' });
  await nb.update('Logical_Switch_Port', withoutDhcp._uuid, { dhcpv4_options: wire.uuid(operators) });
  await nb.update('ACL', (await only('ACL', (row) => !row.log && !row.name && row.priority === 1002))._uuid, {
    log: true,
    name: 'debugging',
  });

  await sql.query(
    "UPDATE ml2_port_bindings SET profile = '' WHERE port_id IN (SELECT port_id FROM subports)",
  );
  await sql.query(
    "UPDATE ml2_port_bindings SET host = 'compute1.example.org' WHERE port_id IN (SELECT id FROM ports WHERE name = 'web1')",
  );
  t.strictSame((await repair(t)).changes, []);
  await sql.query("UPDATE ml2_port_bindings SET host = 'compute1' WHERE host = 'compute1.example.org'");
});

await t.test('values that do not work are still repaired', async (t) => {
  const main = await routerNamed('main');
  const inside = await only(
    'Logical_Router_Port',
    (row) => main.ports.includes(row._uuid) && !row.ha_chassis_group,
  );
  await nb.update('NAT', (await floatingIpOf(main))._uuid, { gateway_port: wire.uuid(inside._uuid) });
  await nb.setKey('Logical_Router_Port', inside._uuid, 'options', 'gateway_mtu', '100');
  await nb.setKey(
    'Logical_Switch_Port',
    (await portNamed('web1'))._uuid,
    'options',
    'requested-chassis',
    'gateway1',
  );
  t.strictSame((await repair(t)).changes, [
    'update Logical_Router_Port',
    'update Logical_Switch_Port',
    'update NAT',
  ]);

  const subport = await only('Logical_Switch_Port', (row) => row.parent_name);
  await sql.query('DELETE FROM subports WHERE port_id = ?', [subport.name]);
  await repair(t);
  t.notOk((await only('Logical_Switch_Port', (row) => row.name === subport.name)).parent_name);
});

await t.test('the common drop goes on logging, as before 2026.2, until its log ends', async (t) => {
  const denials = async () =>
    (await nb.rows('ACL')).filter((row) => String(row.match).includes('@neutron_pg_drop'));
  const { name } = await only('ACL', (row) => row.priority === 1001 && row.log);
  for (const { _uuid } of await denials()) await nb.update('ACL', _uuid, { priority: 1001, log: true, name });
  await repair(t, ['global']);
  t.match(await denials(), Array(2).fill({ priority: 1000, log: true, name }));
  await sql.query("UPDATE logs SET enabled = 0 WHERE concat('neutron-', id) = ?", [name]);
  await repair(t);
  t.match(await denials(), Array(2).fill({ log: false }));
});

await t.test('a port with two ACTIVE bindings stays on its host', async (t) => {
  for (const host of ['compute0', 'compute2']) {
    await sql.query(
      `INSERT INTO ml2_port_bindings (port_id, host, vif_type, vnic_type, profile, vif_details, status)
       SELECT id, ?, 'ovs', 'normal', '', '', 'ACTIVE' FROM ports WHERE name = 'web1'`,
      [host],
    );
    const { changes, warnings } = await repair(t);
    t.strictSame(changes, []);
    t.match(warnings, `ACTIVE bindings on compute1 and ${host}`);
    await sql.query(
      "DELETE FROM ml2_port_bindings WHERE host = ? AND port_id IN (SELECT id FROM ports WHERE name = 'web1')",
      [host],
    );
  }
});

await t.test('columns that no foreign key joins may differ in collation', async (t) => {
  const columns = {
    allowedaddresspairs: 'ip_address',
    logs: 'target_id',
    subnets: 'subnetpool_id',
    ml2_port_binding_levels: 'host',
  };
  for (const [table, column] of Object.entries(columns))
    await sql.query(`ALTER TABLE ${table} MODIFY ${column} varchar(255) COLLATE utf8mb3_unicode_ci`);
  const { id } = await one('SELECT port_id id FROM allowedaddresspairs JOIN ports ON id = port_id');
  t.strictSame((await repair(t)).changes, []);
  t.strictSame((await repair(t, [`port:${id}`])).changes, []);
});

await t.test('with ovn-northd', async (t) => {
  const central = await startOvnCentral(sandbox);
  nb = central.nb;
  overrides = { 'ovn.ovn_nb_connection': nb.remote };
  const flows = async (having: string) => {
    await central.nbctl('--wait=sb', 'sync');
    const all = await central.sb.rows('Logical_Flow');
    return all
      .filter((flow) => `${flow.match} ${flow.actions}`.includes(having))
      .map((flow) => String(flow.actions));
  };

  await t.test("tenants' text stays text, and what cannot be written holds up nothing", async (t) => {
    const { id, network_id, mac_address } = await one("SELECT * FROM ports WHERE name = 'web1'");
    const wpad = 'x"); reg9[7] = 1; reg0[3] = put_dhcp_opts(offerip = 192.0.2.1, wpad = "y';
    const options = {
      wpad,
      'path-prefix': 'ends in \\',
      'ntp-server': '192.0.2.1,192.0.2.2',
      mtu: '1); drop; reg0[3] = put_dhcp_opts(mtu = 1',
      'server-id': '10.0.0.1; drop',
      'classless-static-route': '10.7.0.1/16,10.1.0.7',
      'domain-name': 'a\0b',
    };
    await sql.query('DELETE FROM extradhcpopts WHERE port_id = ?', [id]);
    for (const [name, value] of Object.entries(options))
      await sql.query(
        'INSERT INTO extradhcpopts (id, port_id, opt_name, opt_value, ip_version) VALUES (uuid(), ?, ?, ?, 4)',
        [id, name, value],
      );
    await sql.query(
      "INSERT INTO dnsnameservers (address, subnet_id, `order`) SELECT '1}); drop; x({1', id, 9 FROM subnets WHERE network_id = ?",
      [network_id],
    );
    await sql.query('UPDATE ports SET name = ? WHERE id = ?', ['web\0' + '1', id]);
    await sql.query('UPDATE portdnses SET dns_name = ? WHERE port_id = ?', ['web\0', id]);

    const { warnings } = await repair(t);
    for (const name of ['mtu', 'server-id', 'classless-static-route', 'domain-name'])
      t.match(warnings, `DHCP option ${name} is left out`);
    t.match(warnings, /DNS server .* is left out/);
    t.match(warnings, '"neutron:port_name" has a character');
    t.match(warnings, 'DNS records "web\\u0000" has a character');
    t.equal((await portNamed('web1')).name, id);

    const [actions = ''] = await flows('wpad = "x');
    t.match(actions.replace(/"([^"\\]|\\.)*"/g, 'TEXT'), /^reg0\[3\] = put_dhcp_opts\([^;()]*\); next;$/);
    const discover = `inport == "${id}" && eth.src == ${mac_address} && eth.dst == ff:ff:ff:ff:ff:ff && ip4.src == 0.0.0.0 && ip4.dst == 255.255.255.255 && ip.ttl == 64 && udp.src == 68 && udp.dst == 67`;
    const trace = await output('ovn-trace', [
      `--db=${central.sb.remote}`,
      '--no-friendly-names',
      `--unixctl=none`,
      discover,
    ]);
    t.match(trace, `wpad = ${JSON.stringify(wpad)}`, 'OVN parses the flow');
    t.match(trace, 'ntp_server = {192.0.2.1, 192.0.2.2}');
  });

  await t.test('a floating IP outside the subnets of both gateways is translated', async (t) => {
    const { _uuid } = await floatingIpOf(await routerNamed('multihomed'));
    await sql.query("UPDATE floatingips SET floating_ip_address = '192.0.2.77' WHERE id = ?", [_uuid]);
    await repair(t);
    t.match((await flows('192.0.2.77')).join(), 'ct_dnat');
    await nb.update('NAT', _uuid, { gateway_port: ['set', []] });
    t.notMatch((await flows('192.0.2.77')).join(), 'ct_dnat', 'but not without its gateway_port');
  });
});
