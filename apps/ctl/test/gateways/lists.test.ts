// The commands on a release that gives each gateway port a list, and on a schema that is not known.
import { GatewayProbe, Sandbox, startCloud } from '@ovnkeeper/testbed';
import t from 'tap';
import { ovnkeeper } from '../run-command.js';

const cloud = await startCloud(Sandbox.for(t), '2025.1-full');
const probe = new GatewayProbe(cloud);
const [recorded, groups] = [await probe.lists(), await probe.groups()];

const gateways = (...args: string[]) => ovnkeeper([...cloud.configArgs, 'gateways', ...args]);
const json = async (...args: string[]) => JSON.parse((await gateways(...args, '--format', 'json')).stdout);
// No ovn-controller stands behind these chassis.
const unpaced = ['--yes', '--pause', '0', '--timeout', '0'];
const primaries = async () => (await json('list')).chassis.map(({ ranks }: { ranks: number[] }) => ranks[0]);

await t.test('list counts each gateway, and show gives each its own members', async (t) => {
  t.equal(
    (await primaries()).reduce((sum: number, each: number) => sum + each),
    8,
    'seven lists and a pin',
  );
  const { stdout } = await gateways('show', 'multihomed');
  t.match(
    stdout,
    /^Router .*\nGateway +\S+\nPhysnets +physnet1\n[^]*5 +gateway2 [^]*\nGateway +\S+\nPhysnets +physnet2\n[^]*4 +gateway2 /,
  );
  t.match(await json('show', 'main'), { port: undefined, members: [{ hostname: 'gateway3', active: true }] });
});

await t.test('an edit changes each list that it applies to, or that of one port', async (t) => {
  const { port, others } = await json('show', 'multihomed');
  t.match(await json('priority', 'multihomed', 'gateway3', '9', '--port', others[0].port, ...unpaced), {
    moves: { length: 1, 0: { port: others[0].port, outcome: 'done', movesPrimary: true } },
  });
  await gateways('remove', 'multihomed', 'gateway6', ...unpaced);
  await gateways('add', 'multihomed', 'gateway1', ...unpaced);
  t.same(await probe.lists(), {
    ...recorded,
    'multihomed/ext-flat': 'gateway2=5 gateway4=4 gateway3=3 gateway5=1 gateway1=0',
    'multihomed/ext-vlan': 'gateway3=9 gateway2=4 gateway1=3',
  });
  t.match(await gateways('add', 'multihomed', 'gateway4', ...unpaced), {
    status: 1,
    stderr: `gateway port ${others[0].port}: chassis`,
  });
  t.match(await gateways('remove', 'main', 'gateway4', '--port', port), {
    status: 1,
    stderr: 'has no gateway port',
  });
  await cloud.resetNorthbound();
});

await t.test('a drain empties the lists, and a rebalance fills the chassis again', async (t) => {
  t.match(await gateways('drain', 'gateway2', ...unpaced), { status: 0, stderr: /^Done\.$/m });
  const drained = await probe.lists();
  t.same(Object.keys(drained).sort(), Object.keys(recorded).sort());
  t.notMatch(Object.values(drained).join(), 'gateway2');
  t.same(await probe.groups(), {
    ...groups,
    isolated: { ...groups.isolated, hosts: ['gateway3'], priorities: [32767] },
  });

  await gateways('undrain', 'gateway2', ...unpaced);
  await gateways('rebalance', ...unpaced);
  t.same((await primaries()).sort(), [1, 1, 1, 1, 2, 2]);
  t.same((await json('rebalance', '--dry-run')).moves, []);
  await cloud.resetNorthbound();
});

await t.test('on an unknown schema, list and show tell what OVN knows, and nothing is written', async (t) => {
  const [load, before] = [await primaries(), await cloud.nb.dump()];
  const agents = () => ovnkeeper([...cloud.configArgs, 'agents', 'list', '--format', 'json']);
  await cloud.sql.query(
    "UPDATE alembic_version SET version_num = 'future' WHERE version_num <> '5c85685d616d'",
  );

  t.same(await primaries(), load);
  t.match(await gateways('list'), { status: 0, stderr: /only what OVN knows: .*"future".*\nMissing: / });
  t.match(await json('show', 'multihomed'), {
    members: [{ hostname: 'gateway2', active: true }],
    others: [{ members: [{ hostname: 'gateway2' }] }],
    incomplete: /physnets/,
  });
  t.match(await json('show', 'on-geneve'), { pinned: true, members: [{ hostname: 'gateway5' }] });
  t.match(await agents(), {
    status: 0,
    stdout: /"host": "gateway6"/,
    stderr: /Missing: the agents that report over RPC/,
  });
  t.match(await gateways('drain', 'gateway2', ...unpaced), { status: 1, stderr: /schema that is not known/ });
  t.same(await cloud.nb.dump(), before);
});
