import { Sandbox, wire } from '@ovnkeeper/testbed';
import t from 'tap';
import { MassDeletionError, Reconciler, runRevisionLoop, withoutDeletions } from '../src/index.js';
import { outcomes, smallWorld, startInSync, startNorthbound } from './support/toy.js';

const nb = await startNorthbound(Sandbox.for(t));
const inSync = (t, options = {}) => startInSync(t, nb, options);

await t.test('without deletions: adds and corrects, but neither deletes nor settles', async (t) => {
  const { sync, names, named, world, owe } = await inSync(t);
  world.group.web = { rules: ['udp'], revision: 2 };
  world.port.vm1!.groups = ['drop'];
  delete world.port.vm2;
  owe('group:web', 2);
  await sync.reconcile('all', { filter: withoutDeletions });
  t.same(await names('ACL'), ['icmp', 'ip', 'tcp', 'udp']);
  t.same(await names('Logical_Switch_Port'), ['vm1', 'vm2']);
  t.match(await named('Port_Group', 'web'), { ports: { length: 1 }, external_ids: { rev: '1' } });
  t.ok(world.owed['group:web']);
});

await t.test('a filter never lets through a port without its group, or half of a replacement', async (t) => {
  const { sync, names, world } = await inSync(t);
  world.port.vm3 = { network: 'net', groups: ['drop'] };
  world.group.drop!.rules = ['ip4'];
  await sync.reconcile('all', {
    filter: ({ kind, table }) => kind !== 'link' && !(kind === 'insert' && table === 'ACL'),
  });
  t.same(await names('Logical_Switch_Port'), ['vm1', 'vm2']);
  t.same(await names('ACL'), ['icmp', 'ip', 'tcp']);
});

await t.test(
  'refuses a mass deletion before any write, unless tombstones or the caller allow it',
  async (t) => {
    const { sync, world, owe, names } = await inSync(t);
    const before = await nb.dump();
    const units = ['network', 'group', 'port'].flatMap((kind) =>
      Object.keys(world[kind]).map((id) => `${kind}:${id}` as const),
    );
    Object.assign(world, { network: { fresh: {} }, group: {}, port: {} });
    await t.rejects(sync.reconcile('all'), MassDeletionError);
    t.same(await nb.dump(), before);

    for (const unit of units) owe(unit, 'deleted');
    t.equal((await sync.plan('all')).unexplainedDeletions, 0);
    world.owed = {};
    await sync.reconcile('all', { allowMassDeletion: true });
    t.same(await names('Logical_Switch'), ['fresh']);
  },
);

await t.test('a filter never parts memberships from the field that records them', async (t) => {
  const { sync, world, named } = await inSync(t);
  world.port.vm1!.recordsGroups = true;
  await sync.reconcile('all');
  Object.assign(world.port.vm1!, { groups: ['drop'], tag: 7 });
  await sync.reconcile('all', { filter: withoutDeletions });
  t.match(await named('Logical_Switch_Port', 'vm1'), {
    tag_request: 7,
    external_ids: { groups: 'drop,web' },
  });
});

function worldOfPorts(count: number) {
  const world = smallWorld();
  for (let index = 0; index < count; index++)
    world.port[`p${index}`] = { network: 'net', groups: ['drop'], revision: 2 };
  return world;
}

await t.test('taking every port out of its group counts as a mass deletion', async (t) => {
  const { sync, world } = await inSync(t, { world: worldOfPorts(20) });
  for (const port of Object.values(world.port)) port.groups = [];
  await t.rejects(sync.reconcile('all'), MassDeletionError);
});

await t.test('a renamed row counts as deleted only if the source wants no successor for it', async (t) => {
  const { sync, world, named, client } = await inSync(t);
  const formerKeys = new Map<string, string>();
  sync.onTouched((_units, lost) => lost.forEach(({ uuid, key }) => formerKeys.set(uuid, key)));
  const counted = async () =>
    (await sync.plan('all', { formerKey: (uuid) => formerKeys.get(uuid) })).unexplainedDeletions;
  // Another writer's row has a UUID that does not tell what it was.
  const { ports } = await named('Port_Group', 'drop');
  await nb.transact({ op: 'delete', table: 'Port_Group', where: [['name', '==', 'drop']] });
  await nb.insert('Port_Group', { name: 'drop', external_ids: wire.map({ owner: 'drop' }) });
  await sync.reconcile('all');
  await nb.update('Port_Group', (await named('Port_Group', 'drop'))._uuid, { name: 'odd' });
  await client.barrier();

  t.equal((await sync.plan('all')).unexplainedDeletions, 2 + ports.length, 'unless it was seen, all counts');
  t.equal(await counted(), 0);
  world.port.vm2!.groups = [];
  t.equal(await counted(), 1, 'a member that does not follow counts');
  world.port.vm1!.groups = ['web'];
  delete world.group.drop;
  t.equal(await counted(), 2 + ports.length, 'with no successor, all counts again');
});

await t.test('an old copy of the source may not delete even one row', async (t) => {
  const { sync, world, names } = await inSync(t, { world: worldOfPorts(6) });
  for (const port of Object.values(world.port)) port.revision = 1;
  delete world.port.vm1;
  await t.rejects(sync.reconcile('all'), { name: 'MassDeletionError', message: /old copy/ });
  t.equal((await names('Logical_Switch_Port')).length, 8);
  await sync.reconcile('all', { force: true });
  t.equal((await names('Logical_Switch_Port')).length, 7);
  t.equal((await sync.plan('all')).unitsAhead, 0);
});

const ports = (from: number, to: number) =>
  Array.from({ length: to - from }, (_, index) => `port:p${from + index}` as const);
const dropPorts = (world, from: number, to: number) => {
  for (const unit of ports(from, to)) delete world.port[unit.slice('port:'.length)];
};
/** Moves the engine's clock on. */
function clock(t) {
  const now = performance.now.bind(performance);
  let offset = 0;
  performance.now = () => now() + offset;
  t.teardown(() => Reflect.deleteProperty(performance, 'now'));
  return (minutes: number) => (offset += minutes * 60_000);
}

await t.test('small plans count together, at once too, and waiting does not lift a refusal', async (t) => {
  const skip = clock(t);
  const { sync, world, names, owe } = await inSync(t, { world: worldOfPorts(20) });
  dropPorts(world, 0, 20);
  const plans = await Promise.all([0, 5, 10, 15].map((from) => sync.plan(ports(from, from + 5))));
  const results = await Promise.allSettled(plans.map((plan) => sync.apply(plan)));
  t.same(
    results.map(({ status }) => status),
    ['fulfilled', 'fulfilled', 'fulfilled', 'rejected'],
  );
  t.match(sync.brake, { holding: /5 deletions, after 15 already, among 30 rows/, recentDeletions: 15 });
  skip(3 * 24 * 60);
  t.match(await sync.reconcile(ports(15, 16)).catch((error) => error), { releasedBy: ['allowMassDeletion'] });

  delete world.port.vm2;
  owe('port:vm2', 'deleted');
  await sync.reconcile(['port:vm2']);
  t.equal((await names('Logical_Switch_Port')).length, 6, 'an explained deletion goes on');

  sync.releaseBrake();
  await sync.reconcile(ports(15, 20));
  t.same(await names('Logical_Switch_Port'), ['vm1']);
});

await t.test('a refused plan cannot be applied in slices, and the brake lets go once mended', async (t) => {
  const { sync, world, names } = await inSync(t, { world: worldOfPorts(20) });
  dropPorts(world, 0, 20);
  await t.rejects(sync.reconcile('all'), MassDeletionError);
  await sync.plan('all', { filter: withoutDeletions });
  await t.rejects(sync.reconcile(ports(0, 1)), MassDeletionError);
  t.equal((await names('Logical_Switch_Port')).length, 22);
  Object.assign(world, worldOfPorts(20));
  t.equal((await sync.checkBrake()).holding, undefined);
});

await t.test('a trickle slower than the window is stopped by its net loss', async (t) => {
  const skip = clock(t);
  const { sync, world, names } = await inSync(t, { world: worldOfPorts(20) });
  dropPorts(world, 0, 20);
  for (const unit of ports(0, 20)) {
    await sync.reconcile([unit]).catch(() => {});
    skip(30);
  }
  t.equal((await names('Logical_Switch_Port')).length, 7);
});

await t.test('rows that come and go all day trip nothing', async (t) => {
  const skip = clock(t);
  const { sync, world } = await inSync(t);
  for (let round = 0; round < 30; round++) {
    world.port.brief = { network: 'net', groups: [] };
    await sync.reconcile(['port:brief']);
    delete world.port.brief;
    await sync.reconcile(['port:brief']);
    skip(5);
  }
  t.equal(sync.brake.holding, undefined);
});

await t.test('a deletion that has to wait is counted only when it is made', async (t) => {
  const { sync, world } = await inSync(t, { graceMs: 60_000 });
  delete world.port.vm2;
  for (let tries = 0; tries < 3; tries++) await sync.apply(await sync.plan(['port:vm2']));
  t.equal(sync.brake.recentDeletions, 0);
});

await t.test('emptied columns count, unless a change that is owed affects their units', async (t) => {
  const world = worldOfPorts(20);
  for (const port of Object.values(world.port)) port.addresses = ['unknown'];
  const { sync, owe } = await inSync(t, { world });
  for (const port of Object.values(world.port)) port.addresses = [];
  await t.rejects(sync.reconcile('all'), MassDeletionError);
  owe('network:net', 2);
  await sync.reconcile(['network:net']);
  t.same((await sync.plan('all')).units, []);
  t.same(sync.brake, { holding: undefined, unitsAhead: 0, recentDeletions: 0 });
});

await t.test('an old copy is remembered by scoped plans, and after its revisions are raised', async (t) => {
  const { sync, world, owe, named, names } = await inSync(t, { world: worldOfPorts(6) });
  for (const unit of ports(0, 6)) Object.assign(world.port[unit.slice(5)]!, { revision: 1, groups: [] });
  delete world.port.vm1;
  for (const unit of ports(0, 6)) await sync.plan([unit]);
  t.match(sync.brake, { holding: /old copy/, unitsAhead: 6 });
  t.ok(sync.isAhead('port:p0'));
  t.match(await sync.reconcile(['port:vm1']).catch((error) => error), { releasedBy: ['force'] });

  for (const unit of ports(0, 6)) {
    world.port[unit.slice(5)]!.revision = 3;
    owe(unit, 3);
  }
  await sync.reconcile(ports(0, 6));
  await t.rejects(sync.reconcile('all'), /old copy/);
  t.equal((await named('Port_Group', 'drop')).ports.length, 8);

  await sync.reconcile('all', { force: true });
  t.equal((await names('Logical_Switch_Port')).length, 7);
  t.match(await sync.checkBrake(), { holding: undefined, unitsAhead: 0 });
});

await t.test('a source that has caught up is no old copy', async (t) => {
  const { sync, world, names } = await inSync(t, { world: worldOfPorts(6) });
  for (const port of Object.values(world.port)) port.revision = 1;
  await sync.plan('all');
  Object.assign(world, worldOfPorts(6));
  delete world.port.vm1;
  await sync.reconcile(['port:vm1']);
  t.equal((await names('Logical_Switch_Port')).length, 7);
});

/** The source is from before `count` ports changed, a rule was revoked, vm1 was deleted and vm2 was tagged. */
async function restoredCopy(t, count: number, options = {}) {
  const toy = await inSync(t, { world: worldOfPorts(count) });
  const { sync, world, client, replica, model } = toy;
  const copy = structuredClone(world);
  for (const unit of ports(0, count)) copy.port[unit.slice(5)]!.revision = 1;
  world.group.web!.rules = ['tcp'];
  world.port.vm2!.tag = 7;
  delete world.port.vm1;
  await sync.reconcile('all');
  Object.assign(world, copy);
  const restarted = new Reconciler({
    client,
    replica,
    model,
    revisions: { ...toy.revisions, suspects: async () => ports(0, count) },
    graceMs: 0,
    ...options,
  });
  return { ...toy, sync: restarted };
}

await t.test('an old copy brings nothing back and rewrites nothing, from the first call on', async (t) => {
  const { sync, names } = await restoredCopy(t, 6);
  const before = await nb.dump();
  for (const scope of [['group:web'], ['port:vm1', 'port:vm2'], 'all'] as const)
    t.match((await sync.reconcile(scope)).units[0], { outcome: 'blocked', reason: /old copy/ });
  t.same(await nb.dump(), before);
  await sync.reconcile('all', { force: true });
  t.same(await names('ACL'), ['icmp', 'ip', 'tcp']);
});

await t.test('a few units that are ahead stop no other', async (t) => {
  const { sync, names } = await restoredCopy(t, 5);
  await sync.reconcile(['group:web']);
  t.same(await names('ACL'), ['icmp', 'ip', 'tcp']);
});

await t.test('many that are ahead for a moment only delay the others', async (t) => {
  const { sync, world, names } = await restoredCopy(t, 6, { graceMs: 60_000 });
  t.same(outcomes(await sync.reconcile(['port:vm2'])), { 'port:vm2': 'deferred' });
  Object.assign(world, worldOfPorts(6));
  t.same(outcomes(await sync.reconcile(['port:vm2'])), { 'port:vm2': 'applied' });
  t.same(await names('ACL'), ['ip', 'tcp']);
});

await t.test('on an old copy, what is owed is written, but not all that it affects', async (t) => {
  const { sync, world, owe, names, named } = await restoredCopy(t, 6);
  Object.assign(world.network.net!, { revision: 2, mtu: 1400 });
  world.port.vm3 = { network: 'net', groups: [] };
  for (const [unit, revision] of [
    ['network:net', 2],
    ['port:vm3', 1],
    ['group:web', 1],
  ] as const)
    owe(unit, revision);
  await sync.reconcile(await sync.pending());
  t.match(await named('Logical_Switch', 'net'), { external_ids: { mtu: '1400' } });
  t.same((await names('Logical_Switch_Port')).slice(6), ['vm2', 'vm3']);
  t.same(await names('ACL'), ['ip', 'tcp'], 'a debt that no stamp bears out restores no rule');
  t.same(Object.keys(world.owed), ['network:net', 'group:web']);
});

await t.test('deletions that are refused do not starve the revision loop', async (t) => {
  const { sync, world, owe, names, revisions } = await inSync(t, { world: worldOfPorts(20) });
  dropPorts(world, 0, 20);
  delete world.port.vm2;
  owe('port:vm2', 'deleted');
  revisions.pending = async () => ['port:vm2', ...ports(0, 20)];
  const stop = new AbortController();
  const onEnd = () => stop.abort();
  await runRevisionLoop({ reconciler: sync, onReport: onEnd, onError: onEnd }, stop.signal);
  t.same([(await names('Logical_Switch_Port')).length, world.owed], [21, {}]);
  t.match(sync.brake.holding, /refusing/);
});
