// Random transactions through a proxy that splits and cuts the stream, judged by Open vSwitch's own client.
import { CuttingProxy, output, OvsdbCluster, Sandbox } from '@ovnkeeper/testbed';
import assert from 'node:assert/strict';
import fc from 'fast-check';
import t, { type Test } from 'tap';
import {
  ConstraintError,
  OutcomeUnknownError,
  type Atom,
  type MapOf,
  type Row,
  type Transaction,
  type Value,
} from '../src/index.js';
import { valueOf } from './arbitraries.js';
import { EVERY_TYPE, open, schemaFile, startServer, TABLES } from './support.js';

const sandbox = Sandbox.for(t);
const COLUMNS = Object.entries(EVERY_TYPE);

// Python reads the dump, because its integers are exact. Every atom becomes text.
const DUMP_AS_TEXT = `
import json, sys
def atom(a):
    if isinstance(a, list): return a[1]
    return a if isinstance(a, str) else json.dumps(a)
def cell(v):
    if isinstance(v, list) and v[0] == 'map': return [[atom(k), atom(x)] for k, x in v[1]]
    return [[atom(a)] for a in (v[1] if isinstance(v, list) and v[0] == 'set' else [v])]
table = json.load(sys.stdin)
print(json.dumps([dict(zip(table['headings'], map(cell, row))) for row in table['data']]))`;

type Cells = Record<string, string[][]>;

/** A row as comparable text: a line for each atom or pair that it holds. */
function linesOf(row: Cells) {
  const exact = (kind: string | undefined, atom = '') => (kind === 'real' ? String(Number(atom)) : atom);
  return COLUMNS.flatMap(([name, type]) =>
    row[name]!.map(([key, value]) =>
      JSON.stringify([row._uuid![0]![0], name, exact(type.key, key), exact(type.value, value)]),
    ),
  );
}

const fields = (line: string) =>
  JSON.parse(line) as [uuid: string, column: string, key: string, value: string];

function cellOf(value: Value): string[][] {
  if (value === undefined) return [];
  if (typeof value !== 'object') return [[String(value)]];
  if (Array.isArray(value)) return value.map((member) => [String(member)]);
  return Object.entries(value).map(([key, item]) => [key, String(item)]);
}

const knownLines = new WeakMap<Row, string[]>();

function fromRows(rows: Iterable<Row>) {
  const lines = [...rows].flatMap((row) => {
    const cells = () => Object.fromEntries(Object.entries(row).map(([name, value]) => [name, cellOf(value)]));
    if (!knownLines.has(row)) knownLines.set(row, linesOf(cells()));
    return knownLines.get(row)!;
  });
  return lines.sort().join('\n');
}

async function dump(remote: string) {
  const input = await output('ovsdb-client', [
    '--format=json',
    '--no-leader-only',
    'dump',
    remote,
    'Test',
    'Wide',
  ]);
  const rows = JSON.parse(await output('python3', ['-c', DUMP_AS_TEXT], { input })) as Cells[];
  return rows.flatMap(linesOf).sort().join('\n');
}

const someColumns = fc
  .shuffledSubarray(COLUMNS, { minLength: 1, maxLength: 8 })
  .chain((columns) => fc.tuple(...columns.map(([name, type]) => fc.tuple(fc.constant(name), valueOf(type)))))
  .map((entries) => Object.fromEntries(entries));

type Step = (tx: Transaction, row: Row) => unknown;

const mutation = fc
  .constantFrom(...COLUMNS.filter(([, type]) => type.max !== undefined))
  .chain(([name, type]) =>
    fc.tuple(valueOf(type), fc.boolean()).map(([value, removes]): Step => (tx, row) => {
      // Half of what is removed is what the row really has.
      const present = type.value ? Object.keys(row[name] as object) : (row[name] as Atom[]);
      if (removes)
        return tx.mutate('Wide', row._uuid, [
          [name, 'delete', present.filter((_, index) => index % 2 === 0)],
        ]);
      if (type.value) return tx.setKeys('Wide', row._uuid, name, value as MapOf<Atom>);
      return tx.addTo('Wide', row._uuid, name, value as Atom[]);
    }),
  );

const step = fc.oneof(
  {
    weight: 2,
    arbitrary: fc.tuple(someColumns, fc.uuid()).map(
      ([values, uuid]): Step =>
        (tx) =>
          tx.insert('Wide', values, { uuid }),
    ),
  },
  {
    weight: 4,
    arbitrary: someColumns.map(
      (values): Step =>
        (tx, row) =>
          tx.update('Wide', row._uuid, values),
    ),
  },
  { weight: 6, arbitrary: mutation },
  { weight: 1, arbitrary: fc.constant<Step>((tx, row) => tx.delete('Wide', row._uuid)) },
);

const round = fc.record({
  steps: fc.array(fc.tuple(step, fc.nat()), { minLength: 1, maxLength: 4 }),
  throughProxy: fc.boolean(),
  cut: fc.option(
    fc.tuple(fc.integer({ min: 0, max: 6000 }), fc.constantFrom('toClient', 'toClient', 'toServer')),
    { freq: 2 },
  ),
  flip: fc.option(fc.boolean(), { freq: 2 }),
});

const keysOf = (row: Row) => [...(row.set_string as string[]), row.one_string as string];

async function exercise(test: Test, remote: string, seed: number) {
  const proxy = await CuttingProxy.start(sandbox, remote);
  const sizes = fc.sample(fc.oneof(fc.integer({ min: 1, max: 9 }), fc.integer({ min: 10, max: 3000 })), {
    seed,
    numRuns: 997,
  });
  let pieces = 0;
  proxy.pieceSize = () => sizes[pieces++ % sizes.length]!;

  const direct = await open(test, remote, { leaderOnly: false });
  const steady = await direct.monitor({ Wide: true });
  const client = await open(test, proxy.remote, { leaderOnly: false, maxBackoffMs: 2 });
  const replica = await client.monitor({ Wide: true });
  let wanted = true;
  const filtered = await client.monitor({ Wide: { anyOf: [['one_boolean', '==', wanted]] } });
  const index = replica.index('Wide', keysOf);

  // What a listener can know from the changes alone, and every state that the server went through.
  const told = new Map(replica.rows('Wide').map((row) => [row._uuid, row]));
  const realStates = new Set([fromRows(steady.rows('Wide'))]);
  const shownStates = new Set<string>();
  let wrongPrevious = 0;
  steady.onUpdate(() => realStates.add(fromRows(steady.rows('Wide'))));
  replica.onUpdate(() => shownStates.add(fromRows(replica.rows('Wide'))));
  replica.onChange('Wide', ({ kind, row, previous }) => {
    if (told.get(row._uuid) !== previous) wrongPrevious++;
    if (kind === 'delete') told.delete(row._uuid);
    else told.set(row._uuid, row);
  });

  const ballast = direct.transaction();
  // A cluster keeps history for resuming only while that is smaller than the database.
  for (let n = 0; n < 100; n++) ballast.insert('Parent', { name: `${seed} ${n}` });
  await ballast.commit();

  const conditionChanges: Promise<void>[] = [];
  for (const [number, { steps, throughProxy, cut, flip }] of fc
    .sample(round, { seed, numRuns: 150 })
    .entries()) {
    if (cut) proxy.cutAfter(...cut);
    if (flip !== null && number % 4 === 0) {
      wanted = flip;
      conditionChanges.push(filtered.setConditions({ Wide: [['one_boolean', '==', wanted]] }));
    }
    const tx = (throughProxy ? client : direct).transaction();
    const rows = steady.rows('Wide').toSorted((a, b) => (a._uuid < b._uuid ? -1 : 1));
    if (rows.length < 3) tx.insert('Wide', {});
    else if (rows.length > 12) tx.delete('Wide', rows[0]!._uuid);
    else for (const [apply, pick] of steps) apply(tx, rows[pick % rows.length]!);
    await tx.commit().catch((error: unknown) => {
      if (!(error instanceof OutcomeUnknownError || error instanceof ConstraintError)) throw error;
    });
    await direct.barrier();

    if (number % 50 !== 49) continue;
    await Promise.all(conditionChanges);
    await client.barrier();
    const expected = await dump(remote);
    test.equal(fromRows(replica.rows('Wide')), expected, 'the replica equals the dump');
    test.equal(fromRows(told.values()), expected, 'so do the changes, added up');
    test.equal(fromRows(await direct.select('Wide', [])), expected, 'and a select');
    const lines = expected.split('\n');
    const matching = lines.filter((line) =>
      expected.includes(JSON.stringify([fields(line)[0], 'one_boolean', `${wanted}`, ''])),
    );
    test.equal(fromRows(filtered.rows('Wide')), matching.join('\n'), 'and a replica with conditions');

    const filed = [...index.keys()].flatMap((key) => index.get(key).map((row) => [key, row] as const));
    const dumpedKeys = lines
      .map(fields)
      .filter(([, column]) => column === 'set_string' || column === 'one_string')
      .map(([uuid, , key]) => `${uuid} ${key}`);
    test.same(
      filed.map(([key, row]) => `${row._uuid} ${key}`).sort(),
      [...new Set(dumpedKeys)].sort(),
      'and the index',
    );
    test.ok(filed.every(([, row]) => replica.get('Wide', row._uuid) === row));
  }
  test.equal(wrongPrevious, 0);
  test.ok(shownStates.size > 50);
  test.same(
    [...shownStates].filter((state) => !realStates.has(state)),
    [],
    'it showed only states that the server had',
  );
  test.ok(proxy.connections > 10, `through ${proxy.connections} connections`);
}

const server = await startServer(sandbox);

await t.test('a standalone server, which never resumes', (t) => exercise(t, server.remote, 1));

await t.test('a cluster member, which resumes', async (t) => {
  // ovsdb-server 3.1 cannot read its own log once a difference has more members than the set may hold.
  const unbounded = { type: { key: 'string', min: 1, max: 'unlimited' } };
  const Wide = { ...TABLES.Wide, columns: { ...TABLES.Wide.columns, some_strings: unbounded } };
  const cluster = await OvsdbCluster.start(sandbox, {
    schema: await schemaFile(sandbox, { ...TABLES, Wide }),
  });
  t.teardown(async () => {
    for (const member of cluster.members) await member.process?.stop('SIGKILL');
  });
  await exercise(t, (await cluster.leader()).remote, 2);
});

await t.test('whatever is written is stored exactly, and can be used in a guard', async (t) => {
  const client = await open(t, server.remote);
  const everyColumn = fc.record(Object.fromEntries(COLUMNS.map(([name, type]) => [name, valueOf(type)])));
  const tx = client.transaction();
  tx.delete('Wide', []);
  const written = fc.sample(everyColumn, { seed: 3, numRuns: 60 }).map((values) => {
    const uuid = tx.insert('Wide', values);
    tx.expect('Wide', uuid, values);
    return { ...values, _uuid: uuid };
  });
  await tx.commit();
  t.equal(await dump(server.remote), fromRows(written));

  const replica = await client.monitor({ Wide: true });
  t.doesNotThrow(() => {
    for (const row of written as Row[])
      assert.equal(replica.get('Wide', row._uuid)?.one_integer, row.one_integer);
  }, 'an integer is a bigint exactly when it has to be');
});
