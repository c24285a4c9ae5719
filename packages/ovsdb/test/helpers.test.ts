import { Sandbox, waitFor } from '@ovnkeeper/testbed';
import t from 'tap';
import {
  changedColumns,
  countersOf,
  ensure,
  findRow,
  follow,
  setRemotes,
  transact,
  type Replica,
} from '../src/index.js';
import { fakeServer, uuid } from './fake-server.js';
import { names, open, startServer } from './support.js';

const sandbox = Sandbox.for(t);
const server = await startServer(sandbox);
const client = await open(t, server.remote);
const replica = await client.monitor({ Parent: true, Child: true, Wide: true });
const parent = (name: string) => findRow(replica, 'Parent', { name })!;

t.beforeEach(() => transact(client, (tx) => [tx.delete('Parent', []), tx.delete('Wide', [])]));

await t.test('transact starts again after a conflict, and after nothing else', async (t) => {
  await transact(client, (tx) => tx.insert('Parent', { name: 'p' }));
  const addOne = () =>
    transact(client, (tx) => {
      const { _uuid, count } = parent('p');
      tx.expect('Parent', _uuid, { count });
      tx.update('Parent', _uuid, { count: Number(count) + 1 });
      return count;
    });
  t.strictSame((await Promise.all([addOne(), addOne(), addOne()])).map(String).sort(), ['0', '1', '2']);

  const before = countersOf(client);
  const hopeless = transact(client, (tx) => tx.expect('Parent', uuid(1)), { retries: 2 });
  await t.rejects(hopeless, { name: 'ConflictError' });
  await t.rejects(
    transact(client, (tx) => tx.insert('Parent', { name: 'p' })),
    { name: 'ConstraintError' },
  );
  await transact(client, () => {});
  t.hasStrict(countersOf(client), {
    transactions: before.transactions + 4,
    conflicts: before.conflicts + 3,
    transactionErrors: before.transactionErrors + 1,
  });

  const stop = new AbortController();
  const endless = transact(client, (tx) => tx.expect('Parent', uuid(1)), {
    retries: Infinity,
    signal: stop.signal,
  });
  await waitFor('a retry', () => countersOf(client).conflicts > before.conflicts + 4);
  stop.abort(new Error('enough'));
  await t.rejects(endless, /enough/);
});

await t.test('writers that race to ensure a row with no unique index make one', async (t) => {
  const other = await open(t, server.remote);
  const key = { to_string: { owner: 'me' } };
  const uuids = await Promise.all(
    [replica, await other.monitor({ Wide: true }), replica].map((each) =>
      transact(each.client, (tx) => ensure(tx, each, 'Wide', key, { one_integer: 1 })),
    ),
  );
  t.match(await server.rows('Wide'), [{ _uuid: uuids[0], one_integer: 1, ...key }]);
  t.strictSame([new Set(uuids).size, (await server.rows('Wide')).length], [1, 1]);
});

await t.test('ensure writes only what differs, and keeps the key', async (t) => {
  const key = { one_integer: 2n ** 60n, to_string: { owner: 'me' } };
  const sizeOf = (values: object) =>
    transact(client, (tx) => [ensure(tx, replica, 'Wide', key, { ...values }), tx.size][1]);
  const values = { set_string: ['b', 'a', 'b'], maybe_integer: 5n, to_string: { note: 'x' } };
  t.equal(await sizeOf(values), 2, 'a guard and an insert');
  t.equal(await sizeOf(values), 1, 'only a guard');

  const changes: string[][] = [];
  t.teardown(replica.onChange('Wide', (change) => changes.push(changedColumns(change))));
  await sizeOf({ ...values, maybe_integer: undefined, to_string: {} });
  t.strictSame(changes, [['maybe_integer', 'to_string']]);
  t.same(
    replica.rows('Wide').map((row) => row.to_string),
    [{ owner: 'me' }],
  );

  const stale = client.transaction();
  ensure(stale, replica, 'Wide', key, { one_string: '' });
  await sizeOf({ one_string: 'changed meanwhile' });
  await t.rejects(stale.commit(), { name: 'ConflictError' });

  await transact(client, (tx) => tx.insert('Wide', key));
  await t.rejects(sizeOf({}), /more than one row of Wide/);
  await t.rejects(sizeOf({ one_integer: 1 }), /differs between the key and the values/);
  for (const vague of [{}, { to_string: {} }, { maybe_string: undefined }])
    t.throws(() => ensure(client.transaction(), replica, 'Wide', vague), /needs a key/);
});

await t.test('findRow and follow keep up with changes, and say what they lack', async (t) => {
  await transact(client, (tx) => {
    const children = ['a', 'b'].map((name) => tx.insert('Child', { name }));
    tx.insert('Parent', { name: 'p', children, favourite: children[1] });
  });
  const childrenOf = (name: string, column: string) =>
    follow(replica, 'Parent', parent(name), column)
      .map((row) => row.name as string)
      .sort();
  t.strictSame([childrenOf('p', 'children'), childrenOf('p', 'favourite')], [['a', 'b'], ['b']]);
  await transact(client, (tx) => tx.update('Parent', [], { name: 'q', favourite: undefined }));
  t.strictSame([parent('p'), childrenOf('q', 'favourite')], [undefined, []]);

  const narrow: Replica = await client.monitor({ Parent: ['children'] });
  t.throws(() => findRow(replica, 'Parent', { count: 0 }), /Parent is unique by name, not by count/);
  t.throws(() => findRow(narrow, 'Parent', { name: 'q' }), /Parent.name is not monitored/);
  t.throws(() => follow(narrow, 'Parent', parent('q'), 'children'), /Child, which is not monitored/);
  t.throws(() => childrenOf('q', 'name'), /is not a reference/);
});

await t.test('setRemotes keeps a connection that is still listed, and otherwise moves', async (t) => {
  const second = await startServer(sandbox);
  await second.insert('Parent', { name: 'elsewhere' });
  // Only a change of remotes can end an attempt within the test's time.
  const moving = await open(t, server.remote, { connectTimeoutMs: 600_000 });
  const rows = await moving.monitor({ Parent: true });
  setRemotes(moving, [second.remote, server.remote]);
  t.throws(() => setRemotes(moving, 'ssl:127.0.0.1:1'), { reason: 'bad-options' } as never);
  t.equal(moving.remote, server.remote);

  const silent = await fakeServer(sandbox, { status: () => {} });
  setRemotes(moving, silent.remote);
  t.equal(rows.ready, false);
  await waitFor('the attempt', () => silent.peers.length);
  setRemotes(moving, second.remote);
  await rows.whenReady();
  await transact(moving, (tx) => tx.insert('Parent', { name: 'new' }));
  t.strictSame(names(rows), ['elsewhere', 'new']);
  t.hasStrict(countersOf(moving), { connections: 2, connectionErrors: 1, transactions: 1, updates: 1 });
  t.ok(countersOf(moving).bytesReceived > 1000);
});
