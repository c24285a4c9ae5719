import { withExternalIds, writeAsSeen } from '@ovnkeeper/ovn';
import { Sandbox, waitFor } from '@ovnkeeper/testbed';
import { endsWithin } from '@ovnkeeper/work-queue';
import t from 'tap';
import { maintenanceControllers } from '../../src/roles/maintenance/index.js';
import { settle, startEventRig } from '../support/event-rig.js';
import { startManager } from '../support/manager.js';

const rig = await startEventRig(t, 'full');
const { cloud, ports } = rig;

// The copy is from before one instance was made, and before eight were started and given their groups.
const [newest, ...started] = (
  await ports.where(`p.device_owner = 'compute:nova' AND p.status = 'ACTIVE' AND p.name <> 'migrating'
    AND p.id NOT IN (SELECT port_id FROM trunks) AND p.id NOT IN (SELECT fixed_port_id FROM floatingips WHERE fixed_port_id IS NOT NULL)`)
).slice(0, 9);
const ids = started.map(({ id }) => id);
await cloud.sql.query(
  `DELETE FROM standardattributes WHERE id = (SELECT standard_attr_id FROM ports WHERE id = ?);
   DELETE FROM ovn_revision_numbers WHERE standard_attr_id IS NULL;
   UPDATE ports p JOIN standardattributes s ON s.id = p.standard_attr_id JOIN ovn_revision_numbers r ON r.standard_attr_id = s.id
     SET status = 'DOWN', s.revision_number = s.revision_number - 1, r.revision_number = r.revision_number - 1 WHERE p.id IN (?);
   DELETE FROM securitygroupportbindings WHERE port_id IN (?)`,
  [newest!.id, ids, ids],
);
const newerRows = async () => ({
  groups: (await cloud.nb.rows('Port_Group')).map((row) => row.ports),
  ports: await Promise.all(ids.map((id) => ports.switchPort(id))),
});
const before = await newerRows();
const server = await rig.start(t, { 'ovnkeeper.grace_period': 0 });

await t.test(
  'on an old copy, guests get their status and their events, and nothing newer is overwritten',
  async (t) => {
    await waitFor('the sweep', async () => (await ports.get(ids[0]!)).status === 'ACTIVE');
    await settle(server);
    for (const up of [false, true]) {
      await ports.updateSwitchPort(ids[0]!, { up });
      await settle(server);
    }
    t.equal(started.length, 8);
    for (const { id, revision } of started)
      t.has(await ports.get(id), { status: 'ACTIVE', revision: revision - 1 });
    t.same(await rig.told(ids[0]!), ['plugged', 'unplugged', 'plugged']);
    t.same(await newerRows(), before);
    t.ok(server.logs.some(({ level, message }) => level === 'warn' && message.includes('old copy')));
  },
);

await t.test(
  'a write outside the pipeline never lands on a row that has changed since it was seen',
  async (t) => {
    const turn = { ...server.context, signal: new AbortController().signal, lock: undefined };
    const seen = turn.nb.rows('Logical_Switch_Port').find(({ name }) => name === ids[1])!;
    await cloud.nb.setKey('Logical_Switch_Port', seen._uuid, 'external_ids', 'neutron:host_id', 'newer');
    const stale = () => withExternalIds(seen, { 'neutron:host_id': 'older' });
    await t.rejects(writeAsSeen(turn, 'Logical_Switch_Port', stale), { name: 'ConflictError' });
    t.equal((await ports.switchPort(ids[1]!)).external_ids['neutron:host_id'], 'newer');
  },
);

await t.test('once the brake holds, a port that shows nothing newer keeps its revision too', async (t) => {
  await waitFor('the brake', () => server.context.sync.brake.holding, 60_000);
  const { id, revision } = await ports.get('bound-not-up');
  await ports.updateSwitchPort(id, { up: true });
  await settle(server);
  t.has(await ports.get(id), { status: 'ACTIVE', revision });
});

await t.test('so the start-up sync still knows the copy for what it is', async (t) => {
  const { logs } = await startManager(Sandbox.for(t), cloud, maintenanceControllers, {
    overrides: { ovn: { neutron_sync_mode: 'repair' } },
  });
  const refusal = await waitFor('the refusal', () =>
    logs.find(({ message }) => message.includes('start-up sync wrote nothing')),
  );
  t.match(refusal.fields.reason, /newer than their records/);
  t.equal((await cloud.nb.rows('Logical_Switch_Port', { name: newest!.id })).length, 1);
});

await t.test('with one resource ahead, a status change right after a start overwrites nothing', async (t) => {
  await server.stop();
  await cloud.sql.query(
    `UPDATE ports p JOIN standardattributes s ON s.id = p.standard_attr_id JOIN ovn_revision_numbers r ON r.standard_attr_id = s.id
       SET s.revision_number = s.revision_number + 1, r.revision_number = s.revision_number + 1 WHERE p.id IN (?)`,
    [ids.slice(1)],
  );
  // This port's newer groups now show in no stamp. The other's rows are as SQL has them.
  const filtered = before.ports.findLast((row) => row.external_ids['neutron:security_group_ids'])!;
  const [newer, same] = [await ports.get(filtered.name), await ports.get('bound-not-up')];
  for (const { id } of [newer, same]) await ports.updateSwitchPort(id, { up: false });
  await settle(await rig.start(t, { 'ovnkeeper.grace_period': 0 }));
  t.has(await ports.get(newer.id), { status: 'DOWN', revision: newer.revision });
  t.has(await ports.get(same.id), { status: 'DOWN', revision: same.revision + 1 });
  t.same((await newerRows()).groups, before.groups);
});

await t.test('and a port can still be edited while OVN is away', async (t) => {
  const { context } = await rig.start(t);
  await context.sync.survey();
  const { id, revision } = await ports.get('bound-not-up');
  await cloud.nb.process?.stop();
  await waitFor('the loss', () => !context.nb.ready);
  t.ok(
    await endsWithin(
      15_000,
      context.ports.edit([id], () => ({ status: 'BUILD' })),
    ),
  );
  t.has(await ports.get(id), { status: 'BUILD', revision });
});
