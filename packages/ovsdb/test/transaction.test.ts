import { getEventListeners, once } from 'node:events';
import { CuttingProxy, output, Sandbox, waitFor } from '@ovnkeeper/testbed';
import t from 'tap';
import type { Transaction } from '../src/index.js';
import { uuid } from './fake-server.js';
import { open, recordingLogger, startServer } from './support.js';

const sandbox = Sandbox.for(t);
const server = await startServer(sandbox);
const client = await open(t, server.remote);
const [PARENT, CHILD, MISSING] = [uuid(1), uuid(2), uuid(3)];

async function commit<T>(fill: (tx: Transaction) => T, through = client) {
  const tx = through.transaction();
  const result = fill(tx);
  await tx.commit();
  return result;
}

const stored = async () => (await server.rows('Parent', { name: 'p' }))[0]!;

t.beforeEach(async () => {
  await commit((tx) => tx.delete('Parent', []));
  await commit((tx) => {
    const values = { name: 'p', tags: { a: '1', b: '2' }, children: [CHILD], favourite: CHILD };
    tx.insert('Parent', values, { uuid: PARENT });
    tx.insert('Child', { name: 'c' }, { uuid: CHILD });
  });
});

await t.test('guards pass when they hold, and otherwise nothing is written', async (t) => {
  const guards: [string, boolean, (tx: Transaction) => void][] = [
    ['a row', true, (tx) => tx.expect('Parent', PARENT)],
    ['a missing row', false, (tx) => tx.expect('Parent', MISSING)],
    ['equal values', true, (tx) => tx.expect('Parent', PARENT, { size: 0, tags: { b: '2', a: '1' } })],
    ['part of a map as equal', false, (tx) => tx.expect('Parent', PARENT, { tags: { a: '1' } })],
    ['an optional as empty', false, (tx) => tx.expect('Parent', PARENT, { favourite: undefined })],
    ['an included pair', true, (tx) => tx.expect('Parent', PARENT, [['tags', 'includes', { a: '1' }]])],
    ['another pair', false, (tx) => tx.expect('Parent', PARENT, [['tags', 'includes', { a: '' }]])],
    ['no such name', true, (tx) => tx.expectNone('Parent', [['name', '==', '']])],
    ['no such UUID', false, (tx) => tx.expectNone('Parent', PARENT)],
    ['exactly these', true, (tx) => tx.expectRows('Parent', [['size', '<', 1]], [PARENT])],
    ['one too many', false, (tx) => tx.expectRows('Parent', [], [PARENT, MISSING])],
    ['one too few', false, (tx) => tx.expectRows('Parent', [], [])],
    ['another row', false, (tx) => tx.expectRows('Parent', [], [MISSING])],
  ];
  let passed = 0;
  for (const [name, holds, guard] of guards) {
    const outcome = commit((tx) => [tx.increment('Parent', PARENT, 'count'), guard(tx)]);
    if (holds) await outcome.then(() => passed++);
    else await t.rejects(outcome, { name: 'ConflictError', operation: 1, message: /rows of Parent/ }, name);
  }
  t.equal((await stored()).count, passed);
});

await t.test('writers of single keys and members leave each other alone', async (t) => {
  const other = await open(t, server.remote);
  const [, child] = await Promise.all([
    commit((tx) => tx.setKeys('Parent', PARENT, 'tags', { a: '', b: undefined, c: '3' })),
    commit((tx) => {
      const id = tx.insert('Child', {});
      tx.addTo('Parent', PARENT, 'children', [id, id, CHILD]);
      tx.setKeys('Parent', PARENT, 'tags', { d: '4' });
      return id;
    }, other),
  ]);
  t.strictSame((await stored()).tags, { a: '', c: '3', d: '4' });
  await commit((tx) => {
    tx.removeKeys('Parent', PARENT, 'tags', ['a', 'absent']);
    tx.mutate('Parent', PARENT, [['tags', 'delete', { c: '3', d: 'other' }]]);
    tx.removeFrom('Parent', PARENT, 'favourite', [child]);
  });
  t.hasStrict(await stored(), { favourite: CHILD });
  await commit((tx) => {
    tx.removeFrom('Parent', PARENT, 'favourite', [CHILD]);
    tx.addTo('Parent', PARENT, 'favourite', [child]);
    tx.removeFrom('Parent', PARENT, 'children', [CHILD]);
  });
  const { tags, favourite, children } = await stored();
  t.strictSame([tags, favourite, children], [{ d: '4' }, child, [child]]);
});

await t.test('arithmetic is exact over 64 bits, and results can be read', async (t) => {
  const tx = client.transaction();
  tx.update('Parent', PARENT, { count: 2n ** 62n });
  const hit = tx.increment('Parent', [['count', '>', 2n ** 62n - 1n]], 'count');
  const miss = tx.delete('Parent', [['count', '==', 2n ** 62n]]);
  const selected = tx.select('Parent', PARENT, ['count']);
  t.throws(() => hit.count, /only after its transaction has committed/);
  await tx.commit({ durable: true });
  t.strictSame([hit.count, miss.count, selected.rows], [1, 0, [{ _uuid: PARENT, count: 2n ** 62n + 1n }]]);
  await t.rejects(tx.commit(), /only once/);
  await t.rejects(
    commit((tx) => tx.mutate('Parent', PARENT, [['count', '*=', 2]])),
    { code: 'range error' },
  );
});

await t.test('each kind of constraint has its own name', async (t) => {
  const cases: [string, number | undefined, (tx: Transaction) => unknown][] = [
    ['unique-index', undefined, (tx) => tx.insert('Parent', { name: 'p' })],
    ['duplicate-uuid', 0, (tx) => tx.insert('Parent', { name: 'q' }, { uuid: PARENT })],
    ['referential-integrity', undefined, (tx) => tx.delete('Child', CHILD)],
    ['referential-integrity', undefined, (tx) => tx.addTo('Parent', PARENT, 'children', [MISSING])],
    ['value', 0, (tx) => tx.update('Parent', PARENT, { size: 10 })],
  ];
  for (const [constraint, operation, fill] of cases) {
    t.hasStrict(await commit(fill).catch((error: unknown) => error), { constraint, operation });
  }
});

await t.test('a value that does not fit is refused before anything is sent', async (t) => {
  const tx = client.transaction();
  const cases: [() => unknown, RegExp][] = [
    [() => tx.delete('Parent', undefined as never), /chosen by a UUID or a list of conditions/],
    [() => tx.delete('Parent', ''), /Parent._uuid needs a UUID, not ""/],
    [() => tx.delete('Parent', [['name', '==', undefined]]), /Parent.name needs a string, not undefined/],
    [
      () => tx.delete('Parent', [['tags', 'includes', new Map([['a', 'b']]) as never]]),
      /needs a plain object/,
    ],
    [() => tx.update('Parent', PARENT, { children: undefined }), /Parent.children needs an array/],
    [() => tx.update('Parent', PARENT, { count: 2 ** 53 }), /exact 64-bit integer/],
    [() => tx.update('Parent', PARENT, { count: 2n ** 63n }), /exact 64-bit integer/],
    [() => tx.update('Parent', PARENT, { name: 'a\0b' }), /without NUL/],
    [() => tx.setKeys('Parent', PARENT, 'tags', { '\uD800': '' }), /Unicode text/],
    [() => tx.insert('Wide', { one_real: NaN }), /finite number, not NaN/],
    [() => tx.insert('Wide', { one_boolean: 'true' }), /needs a boolean/],
    [() => tx.insert('Wide', { by_integer: { one: '' } }), /integer, not "one"/],
    [() => tx.insert('Parent', { colour: 'red' }), /Parent has no column colour/],
    [() => tx.setKeys('Parent', PARENT, 'name', { a: 'b' }), /name holds one string, so setKeys does not/],
    [() => tx.setKeys('Parent', PARENT, 'tags', { a: 1 }), /Parent.tags needs a string, not 1/],
    [() => tx.increment('Parent', PARENT, 'name'), /name holds one string, so "\+=" does not/],
    [() => tx.addTo('Parent', PARENT, 'name', ['a']), /one string, so adding or removing/],
    [() => tx.delete('Parent', [['name', '<', 'q']]), /one string, so "<" does not/],
    [() => tx.delete('Parent', [['name', '=' as never, 'q']]), /"=" does not/],
    [() => tx.insert('Nothing', {}), /has no table Nothing/],
  ];
  for (const [attempt, message] of cases) t.throws(attempt, { name: 'SchemaError', message });
  t.equal(tx.size, 0);
});

await t.test('a new row that the server will drop is warned of', async (t) => {
  const logger = recordingLogger();
  const logged = await open(t, server.remote, { logger });
  const warnings = () =>
    logger.lines.filter(({ level }) => level === 'warn').map(({ fields }) => fields.tables);
  await commit((tx) => {
    tx.addTo('Parent', PARENT, 'children', [tx.insert('Child', {}), tx.insert('Child', {})]);
    tx.insert('Parent', { children: [tx.insert('Child', {})] });
  }, logged);
  t.strictSame(warnings(), []);
  await commit((tx) => tx.insert('Child', { name: 'orphan' }), logged);
  t.strictSame([warnings(), await server.rows('Child', { name: 'orphan' })], [[['Child']], []]);
});

await t.test('comments reach the log, and abort and dryRun write nothing', async (t) => {
  await commit((tx) => [tx.comment('a "reason"'), tx.update('Parent', PARENT, { size: 1 })]);
  t.match(await output('ovsdb-tool', ['show-log', server.file]), 'reason');
  await t.rejects(
    commit((tx) => [tx.delete('Parent', []), tx.abort()]),
    { code: 'aborted' },
  );

  const withheld: unknown[] = [];
  const rehearsal = await open(t, server.remote, { dryRun: (operations) => withheld.push(...operations) });
  t.equal((await commit((tx) => tx.delete('Parent', []), rehearsal)).count, 0);
  t.same(withheld, [{ op: 'delete', table: 'Parent', where: [] }]);
  t.equal((await rehearsal.select('Parent', [])).length, 1);
});

await t.test("a client's comment goes with each write, and with nothing else", async (t) => {
  let calls = 0;
  const signed = await open(t, server.remote, { comment: () => `job ${++calls}` });
  await signed.select('Parent', []);
  await commit((tx) => [tx.comment('own words'), tx.update('Parent', PARENT, { size: 2 })], signed);
  await commit(
    (tx) => tx.increment('Parent', PARENT, 'size'),
    await open(t, server.remote, { comment: 'fixed' }),
  );
  t.match(await output('ovsdb-tool', ['show-log', server.file]), /own words\s+job 1[^]*fixed/);
  await t.rejects(
    commit((tx) => tx.insert('Parent', { name: 'p' }), signed),
    { name: 'ConstraintError', message: /^constraint violation/ },
    'a failure of the commit is not blamed on the comment',
  );
});

await t.test('the server holds a waiting transaction, and drops one that was given up', async (t) => {
  const waitThenCount = (size: number, signal?: AbortSignal) => {
    const tx = client.transaction();
    tx.wait('Parent', [['size', '==', size]], { until: 'some', timeoutMs: Infinity });
    tx.increment('Parent', PARENT, 'count');
    return tx.commit({ signal });
  };
  const stop = new AbortController();
  const [kept, dropped] = [waitThenCount(5), waitThenCount(5, stop.signal)];
  await client.barrier();
  stop.abort();
  await t.rejects(dropped, { name: 'OutcomeUnknownError' });
  await commit((tx) => tx.update('Parent', PARENT, { size: 5 }));
  await kept;
  t.equal((await stored()).count, 1);
});

await t.test('a lost reply is an unknown outcome for a write, and a read is simply repeated', async (t) => {
  const proxy = await CuttingProxy.start(sandbox, server.remote);
  const shaky = await open(t, proxy.remote);
  proxy.cutAfter(0);
  await t.rejects(
    commit((tx) => tx.increment('Parent', PARENT, 'count'), shaky),
    { name: 'OutcomeUnknownError' },
  );
  await shaky.barrier();
  proxy.cutAfter(0);
  t.match(await shaky.select('Parent', PARENT), [{ count: 1 }], 'applied once, and not sent again');
  t.equal(proxy.connections, 3);

  proxy.refusing = true;
  proxy.cut();
  await waitFor('the loss', () => !shaky.connected);
  const tx = shaky.transaction();
  tx.increment('Parent', PARENT, 'count');
  await t.rejects(tx.commit({ timeoutMs: 20 }), { name: 'TimeoutError' });
  proxy.refusing = false;
  t.match(await shaky.select('Parent', PARENT), [{ count: 1 }], 'one that timed out unsent is never sent');
});

await t.test('a lock ends with its connection, and a write that needed it is not replayed', async (t) => {
  const proxy = await CuttingProxy.start(sandbox, server.remote);
  const shaky = await open(t, proxy.remote);
  const guarded = (through = shaky) =>
    commit((tx) => [tx.assertLock('duty'), tx.increment('Parent', PARENT, 'count')], through);
  let successor: Promise<unknown> | undefined;

  await shaky.whileLocked('duty', async (lost) => {
    await guarded();
    successor = client.whileLocked('duty', () => guarded(client));
    await client.barrier();
    await t.rejects(guarded(client), { name: 'NotLockOwnerError', operation: 0 });
    proxy.cut();
    await once(lost, 'abort');
    await t.rejects(guarded(), { name: 'NotLockOwnerError' });
    await shaky.barrier();
    await t.rejects(guarded(), { name: 'NotLockOwnerError' }, 'nor once the connection is back');
  });
  await successor;
  t.equal((await stored()).count, 2);
});

await t.test(
  'locks are released when work fails or a wait is given up, and callers take turns',
  async (t) => {
    const other = await open(t, server.remote);
    await t.rejects(
      client.whileLocked('no-dash', async () => {}),
      /not a valid lock name/,
    );
    await t.rejects(
      client.whileLocked('duty', () => Promise.reject(new Error('failed'))),
      /failed/,
    );

    const order: string[] = [];
    const turn = (name: string) => async () => void order.push(name);
    let queued: Promise<void> | undefined;
    await other.whileLocked('duty', async () => {
      const stop = new AbortController();
      const abandoned = client.whileLocked('duty', turn('abandoned'), stop.signal);
      await client.whileLocked('another', turn('another lock'));
      stop.abort(new Error('enough'));
      await t.rejects(abandoned, /enough/);
      queued = other.whileLocked('duty', turn('second'));
      await other.barrier();
      order.push('first');
    });
    await queued;
    t.same(order, ['another lock', 'first', 'second']);

    const waiting = other.whileLocked('duty', async (lost) => {
      const blocked = client.whileLocked('duty', turn('last'));
      await other.close();
      t.ok(lost.aborted);
      await blocked;
    });
    await waiting;
    t.equal(order.at(-1), 'last');
  },
);

await t.test('many waits can share one signal without a warning of a leak', async (t) => {
  const stop = new AbortController();
  const replica = await client.monitor({});
  const barriers = Array.from({ length: 20 }, () => client.barrier({ signal: stop.signal }));
  t.equal(getEventListeners(stop.signal, 'abort').length, 1);
  stop.abort(new Error('enough'));
  t.same(new Set((await Promise.allSettled(barriers)).map(({ status }) => status)), new Set(['rejected']));
  await t.rejects(replica.whenReady({ signal: stop.signal }), /enough/);
});
