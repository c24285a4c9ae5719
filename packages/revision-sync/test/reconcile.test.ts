import { contentDifferences, northboundContent, Sandbox, waitFor, wire } from '@ovnkeeper/testbed';
import t from 'tap';
import { runRevisionLoop } from '../src/index.js';
import { kinds, outcomes, startInSync, startNorthbound, startToy } from './support/toy.js';

const nb = await startNorthbound(Sandbox.for(t));

const inSync = (t, options = {}) => startInSync(t, nb, options);

await t.test('builds everything, and then finds nothing', async (t) => {
  const { sync, named, names } = await inSync(t);
  t.same(await names('ACL'), ['icmp', 'ip', 'tcp']);
  const vm1 = await named('Logical_Switch_Port', 'vm1');
  t.same((await named('Port_Group', 'web')).ports, [vm1._uuid]);
  t.equal(vm1.dhcpv4_options, (await nb.rows('DHCP_Options'))[0]?._uuid);
  t.same(vm1.external_ids, { owner: 'vm1', rev: '1' });
  t.same((await sync.plan('all')).units, []);
});

await t.test("changes owned keys only, and leaves other owners' rows", async (t) => {
  const { sync, named } = await inSync(t);
  const net = await named('Logical_Switch', 'net');
  await nb.setKey('Logical_Switch', net._uuid, 'external_ids', 'theirs', 'x');
  const stranger = await nb.insert(
    'Logical_Switch_Port',
    { name: 'stranger' },
    { table: 'Logical_Switch', uuid: net._uuid, column: 'ports' },
  );
  await nb.mutate('Port_Group', (await named('Port_Group', 'web'))._uuid, [
    'ports',
    'insert',
    wire.uuid(stranger),
  ]);
  await nb.insert('Port_Group', {
    name: 'firewall',
    ports: wire.uuid((await named('Logical_Switch_Port', 'vm1'))._uuid),
  });
  const healthy = await northboundContent(nb);

  await nb.setKey('Logical_Switch', net._uuid, 'external_ids', 'mtu', '9');
  const { units } = await sync.reconcile('all');
  t.same(units[0]?.changes, [
    { kind: 'update', table: 'Logical_Switch', key: 'net', field: 'external_ids:mtu', from: '9', to: '1500' },
  ]);
  t.same(contentDifferences(healthy, await northboundContent(nb)), []);
});

await t.test('normalised text and an old stamp are not drift; a garbled stamp is', async (t) => {
  const { sync, named, world } = await inSync(t);
  const { _uuid } = await named('Logical_Switch_Port', 'vm1');
  await nb.update('Logical_Switch_Port', _uuid, { addresses: 'FA:16:3E:00:00:01 192.0.2.1' });
  world.port.vm1!.revision = 7;
  t.same((await sync.plan('all')).units, []);
  await nb.setKey('Logical_Switch_Port', _uuid, 'external_ids', 'rev', 'soon');
  t.same(kinds(await sync.reconcile('all')), ['update vm1']);
  t.equal((await named('Logical_Switch_Port', 'vm1')).external_ids.rev, '7');
});

await t.test('adopts a row that lost its marker or its name, instead of replacing it', async (t) => {
  const { sync, named } = await inSync(t);
  const before = await nb.dump();
  await nb.setKey(
    'Logical_Switch_Port',
    (await named('Logical_Switch_Port', 'vm1'))._uuid,
    'external_ids',
    'owner',
    undefined,
  );
  await nb.setKey('Port_Group', (await named('Port_Group', 'web'))._uuid, 'external_ids', 'owner', 'someone');
  await nb.update('Logical_Switch', (await named('Logical_Switch', 'net'))._uuid, { name: 'renamed' });
  await sync.reconcile('all');
  t.same(await nb.dump(), before);
});

await t.test('moves a port before its old switch goes, so that the port is never deleted', async (t) => {
  const { sync, named, names, world } = await inSync(t, { batchSize: 1 });
  const { _uuid } = await named('Logical_Switch_Port', 'vm1');
  delete world.network.net;
  delete world.port.vm2;
  world.port.vm1!.network = 'other';
  t.same(kinds(await sync.reconcile('all')).sort(), [
    'delete net',
    'delete net',
    'delete vm2',
    'move vm1',
    'update vm1',
  ]);
  t.same((await named('Logical_Switch', 'other')).ports, [_uuid]);
  t.same(await names('Logical_Switch'), ['other']);
});

await t.test('removes an empty twin, and only reports twins that both have children', async (t) => {
  const { sync, named, names } = await inSync(t);
  const used = await named('Logical_Switch', 'net');
  const twin = { name: 'net', external_ids: wire.map({ owner: 'net' }) };
  await nb.insert('Logical_Switch', twin);
  await sync.reconcile('all');
  t.same(await nb.rows('Logical_Switch', { name: 'net' }), [used]);

  const uuid = await nb.insert('Logical_Switch', twin);
  await nb.insert(
    'Logical_Switch_Port',
    { name: 'lodger' },
    { table: 'Logical_Switch', uuid, column: 'ports' },
  );
  t.match((await sync.reconcile('all')).units, [
    { outcome: 'blocked', reason: /two of the Logical_Switch net/ },
  ]);
  t.same(await names('Logical_Switch'), ['net', 'net', 'other']);
});

await t.test('keeps a twin until the rows that use it have been pointed at the other', async (t) => {
  const { sync, named } = await inSync(t);
  const twin = await nb.insert('DHCP_Options', { external_ids: wire.map({ owner: 'net' }) });
  await nb.update('Logical_Switch_Port', (await named('Logical_Switch_Port', 'vm1'))._uuid, {
    dhcpv4_options: wire.uuid(twin),
  });
  t.match((await sync.plan(['network:net'])).units, [{ blocked: /still used by the Logical_Switch_Port/ }]);
  await sync.reconcile(['network:net']);
  const rows = await nb.rows('DHCP_Options');
  t.equal(rows.length, 1);
  for (const port of await nb.rows('Logical_Switch_Port')) t.equal(port.dhcpv4_options, rows[0]?._uuid);
});

await t.test('a unit that is split is written in the order of its references', async (t) => {
  const { sync, world, names } = await inSync(t, { batchSize: 2 });
  world.group.large = { rules: ['a', 'b', 'c', 'd'], rulesFirst: true };
  t.same(outcomes(await sync.apply(await sync.plan('all'))), { 'group:large': 'applied' });
  t.equal((await names('ACL')).length, 7);
});

await t.test('lists the foreign children of a parent that goes', async (t) => {
  const { sync, named, world } = await inSync(t);
  const { _uuid: uuid } = await named('Logical_Switch', 'other');
  await nb.insert(
    'Logical_Switch_Port',
    { name: 'lodger' },
    { table: 'Logical_Switch', uuid, column: 'ports' },
  );
  delete world.network.other;
  t.match((await sync.plan('all')).units, [
    { changes: [{ kind: 'delete', foreignChildren: [{ name: 'lodger' }] }] },
  ]);
});

await t.test(
  'a unit that cannot be projected keeps its rows, even from its parent, and blocks no other',
  async (t) => {
    const { sync, names, world } = await inSync(t);
    world.port.vm1!.broken = true;
    delete world.port.vm2;
    delete world.network.net;
    world.group.web!.rules = ['udp'];
    t.same(outcomes(await sync.reconcile('all')), {
      'port:vm1': 'blocked',
      'network:net': 'blocked',
      'port:vm2': 'applied',
      'group:web': 'applied',
    });
    t.same(await names('Logical_Switch_Port'), ['vm1']);
    t.same(await names('ACL'), ['ip', 'udp']);
  },
);

await t.test(
  'a value that the server refuses fails its unit alone, and leaves its revision owed',
  async (t) => {
    const { sync, names, world, owe } = await startToy(t, nb);
    world.port.vm1!.tag = 5000;
    owe('port:vm1', 1);
    owe('port:vm2', 1);
    t.match(outcomes(await sync.reconcile('all')), { 'port:vm1': 'failed', 'port:vm2': 'applied' });
    t.same(await names('Logical_Switch_Port'), ['vm2']);
    t.same(Object.keys(world.owed), ['port:vm1']);
  },
);

await t.test(
  'a scoped plan deletes nothing outside its units; reconcile takes in what they need and affect',
  async (t) => {
    const { sync, names, named, world, owe } = await startToy(t, nb);
    t.match((await sync.plan(['port:vm1'])).units, [{ blocked: /which is missing/ }]);
    await sync.reconcile(['port:vm1']);
    t.same(await names('Logical_Switch_Port'), ['vm1']);
    t.same(await names('Logical_Switch'), ['net']);

    delete world.network.net;
    t.same(outcomes(await sync.apply(await sync.plan(['network:net']))), { 'network:net': 'blocked' });

    world.network.net = { revision: 2 };
    world.port.vm2!.broken = true;
    owe('network:net', 2);
    await sync.reconcile(['network:net']);
    t.ok(world.owed['network:net'], 'owed while a unit that it affects is not right');
    world.port.vm2!.broken = false;
    await sync.reconcile(['network:net']);
    t.same(world.owed, {});
    t.equal((await named('Logical_Switch', 'net')).external_ids.rev, '2');
    t.same(await names('Logical_Switch_Port'), ['vm1', 'vm2']);
  },
);

await t.test('calls that arrive together share one read of the source', async (t) => {
  const { sync, reads } = await inSync(t);
  reads.length = 0;
  await Promise.all([sync.reconcile(['port:vm1']), sync.reconcile(['port:vm2'])]);
  t.same(reads, [['port:vm1', 'port:vm2']]);
});

await t.test('a transaction under a lock that is not held writes nothing', async (t) => {
  const { sync, names } = await startToy(t, nb);
  await t.rejects(sync.reconcile('all', { lock: 'not_ours' }), { name: 'NotLockOwnerError' });
  t.same(await names('Logical_Switch'), []);
});

await t.test(
  'the revision loop settles what is owed, and backs off from a unit that keeps failing',
  async (t) => {
    const { sync, world, owe, names, reads } = await inSync(t);
    world.port.vm3 = { network: 'net', groups: ['drop'] };
    world.port.vm2!.broken = true;
    delete world.port.vm1;
    owe('port:vm3', 1);
    owe('port:vm2', 2);
    owe('port:vm1', 'deleted');
    let looks = 0;
    const reconciler = { pending: () => (looks++, sync.pending()), reconcile: sync.reconcile.bind(sync) };
    const stop = new AbortController();
    reads.length = 0;
    const running = runRevisionLoop({ reconciler, intervalMs: 20 }, stop.signal);
    await waitFor('forty looks', () => looks >= 40);
    stop.abort();
    await running;
    t.same(await names('Logical_Switch_Port'), ['vm2', 'vm3']);
    t.same(Object.keys(world.owed), ['port:vm2']);
    t.ok(reads.length < looks / 2, `${reads.length} reads in ${looks} looks`);
  },
);
