import { bin, fixture, GatewayProbe, Sandbox, startCloud, waitFor, wire } from '@ovnkeeper/testbed';
import t from 'tap';
import { ovnkeeper } from '../run-command.js';

const sandbox = Sandbox.for(t);
const cloud = await startCloud(sandbox, 'full');
const probe = new GatewayProbe(cloud);
const recorded = await probe.groups();

const argsOf = (args: string[]) => [...cloud.configArgs, 'gateways', ...args];
const gateways = (...args: string[]) => ovnkeeper(argsOf(args));
const json = async (...args: string[]) => JSON.parse((await gateways(...args, '--format', 'json')).stdout);
// No ovn-controller stands behind these chassis.
const unpaced = ['--yes', '--pause', '0', '--timeout', '0'];
const reset = () =>
  Promise.all([cloud.resetNorthbound(), cloud.sb.replace({ file: fixture('clouds/full/sb.db.gz') })]);
const groupsOn = async (host: string) =>
  Object.entries(await probe.groups()).flatMap(([name, { hosts }]) => (hosts.includes(host) ? name : []));
const marks = async () =>
  Object.entries((await cloud.nb.rows('NB_Global'))[0]?.external_ids).filter(([key]) =>
    key.startsWith('ovnkeeper:'),
  );

await t.test('list shows the load, each failure and the unhosted routers within 80 columns', async (t) => {
  const { stdout, status } = await gateways('list');
  t.equal(status, 0);
  t.match(stdout, /^gateway3 +az2 +3 +█{16} +1 +0 +0 +1$/m);
  t.match(stdout, /^gateway3 +0 +4 +gateway2 \+3$/m);
  t.match(stdout, /^gateway5 +1 +3 +-$/m);
  t.match(stdout, /^unhosted +no gateway chassis maps /m);
  t.ok(stdout.split('\n').every((line) => line.length <= 80));
  t.match(await json('list'), { chassis: { length: 6 }, unhosted: [{ name: 'unhosted' }] });
});

await t.test('show gives each member with its state', async (t) => {
  await probe.setMembers('no-snat', { lost: 9, gateway3: 2, gateway1: 1 });
  const { stdout } = await gateways('show', 'no-snat');
  t.match(stdout, /9 +- +- +gone +lost\n +2 +gateway3 +az2 +active .*\n +1 +gateway1 +az1 +ineligible/);
  t.match(await json('show', recorded.main?.ids['neutron:router_id'] ?? ''), {
    name: 'main',
    members: [{ hostname: 'gateway1', priority: 5, active: true }],
  });
  await reset();
});

await t.test('a change needs --yes in a pipe, and a mistake gives one line; neither writes', async (t) => {
  const unconfirmed = await gateways('drain', 'gateway3');
  t.match(unconfirmed, {
    status: 1,
    stdout: /\(admin-down\): new primary\n {2}from gateway3=5 /,
    stderr: /pass --yes/,
  });
  t.match(await json('rebalance', '--dry-run'), { moves: [{ outcome: 'planned' }] });
  for (const [args, message] of [
    ['show nope', 'there is no router "nope"'],
    ['show no-gateway', 'has no gateway port'],
    ['drain nope', 'there is no chassis "nope"'],
    ['add main gateway1', 'group already'],
    ['add no-snat gateway1', 'cannot host the router'],
    ['add main gateway2 --priority 3', 'has priority 3 already'],
    ['priority main gateway1 40000', 'from 0 to 32767'],
    ['remove main gateway2', "is not in the router's group"],
    ['remove on-geneve gateway5', 'only one'],
  ] as const) {
    const { status, stderr } = await gateways(
      ...args.split(' '),
      ...(args.startsWith('show') ? [] : ['--yes']),
    );
    t.same(
      [status, stderr.trim().split('\n').length, stderr.includes(message)],
      [1, 1, true],
      `${args}: ${stderr}`,
    );
  }
  t.equal((await gateways('rebalance', '--batch-size', '0')).status, 2);
  t.same([await probe.groups(), await marks()], [recorded, []]);
});

await t.test("add, priority and remove change one router's group and its networks'", async (t) => {
  await gateways('add', 'main', 'gateway2', ...unpaced);
  t.same((await probe.group('main')).priorities, [5, 4, 3, 2, 1, 0]);
  await gateways('priority', 'main', 'gateway2', '100', ...unpaced);
  t.match(await json('remove', 'main', 'gateway4', ...unpaced), {
    moves: [{ outcome: 'done', movesPrimary: false }],
  });
  const { main, back, isolated } = await probe.groups();
  t.same(
    [main?.hosts, main?.priorities],
    [
      ['gateway2', 'gateway1', 'gateway3', 'gateway6', 'gateway5'],
      [100, 5, 4, 2, 1],
    ],
  );
  t.same([back?.hosts, isolated], [main?.hosts, recorded.isolated]);
  await reset();
});

await t.test(
  'a drained chassis is emptied, and stays out through its restart until it is undrained',
  async (t) => {
    t.equal((await gateways('drain', 'gateway3', ...unpaced)).status, 0);
    t.same(await groupsOn('gateway3'), []);
    t.match(await marks(), [[/^ovnkeeper:drained:ba465b99/, /^\{"version":1,/]]);

    t.match(await gateways('drain', 'gateway3'), { status: 0, stderr: /^gateway3 is drained already\.\n$/ });

    await probe.removeChassis('gateway3');
    t.match((await gateways('list')).stdout, /Drained, and not a gateway now: ba465b99\S+ \(gateway3\)/);
    t.match((await gateways('undrain', 'gateway3')).stderr, /Mark gateway3 as usable\? /);
    await probe.addChassis('gateway3', {
      options: 'enable-chassis-as-gw,availability-zones=az2',
      physnets: ['physnet1', 'physnet2'],
    });
    await gateways('rebalance', ...unpaced);
    t.same(await groupsOn('gateway3'), []);
    t.match((await gateways('add', 'main', 'gateway3', ...unpaced)).stderr, /is drained/);

    const before = await probe.groups();
    await gateways('undrain', 'gateway3', ...unpaced);
    const after = await probe.groups();
    t.same([after['no-snat']?.hosts, await marks()], [['gateway2', 'gateway3'], []]);
    for (const name of ['main', 'multihomed', 'admin-down'])
      t.equal(after[name]?.hosts[0], before[name]?.hosts[0]);
    await gateways('rebalance', ...unpaced);
    const load = (await json('list')).chassis.map((chassis: { ranks: number[] }) => chassis.ranks[0]);
    t.same(load.sort(), [1, 1, 1, 1, 1, 2]);
    await reset();
  },
);

await t.test('a drain says which routers have nowhere else to go', async (t) => {
  t.match(await gateways('drain', 'gateway5', '--dry-run'), { status: 1, stderr: /cannot leave/ });
  const { status, stderr } = await gateways('drain', 'gateway5', ...unpaced);
  t.match({ status, stderr }, { status: 1, stderr: /\(on-geneve\) stays: no other chassis can take it/ });
  t.same(await groupsOn('gateway5'), ['on-geneve']);
  await reset();
});

await t.test('a drain names what it cannot move, and the routers that lose their standby', async (t) => {
  const { name: chassis } = await probe.chassis('gateway3');
  await cloud.nb.insert('HA_Chassis_Group', { name: 'evpn-hcg-1' });
  await probe.setMembers('evpn-hcg-1', { gateway3: 2, gateway1: 1 });
  await cloud.nb.insert('Logical_Router', { name: 'bgp', options: wire.map({ chassis }) });
  t.match(await json('drain', 'gateway3', '--dry-run'), {
    otherOwners: [
      { table: 'Logical_Router', name: 'bgp' },
      { name: 'evpn-hcg-1', isPrimary: true },
    ],
    withoutStandby: { length: 1, 0: { name: 'no-snat' } },
  });
  const { status, stderr } = await gateways('drain', 'gateway3', ...unpaced);
  t.equal(status, 0);
  t.match(
    stderr,
    /\(no-snat\) is left without a standby[^]*evpn-hcg-1 is another owner's[^]*Done, but for 2 rows/,
  );

  await probe.setMembers('project-vlan', { gateway3: 1 });
  t.match(await gateways('drain', 'gateway3'), {
    status: 1,
    stderr: /\(project-vlan\) stays: its group differs/,
  });
  await reset();
});

await t.test('a batch that SB does not confirm is taken back, and stops the drain', async (t) => {
  for (const name of ['admin-down', 'no-snat', 'multihomed'])
    await probe.claim(`cr-${recorded[name]?.ports[0]}`, 'gateway3');
  const { status, stderr } = await gateways(
    'drain',
    'gateway3',
    '--yes',
    '--batch-size',
    '1',
    '--pause',
    '0',
    '--timeout',
    '0.2',
  );
  t.match(
    { status, stderr },
    {
      status: 1,
      stderr:
        /did not claim router:\S+ within 0.2 s, so the move was taken back; stopped with \d groups to go/,
    },
  );
  for (const name of ['admin-down', 'no-snat', 'multihomed']) t.same(await probe.group(name), recorded[name]);
  await reset();
});

await t.test('a chassis that has stopped answering is given nothing', async (t) => {
  const [global] = await cloud.nb.rows('NB_Global');
  await cloud.nb.update('NB_Global', global?._uuid ?? '', { nb_cfg: 1000 });
  const answer = (where: unknown[], nb_cfg: number) => ({
    op: 'update',
    table: 'Chassis_Private',
    where,
    row: { nb_cfg, nb_cfg_timestamp: 1 },
  });
  await cloud.sb.transact(
    answer([], 1000),
    answer([['name', '==', (await probe.chassis('gateway2')).name]], 1),
  );
  const { stdout } = await gateways('list');
  t.match(stdout, /^gateway2 +\S+ +0 .* dead$/m);
  t.match(stdout, /^gateway3 +1 /m, 'no-snat has no live standby');
  t.notMatch(stdout, /gateway2 \+/);
  await probe.setMembers('admin-down', { gateway2: 1 });
  t.match((await gateways('list')).stdout, /^admin-down +its chassis are dead: gateway2$/m);
  t.match((await gateways('add', 'main', 'gateway2', ...unpaced)).stderr, /is dead/);

  const hadIt = await groupsOn('gateway2');
  const { stderr } = await gateways('drain', 'gateway3', ...unpaced);
  t.match(stderr, /given nothing: gateway2\n[^]*\(no-snat\) stays/);
  t.same(await probe.group('no-snat'), recorded['no-snat'], 'its only standby is the dead one');
  t.same(
    (await groupsOn('gateway2')).filter((name) => !hadIt.includes(name)),
    [],
  );
  await reset();
});

const hasNewPrimary = async (name: string) => (await probe.group(name)).hosts[0] !== 'gateway3';

await t.test(
  'the next batch waits for SB, a group that changed meanwhile is skipped, and Ctrl-C stops',
  async (t) => {
    const flags = ['--yes', '--batch-size', '1', '--pause', '0', '--timeout', '600', '--format', 'json'];
    await probe.claim(`cr-${recorded['no-default-route']?.ports[0]}`, 'gateway3');
    await probe.setMembers('admin-down', { gateway2: 1 });
    await probe.setMembers('no-default-route', { gateway3: 2, gateway4: 1 });
    const command = sandbox.spawn(process.execPath, [
      bin('ovnkeeper'),
      ...argsOf(['drain', 'gateway3', ...flags]),
    ]);
    await waitFor('the first move', () => hasNewPrimary('multihomed'));
    t.equal(
      (await probe.group('multihomed')).hosts.at(-1),
      'gateway3',
      'it stays until the traffic has left',
    );
    t.same(await probe.group('no-snat'), recorded['no-snat']);

    await probe.setMembers('no-snat', { gateway3: 7 });
    const { ports, hosts } = await probe.group('multihomed');
    for (const port of ports) await probe.claim(`cr-${port}`, hosts[0] ?? '');
    await waitFor('the third move', () => hasNewPrimary('no-default-route'));
    t.notOk((await probe.group('multihomed')).hosts.includes('gateway3'));
    const { status, stdout, stderr } = await command.stop('SIGINT');
    t.match({ status, stderr }, { status: 1, stderr: /1 group changed meanwhile .*; interrupted with/ });
    const outcomes = JSON.parse(stdout).moves.map((move: { name: string; outcome: string }) => [
      move.name,
      move.outcome,
    ]);
    t.has(Object.fromEntries(outcomes), {
      multihomed: 'done',
      'no-snat': 'skipped',
      'no-default-route': 'unconfirmed',
      main: 'planned',
    });
    t.same((await probe.group('no-snat')).priorities, [7]);
  },
);

await t.test('a chassis that another operator drains meanwhile gets no further router', async (t) => {
  await reset();
  const running = gateways(
    'drain',
    'gateway3',
    '--yes',
    '--batch-size',
    '1',
    '--pause',
    '0',
    '--timeout',
    '600',
  );
  await waitFor('the first move', () => hasNewPrimary('multihomed'));
  const [global] = await cloud.nb.rows('NB_Global');
  for (const { name } of await cloud.sb.rows('Chassis'))
    await cloud.nb.setKey('NB_Global', global?._uuid ?? '', 'external_ids', `ovnkeeper:drained:${name}`, '');
  const { ports, hosts } = await probe.group('multihomed');
  for (const port of ports) await probe.claim(`cr-${port}`, hosts[0] ?? '');
  t.match(await running, { status: 1, stderr: /changed meanwhile and got no move/ });
  t.same(await probe.group('no-snat'), recorded['no-snat']);
});
