import { readFile, writeFile } from 'node:fs/promises';
import { Sandbox, wire } from '@ovnkeeper/testbed';
import fc from 'fast-check';
import t from 'tap';
import { FileFormatError, Journal, readSavedPlan, savePlan } from '../src/index.js';
import { kinds, startInSync, startNorthbound, type World } from './support/toy.js';

const sandbox = Sandbox.for(t);
const nb = await startNorthbound(sandbox);

async function inSync(t, options = {}) {
  const toy = await startInSync(t, nb, { everyColumn: true, ...options });
  const journalled = async (path = sandbox.freshPath('journal')) => {
    await using journal = await Journal.open(path);
    await toy.sync.reconcile('all', { journal, allowMassDeletion: true });
    return path;
  };
  const undo = async (path: string) =>
    Object.fromEntries(
      (await toy.sync.undo(await Journal.read(path))).map(({ unit, outcome }) => [unit, outcome]),
    );
  return { ...toy, journalled, undo };
}

await t.test(
  "restores deleted rows with their memberships, foreign children and others' columns",
  async (t) => {
    const { world, named, journalled, undo } = await inSync(t);
    const [net, vm1] = [await named('Logical_Switch', 'net'), await named('Logical_Switch_Port', 'vm1')];
    await nb.update('Logical_Switch_Port', vm1._uuid, { up: true });
    await nb.insert('Port_Group', { name: 'firewall', ports: wire.uuid(vm1._uuid) });
    const acl = { match: 'theirs', action: 'drop', direction: 'to-lport' };
    await nb.insert('ACL', acl, { table: 'Logical_Switch', uuid: net._uuid, column: 'acls' });
    const before = await nb.dump();

    Object.assign(world, { network: {}, port: {} });
    const path = await journalled();
    t.same(await nb.rows('Logical_Switch_Port'), []);
    await undo(path);
    t.same(await nb.dump(), before);
    t.same(
      new Set(Object.values(await undo(path))),
      new Set(['unchanged']),
      'a second undo has nothing to do',
    );
  },
);

const ids = (prefix: string, most: number) => Array.from({ length: most }, (_, index) => `${prefix}${index}`);
const some = <Item>(names: string[], item: fc.Arbitrary<Item>) =>
  fc.dictionary(fc.constantFrom(...names), item, { noNullPrototype: true });
const worlds = fc
  .record({
    network: some(ids('n', 3), fc.record({ mtu: fc.constantFrom(1400, 1500), dhcp: fc.boolean() })),
    group: some(ids('g', 3), fc.record({ rules: fc.subarray(['tcp', 'udp', 'icmp']) })),
  })
  .chain(({ network, group }) => {
    const port = fc.record({
      network: fc.constantFrom('n', ...Object.keys(network)),
      groups: fc.subarray(Object.keys(group)),
      addresses: fc.subarray(['a', 'b']),
    });
    return some(ids('p', 5), port).map((ports): World => ({
      network: { ...network, n: {} },
      group,
      port: ports,
      owed: {},
    }));
  });

for (const batchSize of [2, 500]) {
  await t.test(`from any state to any other and back, in batches of ${batchSize}`, async (t) => {
    const { sync, world, journalled, undo } = await inSync(t, { batchSize });
    const property = fc.asyncProperty(worlds, worlds, async (first, second) => {
      Object.assign(world, first);
      await sync.reconcile('all', { allowMassDeletion: true });
      const before = JSON.stringify(await nb.dump());
      Object.assign(world, second);
      const path = await journalled();
      if ((await sync.plan('all')).units.length > 0) throw new Error('the repair left differences');
      const outcomes = await undo(path);
      if (JSON.stringify(await nb.dump()) !== before)
        throw new Error(`not restored: ${JSON.stringify(outcomes)}`);
    });
    await t.resolves(fc.assert(property, { seed: 20261225, numRuns: 60 }));
  });
}

await t.test('skips what has changed since, and what would be harmed by going on', async (t) => {
  const { world, named, names, journalled, undo } = await inSync(t);
  world.network.other!.mtu = 9000;
  world.group.fresh = { rules: ['ip'] };
  world.port.vm3 = { network: 'net', groups: ['fresh'] };
  world.port.vm1!.addresses = ['changed'];
  const path = await journalled();
  for (const name of ['vm1', 'vm3']) {
    await nb.setKey(
      'Logical_Switch_Port',
      (await named('Logical_Switch_Port', name))._uuid,
      'external_ids',
      'rev',
      '2',
    );
  }
  t.same(await undo(path), {
    'port:vm3': 'skipped',
    'port:vm1': 'skipped',
    'group:fresh': 'skipped',
    'network:other': 'restored',
  });
  t.same(await names('Port_Group'), ['drop', 'fresh', 'web']);
});

await t.test(
  'does not restore a port whose group has gone, nor a switch that has been made again',
  async (t) => {
    const { world, names, journalled, undo } = await inSync(t);
    delete world.port.vm1;
    delete world.network.other;
    const path = await journalled();
    await nb.transact({ op: 'delete', table: 'Port_Group', where: [['name', '==', 'web']] });
    await nb.insert('Logical_Switch', { name: 'other' });
    t.same(await undo(path), { 'port:vm1': 'skipped', 'network:other': 'skipped' });
    t.same(await names('Logical_Switch'), ['net', 'other']);
  },
);

await t.test('a journal that is cut off undoes what it holds, and can be added to', async (t) => {
  const { world, named, journalled, undo } = await inSync(t, { batchSize: 1 });
  world.network.other!.mtu = 9000;
  world.port.vm2!.tag = 7;
  const path = await journalled();
  const text = await readFile(path, 'utf8');
  await writeFile(path, text.slice(0, text.indexOf('port:vm2')));
  t.equal((await Journal.read(path)).cutOff, true);
  t.same(await undo(path), { 'network:other': 'restored' });
  t.equal((await named('Logical_Switch_Port', 'vm2')).tag_request, 7);

  await journalled(path);
  t.match(await Journal.read(path), { cutOff: false, units: { length: 2 } });
});

await t.test('the records of runs that overlap are told apart', async (t) => {
  const { world, journalled } = await inSync(t);
  const lines = async () => (await readFile(await journalled(), 'utf8')).trim().split('\n');
  world.network.other!.mtu = 9000;
  const [header, first, firstOutcome] = await lines();
  world.port.vm2!.tag = 7;
  const [, second, secondOutcome] = await lines();
  const path = sandbox.freshPath('journal');
  await writeFile(path, [header, header, first, second, firstOutcome, secondOutcome].join('\n'));
  t.same(
    (await Journal.read(path)).units.map(({ unit }) => unit),
    ['network:other', 'port:vm2'],
  );
});

await t.test("another database's journal is refused before any write", async (t) => {
  const { world, names, journalled, undo } = await inSync(t);
  await nb.insert('NB_Global', {});
  delete world.network.other;
  const path = await journalled();
  await nb.transact(
    { op: 'delete', table: 'NB_Global', where: [] },
    { op: 'insert', table: 'NB_Global', row: {} },
  );
  await t.rejects(undo(path), { name: 'FileFormatError', message: /another database/ });
  t.same(await names('Logical_Switch'), ['net']);

  delete world.port.vm2;
  await journalled(path);
  t.same(await undo(path), { 'port:vm2': 'restored', 'network:other': 'skipped' }, 'but not what was added');
});

await t.test('many units are undone in few transactions', async (t) => {
  const { world, replica, names, journalled, undo } = await inSync(t);
  for (let index = 0; index < 100; index++) world.port[`p${index}`] = { network: 'net', groups: ['drop'] };
  const path = await journalled();
  let transactions = 0;
  replica.onUpdate(() => transactions++);
  await undo(path);
  t.same(await names('Logical_Switch_Port'), ['vm1', 'vm2']);
  t.equal(transactions, 1);
});

await t.test('a foreign, garbled or newer file is refused, and never written to', async (t) => {
  const { world, journalled } = await inSync(t);
  world.network.other!.mtu = 9000;
  const good = await readFile(await journalled(), 'utf8');
  const cases: [string, RegExp][] = [
    ['[DEFAULT]\n', /is not an ovnkeeper journal/],
    [good.replace('9000', '9001'), /:2: the journal is garbled/],
    [good.replace(/\n.*/, ''), /:2: the journal is garbled/],
    [good.replace('"version":1', '"version":2'), /format version 2/],
  ];
  for (const [text, message] of cases) {
    const path = sandbox.freshPath('bad');
    await writeFile(path, text);
    await t.rejects(Journal.read(path), { name: 'FileFormatError', message });
    await t.rejects(Journal.open(path), FileFormatError);
    t.equal(await readFile(path, 'utf8'), text);
  }
  const path = sandbox.freshPath('windows');
  await writeFile(path, `\ufeff${good.replaceAll('\n', '\r\n')}`);
  t.equal((await Journal.read(path)).units.length, 1);
});

await t.test('a saved plan admits only what is still needed and was reviewed', async (t) => {
  const { sync, world, names } = await inSync(t);
  world.network.other!.mtu = 9000;
  world.port.vm3 = { network: 'net', groups: ['drop'] };
  world.port.vm2!.tag = 7;
  const web = world.group.web!;
  web.rules = ['tcp'];
  const path = sandbox.freshPath('plan');
  await savePlan(path, await sync.plan('all'));

  web.rules = ['tcp', 'icmp'];
  world.port.vm2!.tag = 8;
  world.port.vm3.revision = 5;
  delete world.port.vm1;
  const { admits } = await readSavedPlan(path, 'rev');
  t.same(kinds(await sync.reconcile('all', { filter: admits })), ['update other', 'insert vm3', 'link vm3']);
  t.same(await names('Logical_Switch_Port'), ['vm1', 'vm2', 'vm3']);

  await writeFile(path, (await readFile(path, 'utf8')).replace('"kind": "update"', '"kind": "upgrade"'));
  await t.rejects(readSavedPlan(path, 'rev'), /garbled at units\.0\.changes\.0\.kind/);
});
