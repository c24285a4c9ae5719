import { CuttingProxy, OvsdbServer, Sandbox, waitFor } from '@ovnkeeper/testbed';
import t, { type Test } from 'tap';
import type { Client, ConnectOptions, MapOf, Transaction } from '../src/index.js';
import { convert, names, open, record, recordingLogger, schemaFile, startServer, TABLES } from './support.js';

const sandbox = Sandbox.for(t);
const server = await startServer(sandbox);

async function write(client: Client, fill: (tx: Transaction) => unknown) {
  const tx = client.transaction();
  fill(tx);
  await tx.commit();
}

const add = (client: Client, ...rows: string[]) =>
  write(client, (tx) => rows.map((name) => tx.insert('Parent', { name })));
const named = (name: string) => [['name', '==', name]] as const;

/** An empty database, a client through a proxy, and another that is not. */
async function setUp(t: Test, options: Partial<ConnectOptions> = {}) {
  const proxy = await CuttingProxy.start(sandbox, server.remote);
  const other = await open(t, server.remote);
  await write(other, (tx) => tx.delete('Parent', []));
  return { proxy, other, client: await open(t, proxy.remote, options) };
}

await t.test('a listener sees the whole update, in rows that never change', async (t) => {
  const { client } = await setUp(t);
  const replica = await client.monitor({ Parent: true, Child: true });
  const byName = replica.index('Child', (row) => [row.name as string]);
  const seen: unknown[] = [];
  replica.onChange('Parent', ({ row }) => {
    seen.push([replica.get('Child', (row.children as string[])[0]!)?.name, byName.get('c').length]);
  });
  replica.onChange('Child', () => seen.push(replica.count('Parent')));
  await write(client, (tx) =>
    tx.insert('Parent', { name: 'p', tags: { a: '1' }, children: [tx.insert('Child', { name: 'c' })] }),
  );
  t.same(new Set(seen), new Set([['c', 1], 1]));

  const list = replica.rows('Parent');
  const before = list[0]!;
  await write(client, (tx) => tx.setKeys('Parent', before._uuid, 'tags', { a: '2' }));
  t.same(list[0]?.tags, { a: '1' });
  t.same(replica.get('Parent', before._uuid)?.tags, { a: '2' });
  t.ok([list, before, before.tags, before.children].every((value) => Object.isFrozen(value)));
});

await t.test('any text is a map key, and none is there by inheritance', async (t) => {
  const { client } = await setUp(t);
  const replica = await client.monitor({ Parent: true });
  await add(client, 'p');
  const tags = () => replica.rows('Parent')[0]?.tags as MapOf;
  t.same([tags()['constructor'], tags()['__proto__'], 'toString' in tags()], [undefined, undefined, false]);
  await write(client, (tx) => tx.setKeys('Parent', [], 'tags', { ['__proto__']: 'a', '': 'b' }));
  t.same([Object.keys(tags()).sort(), tags()['__proto__'], tags()['']], [['', '__proto__'], 'a', 'b']);
});

await t.test('a reconnection is reported as the difference, deletions included', async (t) => {
  const { client, proxy, other } = await setUp(t);
  await add(other, 'same', 'changed', 'gone');
  const replica = await client.monitor({ Parent: true });
  const byName = replica.index('Parent', (row) => [row.name as string]);
  const [same] = byName.get('same');
  const events = record(replica);

  proxy.refusing = true;
  proxy.cut();
  await waitFor('the loss', () => !replica.ready);
  t.same([client.connected, client.remote, names(replica)], [false, undefined, ['changed', 'gone', 'same']]);
  await t.rejects(
    replica.waitFor('Parent', () => true, { timeoutMs: 5 }),
    { name: 'TimeoutError' },
  );
  await write(other, (tx) => [
    tx.delete('Parent', named('gone')),
    tx.increment('Parent', named('changed'), 'count'),
  ]);
  await add(other, 'new');
  proxy.refusing = false;
  await client.barrier();

  t.same(events, ['ready false', 'delete gone', 'insert new', 'update changed', 'ready true']);
  t.same([...byName.keys()].sort(), ['changed', 'new', 'same']);
  t.equal(byName.get('same')[0], same);
});

await t.test('a listener or index function that throws harms no other', async (t) => {
  const logger = recordingLogger();
  const { client, proxy } = await setUp(t, { logger });
  const replica = await client.monitor({ Parent: true });
  const fail = () => {
    throw new Error('boom');
  };
  replica.index('Parent', fail);
  replica.onUpdate(fail);
  replica.onChange('Parent', fail);
  // oxlint-disable-next-line typescript/no-misused-promises -- users will do this
  replica.onChange('Parent', () => Promise.reject(new Error('later')));
  const index = replica.index('Parent', (row) => [row.name as string]);
  const heard: unknown[] = [];
  const unsubscribe = replica.onChange('Parent', ({ row }) => heard.push(row.name));

  await add(client, 'a');
  t.equal(logger.lines.filter(({ level }) => level === 'error').length, 4);
  unsubscribe();
  await add(client, 'b');
  t.same([heard, index.get('b').length, proxy.connections], [['a'], 1, 1]);
});

await t.test('an index shows duplicates, follows keys that move, and can be closed', async (t) => {
  const { client } = await setUp(t);
  await add(client, 'a', 'b');
  const replica = await client.monitor({ Parent: ['name', 'size'] });
  const index = replica.index('Parent', (row) => [String(Number(row.size)), String(Number(row.size))]);
  const under = (key: string) =>
    index
      .get(key)
      .map((row) => row.name as string)
      .sort();
  t.same(under('0'), ['a', 'b']);
  await write(client, (tx) => tx.update('Parent', named('a'), { size: 1 }));
  t.same([under('0'), under('1'), under('2')], [['b'], ['a'], []]);
  index.close();
  await write(client, (tx) => tx.update('Parent', [], { size: 2 }));
  t.same(under('2'), []);
});

await t.test('conditions are alternatives, and can change while running', async (t) => {
  const { client, proxy } = await setUp(t);
  await add(client, 'a', 'b', 'c');
  const replica = await client.monitor({ Parent: { anyOf: [...named('a'), ...named('b')] }, Child: [] });
  t.same(names(replica), ['a', 'b']);
  const events = record(replica);
  await replica.setConditions({ Parent: named('c') });
  t.same(events, ['delete a', 'delete b', 'insert c']);
  await replica.setConditions({ Parent: [] });
  t.same(names(replica), [], 'an empty list selects nothing');
  await Promise.all(
    [named('a'), named('b'), 'all' as const].map((Parent) => replica.setConditions({ Parent })),
  );
  t.same(names(replica), ['a', 'b', 'c']);

  proxy.refusing = true;
  proxy.cut();
  await waitFor('the loss', () => !replica.ready);
  const changed = replica.setConditions({ Parent: named('b') });
  proxy.refusing = false;
  await changed;
  t.same(names(replica), ['b']);
});

await t.test('conditions that do not fit are refused, and the old ones stay', async (t) => {
  const { client } = await setUp(t);
  await add(client, 'a', 'b');
  const replica = await client.monitor({ Parent: { anyOf: named('a') } });
  await t.rejects(replica.setConditions({ Parent: [['nmae', '==', 'b']] }), { name: 'SchemaError' });
  await t.rejects(replica.setConditions({ Child: [] } as object), /Child is not monitored/);
  await t.rejects(replica.setConditions({ Parent: [['name', '<', 'b']] }), { name: 'RefusedError' });
  await client.barrier();
  t.same(names(replica), ['a']);
  await t.rejects(client.monitor({ Parent: { anyOf: [['name', '<', 'b']] } }), { name: 'RefusedError' });
  t.ok(client.connected);
});

await t.test("the server's schema decides which tables and columns exist", async (t) => {
  const { client } = await setUp(t);
  await write(client, (tx) =>
    tx.insert('Parent', { name: 'a', children: [tx.insert('Child', { name: 'c' })] }),
  );
  await t.rejects(client.monitor({ Future: true }), {
    name: 'SchemaError',
    message: 'Test 1.0.0 has no table Future',
  });
  await t.rejects(client.monitor({ Parent: ['future'] }), { message: 'table Parent has no column future' });

  const replica = await client.monitor(
    { Future: true, Parent: ['name', 'future'], Child: [] },
    { skipMissing: true },
  );
  t.same(Object.keys(replica.rows('Parent')[0]!), ['_uuid', 'name']);
  t.same(Object.keys(replica.rows('Child')[0]!), ['_uuid']);
  t.same(replica.rows('Future'), []);
  t.same(
    [
      replica.has('Future'),
      replica.has('Parent', 'name'),
      replica.has('Parent', 'future'),
      replica.has('Parent', 'size'),
    ],
    [false, true, false, false],
  );
  t.match(client.schema.tables.get('Parent'), { isRoot: true, indexes: [['name']] });
  t.match(client.schema.tables.get('Parent')?.columns.get('favourite'), {
    kind: 'optional',
    key: { refTable: 'Child', refType: 'weak' },
  });
});

await t.test(
  'an online conversion is followed, and one that removes a needed column is not hidden',
  async (t) => {
    const converted = await OvsdbServer.start(sandbox, { schema: await schemaFile(sandbox) });
    const errors: string[] = [];
    const client = await open(t, converted.remote, {
      onConnectionError: ({ message }) => errors.push(message),
    });
    await add(client, 'a');
    const lenient = await client.monitor({ Parent: ['name', 'added'] }, { skipMissing: true });
    const events = record(lenient);
    const Parent = { ...TABLES.Parent, columns: { ...TABLES.Parent.columns, added: { type: 'integer' } } };
    await convert(converted.remote, await schemaFile(sandbox, { ...TABLES, Parent }, '2.0.0'));
    await lenient.waitFor('Parent', (row) => row.added === 0);
    t.same(events, ['ready false', 'update a', 'ready true']);
    await write(client, (tx) => tx.increment('Parent', [], 'added'));
    t.equal(lenient.rows('Parent')[0]?.added, 1);

    const strict = await client.monitor({ Parent: ['added'] });
    await convert(converted.remote, await schemaFile(sandbox));
    await waitFor('the complaint', () => errors.some((error) => error.includes('has no column added')));
    t.notOk(strict.ready);
    strict.close();
    await client.barrier();
    t.notOk(lenient.has('Parent', 'added'));
  },
);

await t.test('waiting for a row ends with the row, the signal, or the replica', async (t) => {
  const { client, other } = await setUp(t);
  const replica = await client.monitor({ Parent: true });
  const found = replica.waitFor('Parent', (row) => row.name === 'b');
  await add(other, 'a');
  await add(other, 'b');
  t.equal((await found).name, 'b');
  t.equal((await replica.waitFor('Parent', (row) => row.name === 'a')).name, 'a');

  const stop = new AbortController();
  const aborted = replica.waitFor('Parent', () => false, { signal: stop.signal });
  const orphaned = replica.waitFor('Parent', () => false);
  stop.abort(new Error('enough'));
  await t.rejects(aborted, /enough/);
  replica.close();
  await t.rejects(orphaned, { name: 'ConnectionError', reason: 'closed' });
  await add(client, 'c');
  t.same([replica.ready, names(replica)], [false, ['a', 'b']]);
});

await t.test('a listener may close the client', async (t) => {
  const { client, other } = await setUp(t);
  const replica = await client.monitor({ Parent: true });
  const events = record(replica);
  replica.onChange('Parent', () => void client.close());
  await add(other, 'a');
  await waitFor('the end', () => !replica.ready);
  t.same(events, ['insert a', 'ready false']);
  await t.rejects(client.barrier(), { name: 'ConnectionError', reason: 'closed' });
  await t.rejects(client.monitor({}), { name: 'ConnectionError', reason: 'closed' });
});
