// What operators are woken for. In each case one command names the cause.
import { Sandbox, startNorthd, waitFor, wire } from '@ovnkeeper/testbed';
import t, { type Test } from 'tap';
import { startRig, type Finding } from './rig.js';

const sandbox = Sandbox.for(t);
const rig = await startRig(sandbox);
const { cloud, probe, idOf, run, json, silence } = rig;
const { sql, nb, sb } = cloud;
const FLOATING_IP = '203.0.113.96';

/** A test that changes OVN. */
const ticket = (name: string, test: (t: Test) => Promise<void>) =>
  t.test(name, async (t) => {
    t.teardown(rig.resetOvn);
    await test(t);
  });

await ticket('a healthy cloud gives no output, and nothing is written', async (t) => {
  const stale = await run(['check']);
  t.match(stale, {
    status: 0,
    stdout: /^$/,
    stderr: /^SKIP {2}liveness: 9 chassis have answered no ping lately.*--ping\n$/,
  });
  t.same(await run(['check', '--ignore', 'liveness']), { status: 0, stdout: '', stderr: '' });

  await silence({});
  const state = () => Promise.all([sql.checksums(), nb.dump(), sb.dump()]);
  const before = await state();
  t.same(await run(['check']), { status: 0, stdout: '', stderr: '' });
  t.match(await json('check'), {
    version: 1,
    skipped: { length: 0 },
    passed: { length: 7 },
    accepted: { length: 2 },
  });
  for (const thing of [
    FLOATING_IP,
    'web1',
    'main',
    'network:front',
    'securityGroup:db',
    'sriov',
    'vip',
    'subport101',
    'migrating',
  ])
    t.same((await json('explain', thing)).findings, [], thing);
  t.same(await state(), before);
});

await ticket('a floating IP whose NAT is damaged', async (t) => {
  const [nat] = await nb.rows('NAT', { external_ip: FLOATING_IP });
  await nb.update('NAT', nat!._uuid, { logical_ip: '10.1.0.99' });
  const finding = {
    code: 'drift',
    message: /logical_ip of its NAT row is 10.1.0.99, and should be 10.1.0.217/,
    advice: /repair --only floatingIp:/,
  };
  t.match(await json('explain', FLOATING_IP), { status: 3, findings: { length: 1, 0: finding } });
  t.match(await json('check'), { status: 3, findings: { length: 1, 0: finding } });
});

await ticket('a floating IP whose router has lost a port', async (t) => {
  const port = (await nb.rows('Logical_Router_Port')).find(({ networks }) =>
    networks.includes('10.1.0.1/24'),
  );
  await nb.mutate('Logical_Router', (await probe.router('main'))._uuid, [
    'ports',
    'delete',
    wire.uuid(port!._uuid),
  ]);
  const { status, stdout } = await run(['explain', FLOATING_IP], 80);
  t.equal(status, 3);
  t.match(stdout, /CRIT {2}router main: OVN lacks its Logical_Router_Port row for 10\.1\.0\.1\/24/);
  t.ok(stdout.split('\n').every((line) => line.length <= 80));
  t.match(stdout, /repair --only \\\n +router:/, 'a command is pasted whole');
});

await t.test('a router whose physnet no chassis maps', async (t) => {
  t.match((await json('explain', 'router:unhosted')).findings, [
    { code: 'gateway-inactive', message: /no gateway chassis maps / },
  ]);
});

await ticket("a floating IP whose router's gateways have all crashed", async (t) => {
  await silence({ hosts: ['gateway2', 'gateway3'] });
  const finding = {
    code: 'gateway-inactive',
    message: /no-snat has no working gateway: gateway3 is dead, gateway2 is dead/,
  };
  t.match((await json('explain', '198.51.100.80')).findings, { length: 1, 0: finding });
  const { codes, findings } = await json('check');
  t.same(codes.slice(0, 3), ['chassis-dead', 'chassis-dead', 'gateway-inactive']);
  t.match(
    findings.find(({ message }) => message.includes('no-snat')),
    finding,
  );
});

await ticket('a gateway whose chassis has lost its bridge mapping', async (t) => {
  await sb.setKey(
    'Chassis',
    (await probe.chassis('gateway1'))._uuid,
    'other_config',
    'ovn-bridge-mappings',
    'physnet2:br2',
  );
  const finding = {
    code: 'gateway-inactive',
    message: /main .*it is on gateway1, which does not map physnet1/,
  };
  t.match((await json('explain', FLOATING_IP)).findings[0], finding);
  t.match(
    (await json('check')).findings.find(({ message }) => message.includes('main')),
    finding,
  );
});

await ticket('a gateway that no chassis has claimed', async (t) => {
  const [port = ''] = (await probe.group('main')).ports;
  await sb.transact({
    op: 'update',
    table: 'Port_Binding',
    where: [['logical_port', '==', `cr-${port}`]],
    row: { chassis: wire.set() },
  });
  t.match((await json('check')).findings, {
    length: 1,
    0: { code: 'gateway-inactive', message: /main .*none of its live chassis/ },
  });
});

await t.test('a port that is DOWN by itself', async (t) => {
  for (const [port, code] of Object.entries({
    'bound-not-up': 'port-unclaimed',
    'binding-failed': 'port-binding-failed',
    'port:admin-down': 'port-disabled',
    'port:unbound': 'port-unbound',
    'vip-unclaimed': 'port-unclaimed',
    'dhcp-disabled': 'dhcp-disabled',
    'router:admin-down': 'router-disabled',
  }))
    t.same([...new Set((await json('explain', port)).codes)], [code], port);
});

await ticket('a port that is up in OVN, behind a stale provisioning block', async (t) => {
  const id = await idOf('ports', 'bound-not-up');
  const block = (from: string, to: string) =>
    sql.query(
      'update provisioningblocks join ports using (standard_attr_id) set entity = ? where id = ? and entity = ?',
      [to, id, from],
    );
  await block('L2', 'DHCP');
  await probe.claim(id, 'compute1');
  await nb.update('Logical_Switch_Port', (await rig.switchPort('bound-not-up'))._uuid, { up: true });
  const only = {
    length: 1,
    0: { code: 'provisioning-block', resource: `port:${id}`, message: /block DHCP/ },
  };
  t.match((await json('explain', 'bound-not-up')).findings, only);
  t.match((await json('check')).findings, only);
  await block('DHCP', 'L2');
});

await ticket('a port that another chassis has claimed', async (t) => {
  await probe.claim(await idOf('ports', 'web1'), 'compute2');
  await probe.claim(await idOf('ports', 'migrating'), 'compute2');
  const only = {
    length: 1,
    0: { code: 'port-wrong-chassis', message: 'port web1 is bound to compute1 and claimed by compute2' },
  };
  t.match((await json('check')).findings, only);
  t.match((await json('explain', '10.1.0.217')).findings, only);
});

await ticket('a stopped northd is the one cause of its dead agents and waiting ports', async (t) => {
  await rig.setGenerations({ nb_cfg: 6, sb_cfg: 3 });
  const report = await json('check');
  t.match(report.findings, {
    length: 1,
    0: { code: 'northd-behind', message: /generation 6, and SB at 3.*12 agents seem dead/ },
  });
  t.match(report.skipped, [{ check: 'liveness' }]);
  t.same((await json('explain', 'web1')).codes, ['northd-behind']);
  t.match(await json('explain', 'gateway4'), { safeToReboot: false });

  await rig.setGenerations({ nb_cfg: 3, sb_cfg: 3 });
  for (const name of ['web1', 'web2'])
    await sb.transact({
      op: 'delete',
      table: 'Port_Binding',
      where: [['logical_port', '==', await idOf('ports', name)]],
    });
  t.same((await json('check')).codes, ['northd-behind'], 'with no ping at all');
});

await ticket('a port whose DHCP options were cleared', async (t) => {
  await nb.update('Logical_Switch_Port', (await rig.switchPort('web1'))._uuid, {
    dhcpv4_options: wire.set(),
  });
  t.match((await json('explain', 'web1')).findings, [
    { code: 'drift', message: /dhcpv4_options .* is empty/ },
  ]);
});

await ticket("a port whose security group's ACL is damaged", async (t) => {
  const acl = (await nb.rows('ACL')).find(({ match }) => match.includes('tcp.dst == 5432'));
  await nb.update('ACL', acl!._uuid, { match: acl!.match.replace('5432', '5423') });
  t.match((await json('explain', 'db1')).findings, [
    { code: 'drift', message: /^security group db: .*5423/ },
  ]);
});

await ticket('no metadata, since the metadata port is gone', async (t) => {
  const network = await idOf('networks', 'front');
  const [port] = await sql.query('select id from ports where device_id = ?', [`ovnmeta-${network}`]);
  const become = (owner: string, device: string) =>
    sql.query('update ports set device_owner = ?, device_id = ? where id = ?', [owner, device, port?.id]);
  const [row] = await nb.rows('Logical_Switch_Port', { name: port?.id });
  const [{ _uuid }] = (await nb.rows('Logical_Switch', { name: `neutron-${network}` })) as [
    { _uuid: string },
  ];
  await nb.mutate('Logical_Switch', _uuid, ['ports', 'delete', wire.uuid(row!._uuid)]);
  t.match(
    (await json('explain', 'web1')).findings,
    [{ code: 'drift', message: /^metadata port of network front: OVN lacks/ }],
    'from OVN',
  );
  await become('', '');
  t.match(
    (await json('explain', 'web1')).findings,
    [{ code: 'drift', message: /network front: .*metadata port/ }],
    'from Neutron',
  );
  await become('network:distributed', `ovnmeta-${network}`);
});

await ticket('no metadata, since the agent is dead', async (t) => {
  await silence({ metadata: ['compute1'] });
  const only = {
    length: 1,
    0: { code: 'metadata-agent-dead', resource: 'host:compute1', message: /7 generations behind/ },
  };
  t.match((await json('explain', 'web1')).findings, only);
  t.match((await json('check')).findings, only);
  t.same((await json('explain', 'web2')).codes, []);
});

await ticket('whether a gateway is safe to reboot', async (t) => {
  t.match(await json('explain', 'gateway1'), { status: 3, safeToReboot: false, codes: ['standby-unheard'] });
  await silence({});
  t.match(await run(['explain', 'gateway1']), {
    status: 0,
    stdout: /serves 2 routers .*\nSafe to reboot\.\n$/s,
  });
  await rig.resetOvn();
  await silence({ hosts: ['gateway2', 'gateway6'] });
  const { name } = await probe.chassis('gateway1');
  t.match(await json('explain', name), {
    status: 3,
    safeToReboot: false,
    findings: [{ code: 'reboot-unsafe', message: /router vlan-to-vlan/ }],
  });
  t.match(
    (await json('check')).findings.find(({ message }) => message.includes('vlan-to-vlan')),
    {
      code: 'gateway-no-standby',
      message: /depends on gateway1 alone/,
    },
  );
});

await t.test('whether a hypervisor is safe to reboot', async (t) => {
  t.match(await json('explain', 'compute2'), {
    status: 3,
    safeToReboot: false,
    findings: [
      { message: /^\d+ ports are in use on it: address-pairs/ },
      { message: /1 port is migrating to or from it: migrating/ },
    ],
  });
});

await ticket('a host that came back as a second chassis', async (t) => {
  const old = await probe.chassis('compute2');
  await probe.addChassis('reinstalled', { options: '' });
  await silence({ hosts: ['compute2'] });
  await sb.update('Chassis', (await probe.chassis('reinstalled'))._uuid, { hostname: 'compute2' });
  t.match((await json('check')).findings, {
    length: 1,
    0: { code: 'chassis-duplicate', advice: `ovnkeeper agents delete ${old.name}` },
  });
});

await ticket('a host that has lost its chassis', async (t) => {
  await probe.removeChassis('compute3');
  t.ok(
    (await json('check')).findings.some(
      ({ code, resource }) => code === 'chassis-missing' && resource === 'host:compute3',
    ),
  );
  t.ok((await json('explain', 'vhostuser')).codes.includes('chassis-missing'));
});

await ticket('stale MAC bindings of a floating IP and of a gateway', async (t) => {
  const ports = await nb.rows('Logical_Router_Port');
  const gatewayOf = async (router: string) => {
    const { ports: names } = await probe.group(router);
    return ports.find(
      ({ name, networks }) =>
        names.includes(name) && networks.some((cidr: string) => cidr.startsWith('203.0.113.')),
    )!;
  };
  const [main, other] = [await gatewayOf('main'), await gatewayOf('multihomed')];
  const address = main.networks.find((cidr: string) => cidr.startsWith('203.')).split('/')[0];
  await rig.learn('203.0.113.195', main.mac, other.name);
  await rig.learn('203.0.113.1', 'fa:16:3e:de:ad:01', other.name);
  t.same((await json('check')).codes, [], 'right rows, and those of outside hosts, are no finding');

  await rig.learn(FLOATING_IP, 'fa:16:3e:de:ad:02', other.name);
  await rig.learn(address, 'fa:16:3e:de:ad:03', other.name);
  const resources = (await json('check')).findings.map(
    ({ code, resource }) => `${code} ${resource?.split(':')[0]}`,
  );
  t.same(resources, ['stale-mac-binding floatingIp', 'stale-mac-binding router']);
  t.match((await json('explain', FLOATING_IP)).findings[0], {
    code: 'stale-mac-binding',
    message: /fa:16:3e:de:ad:02/,
  });
});

await ticket('stale FDB rows', async (t) => {
  const bindingOf = async (name: string) =>
    (await sb.rows('Port_Binding', { logical_port: await idOf('ports', name) }))[0]!;
  const [web1, open, provider] = [
    await bindingOf('web1'),
    await bindingOf('no-port-security'),
    await bindingOf('on-provider'),
  ];
  const localnet = (await sb.rows('Port_Binding', { type: 'localnet' })).find(
    (row) => row.datapath === provider.datapath,
  )!;
  async function learn(mac: string, { datapath, tunnel_key: port_key }: typeof web1) {
    const dp_key = (await sb.rows('Datapath_Binding')).find(({ _uuid }) => _uuid === datapath)?.tunnel_key;
    await sb.insert('FDB', { mac: mac.slice(0, 17), dp_key, port_key });
  }
  await sb.setKey('Port_Binding', localnet._uuid, 'options', 'localnet_learn_fdb', 'true');
  await learn(provider.mac[0], localnet);
  await learn(open.mac[0], open);
  await learn('02:00:00:00:00:07', open);
  t.same((await json('check')).codes, [], 'what a working cloud learns is no finding');

  await learn(web1.mac[0], open);
  await learn('02:00:00:00:00:08', { ...open, tunnel_key: 9999 });
  const misplaced = {
    code: 'stale-fdb',
    resource: `port:${web1.logical_port}`,
    advice: /destroy FDB [\da-f-]{36}$/,
  };
  const orphaned = {
    code: 'stale-fdb',
    message: 'network front has learnt 02:00:00:00:00:08 on a port that is gone',
  };
  t.match((await json('check')).findings, { length: 2, 0: orphaned, 1: misplaced });
  t.match((await json('explain', 'web1')).findings, { length: 1, 0: misplaced });
});

await ticket('a dead SR-IOV agent, and a host with no metadata agent', async (t) => {
  t.teardown(() => sql.query('delete from agents'));
  await sql.query(
    `insert into agents (id, agent_type, \`binary\`, topic, host, created_at, started_at, heartbeat_timestamp, configurations)
     values ('a', 'NIC Switch agent', 'b', 't', 'compute1', now(), now(), '2020-01-01', '{}')`,
  );
  t.match((await json('check')).findings, {
    length: 1,
    0: { code: 'agent-dead', message: /NIC Switch agent on compute1/ },
  });
  const [row] = await sb.rows('Chassis_Private', { name: (await probe.chassis('compute1')).name });
  await sb.update('Chassis_Private', row!._uuid, { external_ids: wire.map({}) });
  t.same((await json('explain', 'web1')).codes, ['metadata-agent-missing']);
});

await ticket('a status that OVN belies', async (t) => {
  await nb.update('Logical_Switch_Port', (await rig.switchPort('web1'))._uuid, { up: false });
  t.match((await json('check')).findings, { length: 1, 0: { code: 'audit-warning', message: /ACTIVE/ } });
});

await t.test("a load balancer of Octavia's that OVN has lost", async (t) => {
  const id = await idOf('ports', 'web2');
  const rename = async (name: string) => {
    await sql.query('update ports set name = ? where id = ?', [name, id]);
    const [port] = await nb.rows('Logical_Switch_Port', { name: id });
    await nb.setKey('Logical_Switch_Port', port!._uuid, 'external_ids', 'neutron:port_name', name);
  };
  t.teardown(() => rename('web2'));
  await rename(`ovn-lb-vip-${id}`);
  t.match(await json('check'), {
    status: 3,
    findings: {
      length: 1,
      0: {
        code: 'audit-problem',
        severity: 'critical',
        message: /lacks this load balancer/,
        advice: /exits 1/,
      },
    },
  });
});

await t.test('a finding is accepted by the name of its resource', async (t) => {
  t.teardown(() => cloud.configure(rig.accepted));
  await cloud.configure({});
  t.match(await json('check', '--ignore', 'router:unhosted, drift:port:baremetal'), {
    status: 0,
    accepted: { length: 2 },
  });
  t.match(await run(['check', '--ignore', 'gateway-inactiv:router:unhosted']), {
    status: 1,
    stderr: /cannot accept/,
  });
  t.match(await run(['check', '--ignore', 'securityGroup:default']), { status: 1, stderr: /ambiguous/ });
});

await ticket('a drained gateway that is in use', async (t) => {
  const [global] = await nb.rows('NB_Global');
  await nb.setKey(
    'NB_Global',
    global!._uuid,
    'external_ids',
    `ovnkeeper:drained:${(await probe.chassis('gateway2')).name}`,
    '{}',
  );
  t.match((await json('check')).findings, {
    length: 1,
    0: { code: 'drained-in-use', message: /gateway2 is drained, but serves 1 router/ },
  });
  for (const entry of ['drained-in-use', 'host:gateway2', 'drained-in-use:host:gateway2'])
    t.match(await json('check', '--ignore', entry), { status: 0, accepted: { length: 3 } }, entry);
  t.equal((await json('check', '--ignore', 'drift:host:gateway2,host:gateway1')).status, 3);
  t.match(await run(['check', '--ignore', 'draind']), { status: 1, stderr: /cannot accept "draind"/ });
});

await ticket('a lost switch, or a lost database, is one finding', async (t) => {
  await nb.transact({
    op: 'delete',
    table: 'Logical_Switch',
    where: [['name', '==', `neutron-${await idOf('networks', 'front')}`]],
  });
  const { findings } = await json('check');
  t.match(
    findings.filter(({ resource }) => /^(port|network):/.test(resource ?? '')),
    {
      length: 1,
      0: { message: /^network front: OVN lacks.* \d\d more resources differ/ },
    },
  );
  await nb.wipe();
  await nb.transact({ op: 'insert', table: 'NB_Global', row: {} });
  t.match((await json('check')).findings, {
    length: 1,
    0: { code: 'drift', message: /resources differ: NB or SQL is lost/ },
  });
});

await ticket('--ping finds a crashed chassis that nobody had pinged', async (t) => {
  await cloud.configure({ ...rig.accepted, 'DEFAULT.agent_down_time': 2 });
  const northd = startNorthd(sandbox, cloud);
  const silent = (await probe.chassis('gateway4')).name;
  let isDone = false;
  const answering = waitFor('the check', async () => {
    const generation = (await sb.rows('SB_Global'))[0]?.nb_cfg;
    const key = 'neutron:ovn-metadata-sb-cfg';
    const where = [['name', '!=', silent]];
    await sb.transact(
      {
        op: 'update',
        table: 'Chassis_Private',
        where,
        row: { nb_cfg: generation, nb_cfg_timestamp: Date.now() },
      },
      {
        op: 'mutate',
        table: 'Chassis_Private',
        where,
        mutations: [
          ['external_ids', 'delete', wire.set(key)],
          ['external_ids', 'insert', wire.map({ [key]: String(generation) })],
        ],
      },
    );
    return isDone;
  });
  const { stdout } = await run(['check', '--ping', '--wait', '60', '--format', 'json']).finally(
    () => (isDone = true),
  );
  await Promise.all([answering, northd.stop(), cloud.configure(rig.accepted)]);
  const { findings, skipped } = JSON.parse(stdout);
  t.match(
    findings.filter(({ code }: Finding) => code.includes('dead')),
    { length: 1, 0: { code: 'chassis-dead', resource: 'host:gateway4' } },
  );
  t.same(skipped, []);
});

await t.test('what could not be checked is skipped, and is no pass', async (t) => {
  await sql.query("update alembic_version set version_num = concat('x', version_num)");
  const unknown = await json('check');
  await sql.query('update alembic_version set version_num = substring(version_num, 2)');
  t.match(unknown, { status: 3, codes: ['database-schema'] });
  t.same(unknown.passed, ['clusters', 'certificates', 'northd', 'mac-bindings']);

  const away = await run(['check', '--ovn-ovn_sb_connection', `unix:${sandbox.path('none')}`]);
  t.match(away, {
    status: 3,
    stdout: /^CRIT {2}SB cannot be used: .*\[database-unreachable\]/,
    stderr: /^SKIP {2}northd, liveness, gateways, ports, mac-bindings, drift: it needs SB/,
  });
  const accepted = await run([
    'check',
    '--ovn-ovn_sb_connection',
    `unix:${sandbox.path('none')}`,
    '--ignore',
    'database:sb',
  ]);
  t.match(accepted, { status: 3, stdout: /^$/ }, 'nor where its cause is accepted');
});

await t.test('names: an instance, an ambiguous one, an unknown one, a hostile one', async (t) => {
  const [web1, db1] = [await idOf('ports', 'web1'), await idOf('ports', 'db1')];
  const [port] = await sql.query('select device_id, mac_address from ports where id = ?', [web1]);
  t.match(await json('explain', String(port?.mac_address)), { subjects: [{ id: web1 }] });
  await sql.query('update ports set device_id = ?, name = ? where id = ?', [
    port?.device_id,
    'a\u001b[2J\nb',
    db1,
  ]);
  t.same(
    (await json('explain', String(port?.device_id))).subjects.map(({ id }) => id).sort(),
    [web1, db1].sort(),
  );
  const { stdout } = await run(['explain', db1]);
  t.match(stdout, 'port a\\u001b[2J\\nb');
  t.notOk(stdout.includes('\u001b'));
  t.match(await run(['explain', 'admin-down']), {
    status: 1,
    stderr: /ambiguous; give one of: port:.*router:/,
  });
  t.match(await run(['explain', 'nothing']), { status: 1, stderr: /nothing has the name/ });
});
