// The source's own writer acts at the worst moments. The hooks place its writes exactly.
import { CuttingProxy, Sandbox, waitFor, wire } from '@ovnkeeper/testbed';
import t from 'tap';
import { withoutDeletions } from '../src/index.js';
import { kinds, outcomes, smallWorld, startInSync, startNorthbound, startToy } from './support/toy.js';

const sandbox = Sandbox.for(t);
const nb = await startNorthbound(sandbox);
const HOUR = 3_600_000;

const inSync = (t, options = {}) => startInSync(t, nb, options);

const addPort = (network: string, name: string) =>
  nb.insert(
    'Logical_Switch_Port',
    { name, external_ids: wire.map({ owner: name, rev: '1' }) },
    { table: 'Logical_Switch', uuid: network, column: 'ports' },
  );
const addRule = (group: string, match: string) =>
  nb.insert(
    'ACL',
    { match, action: 'allow', direction: 'to-lport', external_ids: wire.map({ owner: 'web' }) },
    { table: 'Port_Group', uuid: group, column: 'acls' },
  );

for (const moment of ['beforeRead', 'afterRead'] as const) {
  await t.test(`a port that is created ${moment} is neither deleted nor duplicated`, async (t) => {
    const { sync, world, hooks, named } = await inSync(t);
    let uuid = '';
    hooks[moment] = async () => {
      world.port.late = { network: 'other', groups: [] };
      uuid = await addPort((await named('Logical_Switch', 'other'))._uuid, 'late');
    };
    t.same(kinds(await sync.reconcile('all')), []);
    t.same((await named('Logical_Switch', 'other')).ports, [uuid]);
  });
}

await t.test('an update made after our read is not overwritten', async (t) => {
  const { sync, world, hooks, named } = await inSync(t);
  const { _uuid } = await named('Logical_Switch_Port', 'vm2');
  await nb.update('Logical_Switch_Port', _uuid, { addresses: 'damaged' });
  hooks.afterRead = async () => {
    Object.assign(world.port.vm2!, { addresses: ['newer'], revision: 2 });
    await nb.update('Logical_Switch_Port', _uuid, { addresses: 'newer' });
  };
  t.same(outcomes(await sync.apply(await sync.plan('all'))), { 'port:vm2': 'conflict' });
  t.same((await named('Logical_Switch_Port', 'vm2')).addresses, ['newer']);
});

await t.test("a child is not restored once its parent's stamp has moved on", async (t) => {
  const { sync, world, hooks, named, names } = await inSync(t);
  world.group.web!.rules.push('udp');
  hooks.afterRead = async () => {
    world.group.web = { rules: ['tcp', 'icmp'], revision: 2 };
    await nb.setKey('Port_Group', (await named('Port_Group', 'web'))._uuid, 'external_ids', 'rev', '2');
  };
  t.same(kinds(await sync.reconcile('all')), []);
  t.same(await names('ACL'), ['icmp', 'ip', 'tcp']);
});

await t.test('rows without a unique index get no twin when the other writer is first', async (t) => {
  const { sync, world, hooks, named, names } = await inSync(t);
  world.group.web!.rules.push('udp');
  // Enough switches for the whole table to be guarded at once.
  for (let index = 0; index < 30; index++) world.network[`new${index}`] = {};
  hooks.afterRead = async () => {
    await addRule((await named('Port_Group', 'web'))._uuid, 'udp');
    await nb.insert('Logical_Switch', { name: 'new7', external_ids: wire.map({ owner: 'new7' }) });
  };
  const result = outcomes(await sync.apply(await sync.plan('all')));
  t.same(
    Object.keys(result).filter((unit) => result[unit] !== 'applied'),
    ['network:new7', 'group:web'],
  );
  t.same(await names('ACL'), ['icmp', 'ip', 'tcp', 'udp']);
  t.equal((await names('Logical_Switch')).length, 32);
});

await t.test('a port is not inserted if its group or its switch has just gone', async (t) => {
  for (const [table, name] of [
    ['Port_Group', 'web'],
    ['Logical_Switch', 'other'],
  ] as const) {
    const { sync, world, hooks, names } = await inSync(t);
    world.port.vm3 = { network: 'other', groups: ['web'] };
    hooks.afterRead = () => nb.transact({ op: 'delete', table, where: [['name', '==', name]] });
    t.same(outcomes(await sync.apply(await sync.plan('all'))), { 'port:vm3': 'conflict' });
    t.same(await names('Logical_Switch_Port'), ['vm1', 'vm2']);
  }
});

await t.test('a parent is not deleted if it has just been given a child or a member', async (t) => {
  const { sync, world, hooks, named } = await inSync(t);
  delete world.network.other;
  delete world.group.web;
  world.port.vm1!.groups = ['drop'];
  hooks.afterRead = async () => {
    const late = await addPort((await named('Logical_Switch', 'other'))._uuid, 'late');
    await nb.mutate('Port_Group', (await named('Port_Group', 'web'))._uuid, [
      'ports',
      'insert',
      wire.uuid(late),
    ]);
  };
  t.match(outcomes(await sync.apply(await sync.plan('all'))), {
    'network:other': 'conflict',
    'group:web': 'conflict',
  });
});

await t.test('inserts for a young resource wait for its own writer; updates do not', async (t) => {
  const { sync, world, names } = await inSync(t, { graceMs: HOUR });
  world.network.young = { changedAt: Date.now() };
  world.port.dependent = { network: 'young', groups: [] };
  world.network.other = { mtu: 9000, changedAt: Date.now() };
  t.same(outcomes(await sync.reconcile('all')), {
    'network:young': 'deferred',
    'port:dependent': 'deferred',
    'network:other': 'applied',
  });
  t.same(await names('Logical_Switch'), ['net', 'other']);
});

await t.test(
  'a resource that never grows old is inserted once it has been missing for the grace period',
  async (t) => {
    const { sync, world, names } = await inSync(t, { graceMs: 200 });
    world.network.busy = { changedAt: Date.now() + HOUR };
    let waits = 0;
    t.same(outcomes(await sync.reconcile('all', { wait: true, onWait: () => waits++ })), {
      'network:busy': 'applied',
    });
    t.ok(waits > 0);
    t.same(await names('Logical_Switch'), ['busy', 'net', 'other']);
  },
);

await t.test(
  'a resource that is deleted after our read of the source does not stay resurrected',
  async (t) => {
    const { sync, world, hooks, names } = await inSync(t);
    world.port.doomed = { network: 'net', groups: ['drop'] };
    hooks.afterRead = () => delete world.port.doomed;
    t.same(kinds(await sync.reconcile('all')), ['insert doomed', 'link doomed', 'delete doomed']);
    t.same(await names('Logical_Switch_Port'), ['vm1', 'vm2']);
  },
);

await t.test(
  'a run that is to delete nothing still takes back a rule that was revoked as it was inserted',
  async (t) => {
    const { sync, world, hooks, names } = await inSync(t);
    world.group.web!.rules = ['icmp', 'udp'];
    hooks.afterRead = () => world.group.web!.rules.pop();
    t.same(kinds(await sync.reconcile('all', { filter: withoutDeletions })), [
      'insert web udp',
      'delete web udp',
    ]);
    t.same(await names('ACL'), ['icmp', 'ip', 'tcp']);
  },
);

await t.test('a repair gives up on a unit that keeps changing, and on no other', async (t) => {
  const { sync, world, hooks } = await inSync(t);
  let reads = 0;
  hooks.beforeRead = function disturb() {
    world.port.vm1!.tag = ++reads;

    world.port.vm2!.tag = reads < 2 ? 1 : 2;
    hooks.beforeRead = disturb;
  };
  const { units } = await sync.reconcile('all');
  t.match(
    units.filter(({ outcome }) => outcome !== 'applied'),
    { length: 1, 0: { unit: 'port:vm1', reason: /something else writing/ } },
  );
  t.equal(reads, 8);
});

await t.test('a rule that is being revoked, row first and commit later, does not return', async (t) => {
  for (const doubtful of [false, true]) {
    const { sync, world, names, removeChild } = await inSync(t, { graceMs: HOUR });
    await removeChild('Port_Group', 'web', 'acls', (await nb.rows('ACL', { match: 'tcp' }))[0]!._uuid);
    world.group.web!.doubtful = doubtful;
    const { units } = await sync.reconcile('all');
    t.match(units, [{ outcome: 'deferred', waitMs: doubtful ? HOUR : 2000 }]);
    world.group.web!.rules = ['icmp'];
    t.same((await sync.reconcile('all')).units, []);
    t.same(await names('ACL'), ['icmp', 'ip']);
  }
});

await t.test('a plan that filters a waiting change out does not begin its wait again', async (t) => {
  const { sync, world, removeChild } = await inSync(t, { graceMs: HOUR });
  await removeChild('Port_Group', 'web', 'acls', (await nb.rows('ACL', { match: 'tcp' }))[0]!._uuid);
  world.group.web!.doubtful = true;
  await waitFor('the wait to shorten', async () => {
    await sync.plan('all', { filter: () => false });
    return (await sync.plan('all')).units[0]!.waitMs! < HOUR;
  });
  t.match((await sync.reconcile('all')).units, [{ outcome: 'deferred' }]);
});

await t.test('a row that was written before its commit is not taken for stale at first sight', async (t) => {
  const { sync, named, names } = await inSync(t, { graceMs: HOUR });
  await addRule((await named('Port_Group', 'web'))._uuid, 'udp');
  t.same(outcomes(await sync.reconcile('all')), { 'group:web': 'deferred' });
  t.same(await names('ACL'), ['icmp', 'ip', 'tcp', 'udp']);
});

await t.test('a unit whose stamp is ahead of the source is left whole, until forced', async (t) => {
  const { sync, named, names } = await inSync(t);
  const { _uuid } = await named('Port_Group', 'web');
  await addRule(_uuid, 'udp');
  await nb.setKey('Port_Group', _uuid, 'external_ids', 'rev', '2');
  t.match((await sync.reconcile('all')).units, [
    { outcome: 'blocked', reason: /revision 2, ahead of the source's 1/ },
  ]);
  t.same(await names('ACL'), ['icmp', 'ip', 'tcp', 'udp']);
  await sync.reconcile('all', { force: true });
  t.same(await names('ACL'), ['icmp', 'ip', 'tcp']);
  t.equal((await named('Port_Group', 'web')).external_ids.rev, '1');
});

await t.test(
  'a stamp that is ahead with no other difference is reported, and lowered by force',
  async (t) => {
    const { sync, named } = await inSync(t);
    await nb.setKey('Port_Group', (await named('Port_Group', 'web'))._uuid, 'external_ids', 'rev', '9');
    t.match((await sync.plan('all')).units, [{ changes: { length: 0 }, warnings: [/revision 9/] }]);
    await sync.reconcile('all');
    t.equal((await named('Port_Group', 'web')).external_ids.rev, '9');
    await sync.reconcile('all', { force: true });
    t.equal((await named('Port_Group', 'web')).external_ids.rev, '1');
  },
);

await t.test('a stamp is never written without the content that it stands for', async (t) => {
  const { sync, world, owe, named } = await inSync(t);
  Object.assign(world.port.vm2!, { revision: 3, addresses: ['new'], groups: ['drop', 'missing'] });
  owe('port:vm2', 3);
  await sync.apply(await sync.plan(['port:vm2']));
  t.match(await named('Logical_Switch_Port', 'vm2'), {
    addresses: { length: 0 },
    external_ids: { rev: '1' },
  });
  t.ok(world.owed['port:vm2']);

  world.port.vm2!.groups = ['drop'];
  await sync.apply(await sync.plan(['port:vm2']));
  t.match(await named('Logical_Switch_Port', 'vm2'), { addresses: ['new'], external_ids: { rev: '3' } });
  t.same(world.owed, {});
});

await t.test('a lost reply leads to a new plan, never to a second sending', async (t) => {
  const proxy = await CuttingProxy.start(sandbox, nb.remote);
  const { sync, names } = await startToy(t, nb, { remote: proxy.remote, batchSize: 3 });
  const plan = await sync.plan('all');
  proxy.cutAfter(0, 'toClient');
  const { units } = await sync.repair(plan);
  t.same(
    units.filter(({ outcome }) => outcome !== 'applied'),
    [],
  );
  t.notOk(
    units.some(({ unit }) => unit === 'network:net'),
    'the first batch had arrived',
  );
  t.same(await names('Logical_Switch'), ['net', 'other']);
  t.same((await sync.plan('all')).units, []);
});

await t.test(
  'between any two batches, every port is in its groups and they have all their rules',
  async (t) => {
    const world = smallWorld();
    world.group.drop!.rules = Array.from({ length: 25 }, (_, index) => `rule${index}`);
    for (let index = 0; index < 20; index++) world.port[`p${index}`] = { network: 'net', groups: ['drop'] };
    const { sync, replica } = await startToy(t, nb, { world, batchSize: 4 });
    const states: [number, number, number][] = [];
    replica.onUpdate(() => {
      const drop = replica.rows('Port_Group').find((row) => row.name === 'drop');
      const size = (column: string) => (drop?.[column] as string[] | undefined)?.length ?? 0;
      states.push([replica.count('Logical_Switch_Port'), size('ports'), size('acls')]);
    });
    t.same(new Set(Object.values(outcomes(await sync.apply(await sync.plan('all'))))), new Set(['applied']));
    t.ok(states.length > 10, 'the group was split');
    t.same(
      states.filter(([ports, members, rules]) => ports !== members || (ports > 0 && rules < 25)),
      [],
    );
    t.same(states.at(-1), [22, 22, 25]);
  },
);

await t.test('the wait for a new row ends, although its UUID is taken by a damaged one', async (t) => {
  const { sync, world, named, names } = await inSync(t, { graceMs: 0 });
  const patient = await startToy(t, nb, { graceMs: 50, world });
  await sync.reconcile('all');
  const icmp = (await nb.rows('ACL', { match: 'icmp' }))[0]!;
  await nb.update('ACL', icmp._uuid, { match: 'udp' });
  world.group.web!.rules = ['udp', 'tcp', 'icmp'];
  t.same(outcomes(await patient.sync.reconcile(['group:web'], { wait: true })), { 'group:web': 'applied' });
  t.same(await names('ACL'), ['icmp', 'ip', 'tcp', 'udp']);
  t.equal((await named('Port_Group', 'web')).acls.length, 3);
});
