import { CloudPorts, Sandbox, startCloud, wire } from '@ovnkeeper/testbed';
import t, { type Test } from 'tap';
import { ovnkeeper } from '../run-command.js';

t.setTimeout(900_000);
const cloud = await startCloud(Sandbox.for(t), 'full');
const { nb, sb, sql } = cloud;
const ports = new CloudPorts(cloud);
let { configArgs } = cloud;
const text = (args: string) => ovnkeeper([...configArgs, 'trace', ...args.split(' ')], { columns: 80 });
async function traced(args: string) {
  const { status, stdout, stderr } = await text(`${args} --format json`);
  if (stdout === '') throw new Error(stderr);
  const result = JSON.parse(stdout);
  return { status, ...result, codes: result.findings.map(({ code }) => code).join(' ') };
}
/** `outcome` is the verdict, then the codes. */
async function expect(t: Test, args: string, outcome: string) {
  const { status, verdict, codes } = await traced(args);
  t.equal(
    `${status} ${verdict} ${codes}`.trim(),
    `${outcome.startsWith('delivered') ? 0 : 3} ${outcome}`,
    args,
  );
}
const rowOf = async (table: string, test: (row) => boolean) => (await nb.rows(table)).find(test)!;
const acl = await rowOf('ACL', ({ match }) => match.endsWith('tcp.dst == 5432'));
const rule: string = acl.external_ids['neutron:security_group_rule_id'];
const main = await rowOf('Logical_Router', (row) => row.external_ids['neutron:router_name'] === 'main');
const onMain = (column: string) => ({ table: 'Logical_Router', uuid: main._uuid, column });

await t.test('it names the rule that allows, and writes nothing', async (t) => {
  const state = async () => JSON.stringify([await nb.dump(), await sb.dump(), await sql.checksums()]);
  const before = await state();
  const { status, hops, findings } = await traced('web1 db1 tcp/5432');
  t.same(
    [status, hops.map(({ name }) => name), hops.at(-1).rule, findings],
    [0, ['web1', 'main', 'db1'], rule, []],
  );
  t.ok((await state()) === before);
});

await t.test('ticket: no rule for the port', async (t) => {
  t.match(await traced('web1 db1 tcp/5433'), {
    status: 3,
    intent: 'dropped',
    findings: [{ code: 'no-ingress-rule', nearestRule: rule }],
  });
  const { stdout } = await text('web1 db1 tcp/5433');
  t.match(
    stdout.replace(/\s+/g, ' '),
    /no ingress rule of group db matches.*ingress tcp\/5432 from group web.*project's configuration/,
  );
  t.ok(stdout.split('\n').every((line) => line.length <= 80));
  t.match(
    stdout.replace(/ \\\n +/g, ' '),
    /^ +openstack security group rule create --ingress --protocol tcp --dst-port 5433 --remote-ip 10.1.0.217\/32 e009a361-\S+$/m,
    'the cure can be pasted',
  );
});

await t.test("each place at which Neutron's intent ends a packet", async (t) => {
  await expect(t, 'web1 db1 tcp/5432 --source-address 10.1.0.199', 'dropped port-security');
  await expect(t, 'no-groups web1 icmp', 'dropped no-egress-rule');
  await expect(t, 'web1 admin-down icmp', 'dropped port-disabled');
  await expect(t, 'red0 blue2 icmp', 'dropped private-vlan');
  await expect(t, 'red0 red1 icmp', 'delivered');
  await expect(t, 'web1 beta2 icmp', 'dropped no-route');
  await expect(t, 'web1 10.2.0.199 icmp', 'dropped no-such-address');
  await expect(t, 'web1 2001:db8:ffff::9 udp/53', 'delivered');
  await expect(t, '192.0.2.9 vrrp1 icmp', 'dropped no-floating-ip');
  await expect(t, '192.0.2.9 203.0.113.67 tcp/2223', 'dropped no-port-forwarding');
  await expect(t, 'on-rack1 on-rack2 icmp', 'unsure physical-network');
  await expect(t, 'on-isolated 192.0.2.9 icmp', 'dropped no-gateway');
  await expect(t, 'on-isolated sriov-no-router icmp', 'dropped no-physical-network');
  await expect(t, 'web1 10.50.0.9 icmp', 'dropped no-next-hop');
  await expect(t, 'web1 10.2.0.1 tcp/22', 'dropped router-address');
  await expect(t, '192.0.2.9 203.0.113.150 icmp', 'dropped floating-ip-unused');
  await expect(t, 'beta1 192.0.2.9 icmp', 'dropped bfd-down');
});

await t.test('routes that lead elsewhere', async (t) => {
  async function reroute(from: string, nexthop: string) {
    await sql.query('update routerroutes set nexthop = ? where nexthop = ?', [nexthop, from]);
    const where = [['nexthop', '==', from]];
    await nb.transact({ op: 'update', table: 'Logical_Router_Static_Route', where, row: { nexthop } });
  }
  for (const [from, to, args, outcome] of [
    ['10.1.0.251', '203.0.113.6', 'web1 10.50.0.9 icmp', 'unsure no-next-hop equal-routes'],
    ['203.0.113.5', '10.1.0.84', 'web1 10.51.0.9 icmp', 'unsure next-hop-instance'],
    ['10.12.0.254', '10.12.0.1', 'beta3 10.14.0.9 icmp', 'dropped routing-loop'],
  ] as const) {
    await reroute(from, to);
    await expect(t, args, outcome);
    await reroute(to, from);
  }
});

await t.test('what the recording has no case of', async (t) => {
  await sql.query("insert into flavors (id, enabled) values ('theirs', 1)");
  for (const [table, column, odd, usual, where, args, code] of [
    ['routers', 'admin_state_up', 0, 1, "name = 'main'", 'web1 db1 icmp', 'router-disabled'],
    ['routers', 'flavor_id', 'theirs', null, "name = 'main'", 'web1 db1 icmp', 'foreign-router'],
    ['securitygrouprules', 'protocol', 'bogus', 'tcp', `id = '${rule}'`, 'web1 db1 tcp/5432', 'unreadable'],
    [
      'ipallocations',
      'ip_address',
      '10.1.0.84',
      '10.1.0.5',
      `port_id = '${(await ports.get('beta1')).id}'`,
      'web1 beta1 icmp',
      'other-port',
    ],
  ] as const) {
    await sql.query(`update ${table} set ${column} = ? where ${where}`, [odd]);
    t.match(await traced(args), { status: 3, findings: [{ code }] }, code);
    await sql.query(`update ${table} set ${column} = ? where ${where}`, [usual]);
  }
});

await t.test('NAT', async (t) => {
  const last = async (args: string) => (await traced(args)).hops.at(-1).packet;
  t.match(await last('vrrp1 192.0.2.9 gre'), { source: '203.0.113.168' });
  t.match(await last('web2 203.0.113.96 tcp/443'), { source: '203.0.113.195', destination: '10.1.0.217' });
  t.match(await last('192.0.2.9 203.0.113.67 tcp/15432'), {
    destination: '10.2.0.12',
    destinationPort: 5432,
  });
});

await t.test('what cannot be traced is an error', async (t) => {
  const errors = {
    'web1 nonesuch icmp': /"nonesuch"/,
    '10.1.0.1 web1 icmp':
      /^CANDIDATE.*\nport:.*\nport:.*\novnkeeper: "10.1.0.1" is ambiguous: give one of its 2 candidates\n$/,
    '192.0.2.1 192.0.2.2 icmp': /neither end/,
    'web1 db2 icmp -6': /IPv6/,
    'web1 224.0.0.18 vrrp': /multicast/,
    'web1 db1 tcp': /one port/,
  };
  for (const [args, stderr] of Object.entries(errors))
    t.match(await text(args), { status: 1, stdout: /^$/, stderr }, args);
});

await t.test('ticket: the ACL is damaged', async (t) => {
  t.teardown(() => nb.update('ACL', acl._uuid, { match: acl.match }));
  await nb.update('ACL', acl._uuid, { match: acl.match.replace(/5432$/, '5423') });
  const message = new RegExp(`${rule.slice(0, 8)} says tcp.dst == 5423`);
  t.match(await traced('web1 db1 tcp/5432'), {
    status: 3,
    verdict: 'dropped',
    intent: 'delivered',
    findings: [{ code: 'drift', message }],
  });
  await expect(t, 'web1 db1 tcp/5423', 'unsure no-ingress-rule drift');
  await expect(t, 'web1 db1 tcp/1', 'dropped no-ingress-rule');
});

await t.test('drift counts where it lies on the path, and only there', async (t) => {
  t.teardown(() => cloud.resetNorthbound());
  const nat = await rowOf('NAT', (row) => row.external_ip === '203.0.113.96');
  await nb.update('NAT', nat._uuid, { logical_ip: '10.1.0.71' });
  await ports.updateSwitchPort('db1', { dhcpv4_options: wire.set() });
  await expect(t, '192.0.2.9 web1 tcp/443', 'unsure drift');
  await expect(t, 'web1 db1 tcp/5432', 'delivered');

  const external_ids = wire.map({ 'neutron:fip_id': 'deleted' });
  await nb.insert(
    'NAT',
    { type: 'dnat_and_snat', logical_ip: '10.1.0.143', external_ip: '203.0.113.7', external_ids },
    onMain('nat'),
  );
  await expect(t, 'vrrp1 192.0.2.9 icmp', 'unsure drift');

  const port = await rowOf('Logical_Router_Port', ({ networks }) => networks.includes('10.2.0.1/24'));
  await nb.transact({
    op: 'mutate',
    table: 'Logical_Router',
    where: [],
    mutations: [['ports', 'delete', wire.uuid(port._uuid)]],
  });
  await expect(t, 'web1 db1 tcp/5432', 'dropped drift');
});

await t.test("other owners' rows", async (t) => {
  t.teardown(() => cloud.resetNorthbound());
  await nb.insert(
    'Logical_Router_Static_Route',
    { ip_prefix: '192.0.2.0/24', nexthop: '10.1.0.71' },
    onMain('static_routes'),
  );
  await expect(t, 'web1 192.0.2.9 icmp', 'unsure foreign-rows');
  await expect(t, 'web1 db1 tcp/5432', 'delivered');

  const member = wire.uuid((await ports.switchPort('db1'))._uuid);
  await nb.insert('Port_Group', { name: 'theirs', ports: member });
  const { _uuid: uuid } = await rowOf('Port_Group', ({ name }) => name === 'theirs');
  const theirs = { direction: 'to-lport', priority: 2000, match: 'outport == @theirs', action: 'drop' };
  await nb.insert('ACL', theirs, { table: 'Port_Group', uuid, column: 'acls' });
  await nb.insert('Logical_Router_Policy', { priority: 1, match: 'ip4', action: 'drop' }, onMain('policies'));
  await expect(t, 'web1 db1 tcp/5432', 'unsure foreign-rows foreign-rows');
});

await t.test('an unclaimed port and a gateway that no chassis has', async (t) => {
  await expect(t, 'bound-not-up 192.0.2.9 icmp', 'dropped port-unclaimed');
  await sb.transact({
    op: 'update',
    table: 'Port_Binding',
    where: [['type', '==', 'chassisredirect']],
    row: { chassis: wire.set() },
  });
  await expect(t, 'web1 192.0.2.9 icmp', 'dropped gateway-inactive');
  await expect(t, 'web1 db1 tcp/5432', 'delivered');
});

await t.test('a stateless group that lets no reply in', async (t) => {
  await expect(t, 'stateless 192.0.2.9 udp/53', 'dropped reply-dropped gateway-inactive');
});

await t.test("users' names cannot drive the terminal", async (t) => {
  const { id } = await ports.get('web1');
  await sql.query(
    "UPDATE ports SET name = ? WHERE name = 'web1'; UPDATE securitygroups SET name = ? WHERE name = 'db'",
    ['a\x1b[2J\nb', '\x9b1m'],
  );
  const { stdout } = await text(`${id} db1 tcp/5433`);
  t.match(stdout, /no ingress rule/);
  t.notOk(stdout.includes('\x1b') || stdout.includes('\x9b') || stdout.includes('\nb'));
});

await t.test('a firewall, and the load balancers of Octavia', async (t) => {
  ({ configArgs } = await startCloud(Sandbox.for(t), 'plugins'));
  await expect(t, 'web1 web2 tcp/23', 'dropped firewall-denies');
  await expect(t, 'web2 web1 tcp/6100', 'dropped firewall-denies');
  await expect(t, 'web1 web2 tcp/80', 'delivered reply-dropped');
  await expect(t, 'web1 10.0.0.57 tcp/80', 'unsure foreign-rows');
  t.match(await ovnkeeper([...configArgs, 'explain', '10.0.0.57']), {
    status: 0,
    stdout: /load balancer's address/,
  });
});
