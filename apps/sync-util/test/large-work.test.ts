// The engine's tests use a small model. These depend on Neutron's own.
import { shippedExtensions } from '@ovnkeeper/extensions';
import { loadSettings, neutronModel, openCloud } from '@ovnkeeper/neutron';
import { Sandbox } from '@ovnkeeper/testbed';
import t from 'tap';
import { startRecorded } from './support/command.js';

const { nb, sql, configArgs } = await startRecorded(Sandbox.for(t), 'basic', {
  'ovnkeeper.grace_period': 60,
});
const cloud = await openCloud(await loadSettings({ args: configArgs }));
t.teardown(() => cloud.close());
const differences = async () => (await cloud.sync.plan('all')).units.flatMap(({ changes }) => changes);

await t.test("a network's MTU reaches its router amid a large backlog", async (t) => {
  await sql.query('UPDATE networks SET mtu = 1300');
  await sql.query(
    "UPDATE standardattributes SET revision_number = revision_number + 1 WHERE resource_type = 'networks'",
  );
  t.ok((await differences()).some(({ table }) => table === 'Logical_Router_Port'));
  const backlog = Array.from({ length: 3001 }, (_, index) => `port:gone-${index}` as const);
  await cloud.sync.reconcile([...(await cloud.sync.pending()), ...backlog]);
  t.same(await differences(), []);
});

await t.test("a rebuild around northd's NB_Global row waits for nothing", async (t) => {
  const roots = ['Logical_Switch', 'Logical_Router', 'Port_Group', 'DHCP_Options', 'HA_Chassis_Group'];
  for (const table of roots) await nb.transact({ op: 'delete', table, where: [] });
  const plan = await cloud.sync.plan('all');
  const { units } = await cloud.sync.apply(plan);
  t.ok(units.some(({ unit }) => unit === 'global'));
  t.same(
    units.filter(({ outcome }) => outcome !== 'applied'),
    [],
  );
});

await t.test('extensions that only check do not make a rebuild read everything back', async (t) => {
  const { db, settings, chassis } = cloud;
  const modelWith = (extensions) => neutronModel({ db, settings, chassis, extensions });
  t.type(await modelWith(shippedExtensions).version?.(), 'string');
  const load = async () => ({ ids: () => [], project: () => ({ rows: [] }) });
  t.notOk('version' in modelWith([{ name: 'mine', kinds: { thing: { load } } }]));
});
