import { readmeExample } from '@ovnkeeper/checkout';
import { northbound } from '@ovnkeeper/ovn';
import { connect } from '@ovnkeeper/ovsdb';
import type { TableRule } from '@ovnkeeper/revision-sync';
import {
  installedSchemas,
  output,
  OvsdbServer,
  Sandbox,
  waitFor,
  waitUntilIdle,
  wire,
} from '@ovnkeeper/testing';
import { untilAborted } from '@ovnkeeper/work-queue';
import t, { type Test } from 'tap';
import {
  defineController,
  did,
  EVERYTHING,
  modelController,
  ovsdbRingStore,
  Runtime,
  TerminalError,
  timedJob,
  type AnyController,
} from '../src/index.js';

const sandbox = Sandbox.for(t);
const server = await OvsdbServer.start(sandbox, { schema: installedSchemas.northbound });
const databases = { nb: { database: northbound, remotes: server.remote } };
const setNames = async () => (await server.rows('Address_Set')).map(({ name }) => name as string).sort();
const numbered = (count: number) => Array.from({ length: count }, (_, index) => `k${index}`);
const broken = () => Promise.reject(new Error('broken'));

t.beforeEach(() => server.transact({ op: 'delete', table: 'Address_Set', where: [] }));

function start(t: Test, controllers: AnyController<typeof databases>[], options: { dryRun?: boolean } = {}) {
  const logs: string[] = [];
  const log = (fields: object, message: string) => void logs.push(`${message} ${JSON.stringify(fields)}`);
  const logger = { debug: log, info: log, warn: log, error: log };
  const runtime = new Runtime({
    databases,
    logger,
    command: 'tester',
    ring: { heartbeatMs: 100 },
    ...options,
  });
  const abort = new AbortController();
  const running = runtime.add(...controllers).run(abort.signal);
  const stop = () => (abort.abort(), running);
  Sandbox.for(t).defer(stop);
  const metric = (name: string) => {
    const value = runtime.metrics().find((each) => each.name === `ovnkeeper_${name}`)?.value ?? [];
    return typeof value === 'number' ? value : value.reduce((sum, sample) => sum + sample.value, 0);
  };
  const problems = () =>
    Object.fromEntries(Object.entries(runtime.checks()).filter(([, problem]) => problem));
  return { runtime, logs, stop, metric, problems, idle: () => waitUntilIdle(runtime) };
}

function addressSets(wanted: ReadonlyMap<string, string[]>) {
  const rule: TableRule<{ name: string; external_ids: Record<string, string> }> = {
    key: (row) => row.name,
    unit: (row) => (row.external_ids.owner === 'test' ? `set:${row.name}` : undefined),
    columns: ['name', 'addresses'],
    keys: { external_ids: ['owner'] },
  };
  const load = async () => ({
    now: Date.now(),
    units: () => [...wanted.keys()].map((name) => `set:${name}` as const),
    project(unit: string) {
      const name = unit.slice('set:'.length);
      const values = { name, addresses: wanted.get(name), external_ids: { owner: 'test' } };
      return { rows: wanted.has(name) ? [{ table: 'Address_Set', key: name, values }] : [] };
    },
  });
  return modelController(
    { tables: { Address_Set: rule }, order: ['set'], load },
    { name: 'sets', database: 'nb' },
  );
}

await t.test("the README's controller runs, and stops cleanly", async (t) => {
  const example = await readmeExample(sandbox, 'runtime', { 'tcp:127.0.0.1:6641': server.remote });
  await server.insert('Address_Set', { name: 'web', addresses: wire.set('192.0.2.1', '192.0.2.2') });
  const child = sandbox.spawn(process.execPath, [example]);
  await waitFor('the count', async () => (await server.rows('Address_Set'))[0]?.external_ids.size === '2');
  t.has(await child.stop(), { status: 0 });
});

await t.test('servers share the keys through OVSDB, and give up a failing key that has moved', async (t) => {
  const keys = numbered(40);
  const seen = { first: [] as string[], second: [] as string[] };
  let isBroken = true;
  const controller = (name: keyof typeof seen) =>
    defineController(databases, {
      name: 'shared',
      keys: () => keys,
      async reconcile(batch) {
        if (isBroken) throw new Error('broken');
        seen[name].push(...batch);
      },
    });
  const first = start(t, [controller('first')]);
  await waitFor('every key to fail', () => first.metric('queue_failing') === 40);
  const second = start(t, [controller('second')]);
  await waitFor('the ring', () => [first, second].every((each) => each.metric('ring_nodes') === 2));
  const { ring } = await first.runtime.context();
  const own = keys.filter((key) => ring.owns(key));
  await waitFor('the others to be dropped', () => first.metric('queue_failing') === own.length);
  isBroken = false;
  await Promise.all([first.idle(), second.idle()]);
  t.same(
    [new Set(seen.first), new Set(seen.second)],
    [new Set(own), new Set(keys.filter((key) => !own.includes(key)))],
  );

  await second.stop();
  await waitFor('the first to inherit', () => new Set(seen.first).size === 40);
  await first.stop();
  t.same((await server.rows('NB_Global'))[0]?.external_ids, {}, 'nothing is left behind');
});

await t.test("the ring's store forgets a node whose heartbeats have stopped", async (t) => {
  await using client = await connect(northbound, { remotes: server.remote });
  const [store, other] = [ovsdbRingStore(client), ovsdbRingStore(client)];
  const node = (id: string, group = 'g') => ({ id, group, hostname: 'host' });
  for (const each of [node('dead'), node('live'), node('foreign', 'g/h')]) await other.heartbeat(each);
  t.same((await store.liveNodes('g', 60_000)).sort(), ['dead', 'live']);
  await other.heartbeat(node('live'));
  t.same(await store.liveNodes('g', 0), ['live']);
  await store.heartbeat(node('live'));
  t.same([await other.liveNodes('g', 60_000), await other.liveNodes('g/h', 60_000)], [['live'], ['foreign']]);
});

await t.test('one server leads, and another when it has stopped', async (t) => {
  const leading: string[] = [];
  const leader = (name: string): AnyController<typeof databases> => ({
    name: 'leader',
    runsOn: 'leader',
    run: ({ signal }) => (leading.push(name), untilAborted(signal)),
  });
  const first = start(t, [leader('first')]);
  await first.idle();
  await start(t, [leader('second')]).idle();
  t.same(leading, ['first']);
  await first.stop();
  t.same(await waitFor('the other', () => leading.length > 1 && leading), ['first', 'second']);
});

await t.test('a former leader reports no backlog', async (t) => {
  const { runtime, metric, stop } = start(t, [
    { name: 'leader', runsOn: 'leader', keys: () => numbered(1), reconcile: broken },
  ]);
  await waitFor('the key to fail', () => metric('queue_failing') === 1);
  runtime.enqueue('leader', 'k0');
  await stop();
  t.same(['queue_failing', 'queue_depth', 'queue_oldest_seconds'].map(metric), [0, 0, 0]);
});

await t.test('a model is kept: at start, on damage, when told, and never by a mass deletion', async (t) => {
  const wanted = new Map(numbered(20).map((name) => [name, ['192.0.2.1']]));
  const { runtime, idle, problems } = start(t, [addressSets(wanted)]);
  await idle();
  t.same(await setNames(), [...wanted.keys()].sort());
  t.match(await output('ovsdb-tool', ['show-log', server.file]), /"tester \(sets\) by \S+@\S+"/);

  await server.transact({ op: 'update', table: 'Address_Set', where: [], row: { addresses: '192.0.2.9' } });
  await idle();
  t.same(
    new Set((await server.rows('Address_Set')).map(({ addresses }) => String(addresses))),
    new Set(['192.0.2.1']),
  );

  wanted.delete('k0');
  wanted.set('new', []);
  runtime.enqueue('sets', 'set:new');
  await idle();
  t.equal((await setNames()).length, 21);
  runtime.sweep('sets');
  await idle();
  t.same(await setNames(), [...wanted.keys()].sort());

  const kept = new Map(wanted);
  wanted.clear();
  runtime.sweep('sets');
  t.match(await waitFor('the brake', () => problems().sets), /refusing/);
  t.equal((await setNames()).length, 20);
  for (const [name, addresses] of kept) wanted.set(name, addresses);
  await idle();
  t.same(problems(), {});
});

await t.test('a dry run says what it would do, readably, and counts nothing', async (t) => {
  const counted: boolean[] = [];
  const writer = defineController(databases, {
    name: 'writer',
    keys: () => ['a'],
    async reconcile(_keys, turn) {
      const transaction = turn.nb.client.transaction();
      transaction.insert('Address_Set', {
        name: 'a',
        addresses: ['192.0.2.1', '192.0.2.2'],
        external_ids: { k: 'v' },
      });
      await transaction.commit();
      counted.push(did(turn, {}, 'create a set'));
    },
  });
  const { idle, logs } = start(t, [writer, addressSets(new Map([['b', []]]))], { dryRun: true });
  await idle();
  t.same([await setNames(), counted], [[], [false]]);
  for (const text of [
    'insert Address_Set: name=a, addresses=[192.0.2.1 192.0.2.2], external_ids={k=v}',
    'would create a set',
    'would repair',
  ])
    t.match(logs.join('\n'), text);
});

await t.test('a dry run is refused by the brake, as the real run would be', async (t) => {
  for (const name of numbered(20))
    await server.insert('Address_Set', { name, external_ids: wire.map({ owner: 'test' }) });
  const { runtime, problems, logs } = start(t, [addressSets(new Map())], { dryRun: true });
  for (const name of numbered(20)) runtime.enqueue('sets', `set:${name}`);
  await waitFor('the batch', () => logs.some((line) => /^(cannot reconcile|would repair)/.test(line)));
  t.match(
    [logs.find((line) => /^(cannot reconcile|would repair)/.test(line)), problems().sets],
    [/^cannot/, /refusing/],
  );
});

await t.test('whatever fails every time is not ready, until it works', async (t) => {
  let isBroken = true;
  const attempt = async () => (isBroken ? broken() : undefined);
  const { problems, metric } = start(t, [
    timedJob({ name: 'job', everyMs: 60_000 }, attempt),
    { name: 'sweep', keys: () => attempt().then(() => []), reconcile: async () => {} },
    { name: 'batches', keys: () => numbered(9), reconcile: attempt },
    { name: 'whole', keys: () => [EVERYTHING], reconcile: attempt },
  ]);
  await waitFor(
    'all four',
    () => Object.keys(problems()).length === 4 && metric('controller_ready') === 0 && problems().whole,
  );
  t.match(problems(), {
    job: /times in a row: broken/,
    sweep: /the sweep failed/,
    batches: /every reconcile fails: broken/,
  });
  isBroken = false;
  await waitFor('them to recover', () => metric('controller_ready') === 4);
  t.same(problems(), {});
});

await t.test('bad keys among good ones leave a server ready, and a hopeless one is given up', async (t) => {
  const tries = new Map<string, number>();
  const reconcile = async (keys: readonly string[]) => {
    for (const key of keys) tries.set(key, (tries.get(key) ?? 0) + 1);
    if (keys.includes('hopeless')) throw new TerminalError('never');
    if (keys.some((key) => ['k1', 'k2', 'alone'].includes(key))) await broken();
  };
  const { runtime, problems, metric } = start(t, [
    { name: 'some', keys: () => numbered(30), reconcile },
    { name: 'one', reconcile, batchSize: 1 },
  ]);
  for (const key of ['hopeless', 'alone']) runtime.enqueue('one', key);
  await waitFor('many retries', () => ['k1', 'k2', 'alone'].every((key) => (tries.get(key) ?? 0) > 6));
  t.same([problems(), metric('queue_failing')], [{}, 3]);
  t.same([tries.get('hopeless'), metric('reconcile_terminal_errors_total')], [1, 1]);
});

await t.test('a reconcile that hangs is not ready, and holds up no other key', async (t) => {
  const release = new AbortController();
  const seen: string[] = [];
  const { runtime, problems, metric, idle } = start(t, [
    {
      name: 'slow',
      batchSize: 1,
      timeoutMs: 50,
      keys: () => ['hung'],
      reconcile: async ([key = '']) => (seen.push(key) === 1 ? untilAborted(release.signal) : undefined),
    },
  ]);
  t.match(await waitFor('it to show', () => problems().slow), /has not ended/);
  runtime.enqueue('slow', 'other');
  await waitFor('the other key', () => seen.length > 1);
  t.same([seen, metric('reconcile_timeouts_total'), metric('controller_ready')], [['hung', 'other'], 1, 0]);
  release.abort();
  await idle();
  t.same([seen, problems(), metric('reconcile_duration_seconds_count')], [['hung', 'other', 'hung'], {}, 3]);
});

await t.test('a job that hangs is not ready, and one that waits for its next round is', async (t) => {
  const release = new AbortController();
  const { problems, metric } = start(t, [
    timedJob({ name: 'resting', everyMs: 60_000, timeoutMs: 50 }, async () => {}),
    timedJob({ name: 'hung', everyMs: 60_000, timeoutMs: 100 }, () => untilAborted(release.signal)),
  ]);
  t.match(await waitFor('it to show', () => problems().hung, 5000), /has not ended/);
  t.same([Object.keys(problems()), metric('controller_ready')], [['hung'], 1]);
  release.abort();
  await waitFor('it to recover', () => metric('controller_ready') === 2);
});

await t.test('a bad definition throws at once, and one that reads too much does not compile', async (t) => {
  const runtime = new Runtime({ databases, logger: console });
  const mistakes = {
    'needs a name': { name: '' },
    'runsOn must be one of': { runsOn: 'leeder' },
    'can never be had': { runsOn: 'leader', lock: 'acme-lb' },
    'reconcile must be a function': { reconcile: true },
    'timeoutMs must be at least 1': { timeoutMs: 0 },
    'no database named sb': { columns: { sb: {} } },
    'has no table Acl': { columns: { nb: { Acl: [] } } },
    'ACL has no column mach': { columns: { nb: { ACL: ['mach'] } } },
  };
  for (const [message, mistake] of Object.entries(mistakes))
    t.throws(() => runtime.add({ name: 'bad', ...mistake } as never), new RegExp(message));
  t.throws(() => runtime.enqueue('none', 'key'), /no controller named none/);
  t.throws(() => new Runtime({ databases: { ring: databases.nb }, logger: console }), /cannot be named ring/);
  runtime.add({
    name: 'typed',
    columns: { nb: { ACL: ['match'] } },
    keys({ nb }) {
      // @ts-expect-error The column is not declared.
      nb.rows('ACL').map(({ action }) => action);
      return nb.rows('ACL').map(({ match }) => match);
    },
  });
});

await t.test('the first sweep takes every key, and timed ones take turns', async (t) => {
  const batches: string[] = [];
  const reconcile = async (keys: readonly string[]) => void batches.push(keys.join());
  start(t, [
    {
      name: 'sliced',
      runsOn: 'every-server',
      sweepIntervalMs: 200,
      sweepSize: 2,
      keys: () => numbered(5),
      reconcile,
    },
  ]);
  await waitFor('five sweeps', () => batches.length >= 5);
  t.same(batches.slice(0, 5), ['k0,k1,k2,k3,k4', 'k0,k1', 'k2,k3', 'k4', 'k0,k1']);
});

await t.test('however many keys there are, ten timed sweeps reach them all', async (t) => {
  const batches: string[][] = [];
  const reconcile = async (keys: readonly string[]) => void batches.push([...keys]);
  const keys = () => numbered(50);
  start(t, [{ name: 'many', runsOn: 'every-server', sweepIntervalMs: 50, sweepSize: 2, keys, reconcile }]);
  await waitFor('eleven sweeps', () => batches.length >= 11);
  t.same(batches.slice(1, 11).flat(), keys());
});
