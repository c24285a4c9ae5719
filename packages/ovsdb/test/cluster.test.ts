import { setTimeout as delay } from 'node:timers/promises';
import {
  CertificateAuthority,
  CuttingProxy,
  freePort,
  OvsdbCluster,
  ovsdbTlsArgs,
  Sandbox,
  startRelay,
  waitFor,
} from '@ovnkeeper/testbed';
import t from 'tap';
import {
  ConflictError,
  ConnectionError,
  ConstraintError,
  OutcomeUnknownError,
  type Client,
} from '../src/index.js';
import { convert, names, open, record, recordingLogger, schemaFile, TABLES } from './support.js';

const sandbox = Sandbox.for(t);
const schema = await schemaFile(sandbox);
const cluster = await OvsdbCluster.start(sandbox, { schema });

/** Retries as a careful user would: the chosen UUID makes a second attempt harmless. */
async function insert(client: Client, name: string) {
  const uuid = crypto.randomUUID();
  for (;;) {
    const tx = client.transaction();
    tx.insert('Parent', { name }, { uuid });
    try {
      await tx.commit();
      return uuid;
    } catch (error) {
      if (error instanceof ConstraintError && error.constraint === 'duplicate-uuid') return uuid;
      if (!(error instanceof OutcomeUnknownError)) throw error;
    }
  }
}

await t.test('finds the leader, and keeps its rows through a handover', async (t) => {
  const failures: string[] = [];
  const client = await open(t, cluster.remotes, {
    maxBackoffMs: 500,
    onConnectionError: (error) => failures.push((error as ConnectionError).reason),
  });
  const replica = await client.monitor({ Parent: true });
  const uuid = await insert(client, 'kept');
  const row = replica.get('Parent', uuid);
  t.equal(client.remote, (await cluster.leader()).remote);
  const events = record(replica);

  failures.length = 0;
  await cluster.transferLeadership();
  await waitFor(
    'the new leader',
    async () => client.connected && client.remote === (await cluster.leader()).remote,
  );
  t.match(failures[0], /not-leader|unavailable/);
  t.same([...new Set(events)], ['ready false', 'ready true']);
  t.equal(replica.get('Parent', uuid), row);
});

await t.test('resumes with only what it missed, and downloads all when it missed too much', async (t) => {
  const proxy = await CuttingProxy.start(sandbox, (await cluster.leader()).remote);
  const writer = await open(t, cluster.remotes);
  const client = await open(t, proxy.remote, { leaderOnly: false });
  const replica = await client.monitor({ Parent: true });
  const bulk = writer.transaction();
  bulk.insert('Parent', { name: 'bulk', tags: { filler: 'x'.repeat(100_000) } });
  // The server keeps history only while it is smaller than the database.
  for (let n = 0; n < 50; n++) bulk.insert('Wide', {});
  await bulk.commit();
  const doomed = await insert(writer, 'doomed');
  await replica.waitFor('Parent', (row) => row._uuid === doomed);
  const events = record(replica);

  async function bytesToCatchUpWith(change: () => Promise<unknown>) {
    proxy.refusing = true;
    proxy.cut();
    await change();
    await waitFor('the loss to show', () => !replica.ready);
    proxy.target = (await cluster.followers())[0]!.remote;
    const before = proxy.bytes.toClient;
    proxy.refusing = false;
    await replica.waitFor('Parent', () => names(replica).join() === expected.join());
    return proxy.bytes.toClient - before;
  }

  let expected = ['bulk', 'kept', 'missed'];
  const few = await bytesToCatchUpWith(async () => {
    const tx = writer.transaction();
    tx.delete('Parent', doomed);
    tx.insert('Parent', { name: 'missed' });
    await tx.commit();
  });
  t.ok(few < 100_000, 'the large row was not sent again');
  t.same(
    events.filter((event) => !event.startsWith('ready')),
    ['delete doomed', 'insert missed'],
  );

  expected = ['bulk', 'kept'];
  const all = await bytesToCatchUpWith(async () => {
    for (let n = 0; n < 110; n++) {
      const tx = writer.transaction();
      if (n < 109) tx.increment('Parent', [['name', '==', 'missed']], 'count');
      else tx.delete('Parent', [['name', '==', 'missed']]);
      await tx.commit().catch((error: unknown) => t.type(error, OutcomeUnknownError));
    }
    await waitFor('every member', async () => {
      const rows = await Promise.all(
        cluster.members.map((member) => member.rows('Parent', { name: 'missed' })),
      );
      return rows.flat().length === 0;
    });
  });
  t.ok(all > 100_000);
  t.same(events.filter((event) => !event.startsWith('ready')).slice(2), ['delete missed']);
});

await t.test('takes a full download if the link drops while conditions are changing', async (t) => {
  const proxy = await CuttingProxy.start(sandbox, (await cluster.leader()).remote);
  const client = await open(t, proxy.remote, { leaderOnly: false });
  const replica = await client.monitor({ Parent: { columns: ['name'], anyOf: [['name', '==', 'kept']] } });
  for (const direction of ['toClient', 'toServer'] as const) {
    proxy.cutAfter(0, direction);
    await replica.setConditions({ Parent: [['name', '==', 'bulk']] });
    t.same(names(replica), ['bulk']);

    // The update gets through and the reply does not, and by then the first conditions are wanted again.
    proxy.tap = (way, chunk) => {
      if (way !== 'toClient' || !chunk.includes('update3')) return;
      proxy.tap = undefined;
      proxy.cutAfter(chunk.indexOf('}}]') + 4);
    };
    await Promise.all([
      replica.setConditions({ Parent: 'all' }),
      replica.setConditions({ Parent: [['name', '==', 'kept']] }),
    ]);
    t.same(names(replica), ['kept']);
  }
  t.ok(proxy.connections >= 5);
});

await t.test('a commit through a follower or a relay resolves with the replica showing it', async (t) => {
  const relay = await startRelay(sandbox, 'Test', cluster.remotes);
  t.teardown(() => relay.process?.stop());
  for (const { remote } of [relay, (await cluster.followers())[0]!]) {
    const client = await open(t, remote, { leaderOnly: false });
    const replica = await client.monitor({ Parent: ['name'] });
    let unseen = 0;
    for (let n = 0; n < 20; n++) {
      if (!replica.get('Parent', await insert(client, `${remote} ${n}`))) unseen++;
    }
    t.equal(unseen, 0);
    await t.rejects(
      client.whileLocked('a', async () => {}),
      /connect with leaderOnly/,
    );
  }
  const failures: string[] = [];
  const stop = new AbortController();
  const onConnectionError = (error: Error) => {
    failures.push(error.message);
    stop.abort(new Error('enough'));
  };
  await t.rejects(open(t, relay.remote, { signal: stop.signal, onConnectionError }), /enough/);
  t.match(failures, [/is a relay, and the leader is needed/]);
});

await t.test('gives up a lock when the leader changes, and holders never overlap', async (t) => {
  const stop = new AbortController();
  const clients = [await open(t, cluster.remotes), await open(t, cluster.remotes)];
  const losses: unknown[] = [];
  let turns = 0;
  const contenders = clients.map(async (client) => {
    const hold = async (lost: AbortSignal) => {
      turns++;
      await new Promise((resolve) => lost.addEventListener('abort', resolve));
      losses.push(lost.reason);
    };
    while (!stop.signal.aborted) await client.whileLocked('duty', hold, stop.signal).catch(() => {});
  });
  const holders = () => clients.filter((client) => client.holdsLock('duty'));
  await waitFor('a holder', () => holders().length === 1);
  const before = turns;

  await cluster.transferLeadership();
  await waitFor('a holder on the new leader', async () => {
    const { remote } = await cluster.leader();
    return (
      turns > before &&
      clients.every((client) => client.connected && client.remote === remote) &&
      holders()[0]
    );
  });
  t.equal(holders().length, 1);
  t.type(losses[0], ConnectionError);
  stop.abort();
  await Promise.all(contenders);
});

await t.test('no write is lost or applied twice while leaders are killed and moved', async (t) => {
  const tls = await (await CertificateAuthority.create(sandbox)).issue('both ends');
  const port = await freePort();
  const relay = await startRelay(sandbox, 'Test', cluster.remotes, ovsdbTlsArgs(tls, port));
  t.teardown(() => relay.process?.stop());
  const writers = [
    await open(t, cluster.remotes),
    await open(t, cluster.remotes, { leaderOnly: false }),
    await open(t, `ssl:127.0.0.1:${port}`, { leaderOnly: false, tls }),
  ];
  const replicas = await Promise.all(writers.map((client) => client.monitor({ Parent: true })));
  const counter = await insert(writers[0]!, 'counter');
  const acknowledged: string[] = [];
  let writing = true;

  // Each write adds its own key and increments the counter, so every real state has as many of both.
  const torn: unknown[] = [];
  for (const replica of replicas) {
    replica.onChange('Parent', ({ row }) => {
      if (row._uuid === counter && row.count !== Object.keys(row.tags as object).length) torn.push(row);
    });
  }
  async function write(client: Client, key: string) {
    for (;;) {
      const tx = client.transaction();
      tx.expect('Parent', counter, [['tags', 'excludes', { [key]: '' }]]);
      tx.setKeys('Parent', counter, 'tags', { [key]: '' });
      tx.increment('Parent', counter, 'count');
      try {
        return await tx.commit();
      } catch (error) {
        if (error instanceof ConflictError) return;
        if (!(error instanceof OutcomeUnknownError)) throw error;
      }
    }
  }
  for (const replica of replicas) await replica.waitFor('Parent', (row) => row._uuid === counter);
  const loops = writers.map(async (client, index) => {
    for (let n = 0; n < 20_000; n++) {
      if (!writing) break;
      await write(client, `${index}-${n}`);
      acknowledged.push(`${index}-${n}`);
      // Paced, so that the map stays small however long an election takes.
      await delay(5);
    }
  });
  const progress = async () => {
    const goal = acknowledged.length + 20;
    await waitFor('more writes', () => acknowledged.length > goal);
  };

  for (let round = 0; round < 2; round++) {
    await progress();
    await cluster.transferLeadership();
    await progress();
    const killed = await cluster.killLeader();
    await progress();
    killed.resume();
    await killed.whenConnected();
  }
  writing = false;
  await Promise.all(loops);

  const everyKey = Object.fromEntries(acknowledged.map((key) => [key, '']));
  for (const replica of replicas) {
    const row = await replica.waitFor('Parent', (row) => Number(row.count) >= acknowledged.length);
    t.same([row.count, row.tags], [acknowledged.length, everyKey]);
  }
  t.same(torn, []);
  t.same((await (await cluster.leader()).rows('Parent', { name: 'counter' }))[0]?.tags, everyKey);
});

await t.test('leaves a member that has lost its majority', async (t) => {
  const leader = await cluster.leader();
  const errors: string[] = [];
  const client = await open(t, leader.remote, {
    leaderOnly: false,
    onConnectionError: ({ message }) => errors.push(message),
  });
  const replica = await client.monitor({ Parent: ['name'] });
  const others = cluster.members.filter((member) => member !== leader);
  for (const member of others) await member.process?.stop('SIGKILL');
  await waitFor('the replica to stop calling itself ready', () => !replica.ready);
  t.match(errors[0], /not in touch with a majority/);
  for (const member of others) member.resume();
  await replica.whenReady();
  for (const member of others) await member.whenConnected();
});

await t.test('follows an online conversion of the cluster', async (t) => {
  const client = await open(t, cluster.remotes, { leaderOnly: false });
  const replica = await client.monitor({ Parent: true });
  const Parent = { ...TABLES.Parent, columns: { ...TABLES.Parent.columns, added: { type: 'boolean' } } };
  await convert((await cluster.leader()).remote, await schemaFile(sandbox, { ...TABLES, Parent }, '2.0.0'));
  await replica.waitFor('Parent', (row) => row.added === false);
  t.equal(client.schema.version, '2.0.0');
  t.ok(replica.rows('Parent').every((row) => row.added === false));
});

await t.test('recovers from a rebuilt cluster, whose log starts again, and says so', async (t) => {
  const logger = recordingLogger();
  const client = await open(t, cluster.remotes, { logger });
  const replica = await client.monitor({ Parent: ['name'] });
  const held = replica.count('Parent');
  const events = record(replica);
  await cluster.rebuild({ schema });
  await insert(client, 'fresh');
  await client.barrier();
  t.same(names(replica), ['fresh']);
  t.equal(events.filter((event) => event.startsWith('delete')).length, held);
  t.ok(
    logger.lines.some(
      ({ level, message }) => level === 'warn' && message === 'The OVSDB cluster was rebuilt',
    ),
  );
});

await t.test('refuses another cluster than the one that cid: names', async (t) => {
  const remotes = `${cluster.remotes},cid:11111111-2222-3333-4444-555555555555`;
  await t.rejects(open(t, remotes), { reason: 'wrong-database', message: /not 11111111-/ });
});
