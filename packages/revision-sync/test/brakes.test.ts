import { Sandbox } from '@ovnkeeper/testbed';
import t from 'tap';
import { MassDeletionError, withoutDeletions } from '../src/index.js';
import { smallWorld, startInSync, startNorthbound } from './support/toy.js';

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
