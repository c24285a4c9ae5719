import { setTimeout as delay } from 'node:timers/promises';
import { Sandbox, waitFor } from '@ovnkeeper/testbed';
import t from 'tap';
import type { ConnectionError } from '../src/index.js';
import { fakeServer, memberStatus, parents, uuid, type Peer, type Request } from './fake-server.js';
import { names, open, record } from './support.js';

const sandbox = Sandbox.for(t);
const ZERO = '00000000-0000-0000-0000-000000000000';
const update = (peer: Peer, tables: object, id = ZERO) => ({
  id: null,
  method: 'update3',
  params: [peer.monitorId(), id, tables],
});
const downloads = (...rows: number[]) => ({
  monitor_cond_since: (request: Request, peer: Peer) =>
    peer.reply(request, [false, ZERO, parents('initial', ...rows)]),
});

await t.test('falls back to monitor_cond', async (t) => {
  const server = await fakeServer(sandbox, {
    monitor_cond: (request, peer) => peer.reply(request, parents('initial', 1)),
  });
  const replica = await (await open(t, server.remote)).monitor({ Parent: true });
  const peer = server.peers[0]!;
  const tables = { Parent: { [uuid(1)]: { modify: { name: 'renamed' } } } };
  peer.send({ id: null, method: 'update2', params: [peer.monitorId(), tables] });
  await replica.waitFor('Parent', (row) => row.name === 'renamed');
  t.same(names(replica), ['renamed']);
});

await t.test('falls back to monitor, but never drops conditions to do so', async (t) => {
  const server = await fakeServer(sandbox, {
    monitor: (request, peer) => peer.reply(request, parents('new', 1, 2)),
  });
  const client = await open(t, server.remote);
  const replica = await client.monitor({ Parent: true });
  const events = record(replica);
  const peer = server.peers[0]!;
  const rows = {
    [uuid(1)]: { old: { name: 'p1' } },
    [uuid(2)]: { old: { name: 'p2' }, new: { name: 'two' } },
  };
  peer.send({ id: null, method: 'update', params: [peer.monitorId(), { Parent: rows }] });
  await waitFor('the update', () => events.length);
  t.same(events, ['delete p1', 'update two']);
  await t.rejects(client.monitor({ Parent: { anyOf: [] } }), {
    name: 'RefusedError',
    code: 'unknown method',
  });
});

await t.test(
  'takes an update that follows a download in the same read, in any order of members',
  async (t) => {
    const server = await fakeServer(sandbox, {
      monitor_cond_since: ({ id }, peer) =>
        peer.send(
          { result: [false, ZERO, parents('initial', 1)], error: null, id },
          { params: [peer.monitorId(), ZERO, parents('insert', 2)], id: null, method: 'update3' },
        ),
    });
    const replica = await (await open(t, server.remote)).monitor({ Parent: true });
    await replica.waitFor('Parent', (row) => row.name === 'p2');
    t.same(names(replica), ['p1', 'p2']);
  },
);

await t.test('an update for one monitor may land while another is being set up', async (t) => {
  let first: unknown;
  const server = await fakeServer(sandbox, {
    monitor_cond_since: (request, peer) => {
      if (first !== undefined)
        peer.send({ id: null, method: 'update3', params: [first, ZERO, parents('insert', 2)] });
      peer.reply(request, [false, ZERO, parents('initial', first === undefined ? 1 : 3)]);
      first = request.params[1];
    },
  });
  const client = await open(t, server.remote);
  const replicas = await Promise.all([client.monitor({ Parent: true }), client.monitor({ Parent: true })]);
  t.same(
    replicas.map((replica) => names(replica)),
    [['p1', 'p2'], ['p3']],
  );
});

await t.test(
  'a monitor that was given up is cancelled when its late reply comes, and feeds nothing',
  async (t) => {
    const held: Request[] = [];
    const server = await fakeServer(sandbox, { monitor_cond_since: (request) => held.push(request) });
    const client = await open(t, server.remote);
    await t.rejects(client.monitor({ Parent: true }, { timeoutMs: 10 }), { name: 'TimeoutError' });
    const second = client.monitor({ Parent: true });
    const peer = server.peers[0]!;
    peer.reply(await waitFor('the first request', () => held[0]), [false, ZERO, parents('initial', 1)]);
    const request = await waitFor('the second request', () => held[1]);
    peer.send({ id: null, method: 'update3', params: [held[0]?.params[1], ZERO, parents('insert', 2)] });
    peer.reply(request, [false, ZERO, parents('initial', 3)]);
    t.same(names(await second), ['p3']);
    t.same(peer.requests.find(({ method }) => method === 'monitor_cancel')?.params, [held[0]?.params[1]]);
  },
);

await t.test('shows nothing of an update until its last byte has come', async (t) => {
  const server = await fakeServer(sandbox, downloads(1));
  const replica = await (await open(t, server.remote)).monitor({ Parent: true });
  const events = record(replica);
  const peer = server.peers[0]!;
  peer.socket.end(JSON.stringify(update(peer, parents('insert', 2, 3))).slice(0, -1));
  await waitFor('a new connection', () => events.length === 2);
  t.same(events, ['ready false', 'ready true']);
});

await t.test('monitor_canceled makes it not ready, and it monitors again', async (t) => {
  const server = await fakeServer(sandbox, downloads(1));
  const events = record(await (await open(t, server.remote)).monitor({ Parent: true }));
  server.peers[0]?.send({ id: null, method: 'monitor_canceled', params: [server.peers[0].monitorId()] });
  await waitFor('a new monitor', () => events.length === 2);
  t.same(events, ['ready false', 'ready true']);
  t.ok(server.peers[1]?.requests.some(({ method }) => method === 'get_schema'));
});

await t.test('bad data closes the connection with its cause, and the replica starts afresh', async (t) => {
  const modify = (row: object) => ({ Parent: { [uuid(1)]: { modify: row } } });
  const cases: [(peer: Peer) => object | string, RegExp][] = [
    [() => 'HTTP/1.1 400 Bad Request', /expected a JSON-RPC message but got "HTTP/],
    [() => '{"id":null,"params":' + '['.repeat(100), /nested more than 32 deep/],
    [() => '{"id":null,"params":["' + 'x'.repeat(200_000), /larger than the limit of 100000 bytes/],
    [() => '{"id":,}', /JSON/],
    [() => ({ id: 999, result: [] }), /answers no request/],
    [() => ({ id: 999, result: parents('initial', 1) }), /rows came that were not asked for/],
    [() => ({ method: 'update3' }), /not a JSON-RPC message/],
    [(peer) => update(peer, modify({ count: 'seven' })), /Parent.count: "seven" is not a valid integer/],
    [(peer) => update(peer, modify({ tags: ['set', []] })), /Parent.tags: .* is not a map/],
    [(peer) => update(peer, { Parent: { [uuid(7)]: { modify: {} } } }), /never sent/],
    [(peer) => update(peer, { Parent: { 'not-a-uuid': { insert: {} } } }), /not an update of tables/],
    [(peer) => update(peer, { Child: { [uuid(7)]: { insert: {} } } }), /Child was not asked for/],
  ];
  const server = await fakeServer(sandbox, {
    monitor_cond_since: (request, peer) => peer.reply(request, [false, uuid(50), parents('initial', 1)]),
  });
  const errors: Error[] = [];
  const client = await open(t, server.remote, {
    maxValueBytes: 100_000,
    onConnectionError: (error) => errors.push(error),
  });
  const replica = await client.monitor({ Parent: true });
  const row = replica.get('Parent', uuid(1));

  for (const [make, message] of cases) {
    const peer = server.peers.at(-1)!;
    const bad = make(peer);
    peer.socket.write(typeof bad === 'string' ? bad : JSON.stringify(bad));
    t.match(await waitFor('an error', () => errors.shift()), { reason: 'protocol', message });
    await replica.whenReady();
    t.equal(replica.get('Parent', uuid(1)), row);
  }
  const since = server.peers.at(-1)?.requests.find(({ method }) => method === 'monitor_cond_since')
    ?.params[3];
  t.equal(since, ZERO, 'it does not resume from rows that the server disagrees with');
});

await t.test('a download longer than the probe interval is not taken for silence', async (t) => {
  const server = await fakeServer(sandbox, {
    // The server answers no echo meanwhile, and this process is busy for longer than both intervals.
    echo: () => {},
    monitor_cond_since: ({ id }, { socket }) => {
      const text = JSON.stringify({ id, error: null, result: [false, ZERO, parents('initial', 1, 2, 3)] });
      const pieces = [text.slice(0, 100), text.slice(100, 200), text.slice(200)];
      const next = () => {
        socket.write(pieces.shift() ?? '');
        if (pieces.length === 0) return;
        Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 2100);
        setTimeout(next, 1);
      };
      next();
    },
  });
  const replica = await (
    await open(t, server.remote, { probeIntervalMs: 1000, retry: true })
  ).monitor({ Parent: true });
  t.equal(replica.count('Parent'), 3);
  t.equal(server.peers.filter((peer) => peer.monitorId() !== undefined).length, 1);
});

await t.test("answers the server's echo with the same id and params", async (t) => {
  const server = await fakeServer(sandbox, {});
  await open(t, server.remote);
  server.peers[0]?.send({ id: 'echo', method: 'echo', params: [0, ''] });
  const reply = await waitFor('the answer', () => server.peers[0]?.requests.find(({ id }) => id === 'echo'));
  t.same(reply, { id: 'echo', result: [0, ''], error: null });
});

await t.test(
  'refuses a member that is behind, and leaves a leader that steps down with no pause',
  async (t) => {
    const member = (status: object) =>
      fakeServer(sandbox, { status: (request, peer) => peer.reply(request, memberStatus(status)) });
    const [first, behind, current] = [
      await member({}),
      await member({ index: 7 }),
      await member({ index: 8 }),
    ];
    const errors: ConnectionError[] = [];
    const client = await open(t, [first, behind, current].map(({ remote }) => remote).join(), {
      onConnectionError: (error) => errors.push(error as ConnectionError),
    });
    // Any jittered pause would now outlast the test.
    t.capture(Math, 'random', () => 1e7);
    const peer = first.peers[0]!;
    for (const status of [{ index: 8 }, { index: 8, leader: false }]) {
      peer.send({ id: null, method: 'update', params: [peer.monitorId('_Server'), memberStatus(status)] });
    }
    await waitFor('the current member', () => client.remote === current.remote);
    t.match(errors, [{ reason: 'not-leader' }, { reason: 'unavailable', message: /index 7, behind 8/ }]);
  },
);

await t.test('a lock that was asked for is not held until the server grants it', async (t) => {
  const asked: Request[] = [];
  const server = await fakeServer(sandbox, { ...downloads(), lock: (request) => asked.push(request) });
  const client = await open(t, server.remote);
  const replica = await client.monitor({ Parent: true });
  const peer = server.peers[0]!;
  const heard = async (n: number) => {
    peer.send(update(peer, parents('insert', n)));
    await replica.waitFor('Parent', (row) => row._uuid === uuid(n));
  };
  const notice = (method: string) => peer.send({ id: null, method, params: ['duty'] });
  const held = client.whileLocked('duty', (lost) =>
    delay(600_000, undefined, { signal: lost }).catch(() => lost.reason),
  );

  const request = await waitFor('the request', () => asked[0]);
  notice('locked');
  await heard(1);
  t.notOk(client.holdsLock('duty'), 'a notice before the reply is about an earlier request');
  peer.reply(request, { locked: false });
  await heard(2);
  t.notOk(client.holdsLock('duty'));
  notice('locked');
  await heard(3);
  t.ok(client.holdsLock('duty'));
  notice('stolen');
  notice('locked');
  await heard(4);
  t.notOk(client.holdsLock('duty'), 'getting it back does not undo the loss');
  t.match(await held, { message: /duty was stolen/ });
});

await t.test('an answer that leaves the outcome open is not reported as a failure', async (t) => {
  const answers = [
    { error: 'canceled' },
    { result: [{}, { error: 'cluster error' }] },
    { result: [{}, { error: 'I/O error' }] },
    { result: 'nonsense' },
  ];
  const server = await fakeServer(sandbox, {
    transact: ({ id }, peer) => peer.send({ id, ...answers.shift() }),
  });
  const client = await open(t, server.remote);
  while (answers.length > 0) {
    const tx = client.transaction();
    tx.insert('Parent', {});
    await t.rejects(tx.commit(), { name: 'OutcomeUnknownError' });
  }
});

await t.test('a read whose reply is past the size limit fails, and is not asked again', async (t) => {
  const server = await fakeServer(sandbox, {
    transact: (request, peer) => peer.reply(request, [{ rows: ['x'.repeat(200_000)] }]),
  });
  const client = await open(t, server.remote, { maxValueBytes: 100_000 });
  await t.rejects(client.select('Parent', []), { name: 'ConnectionError', reason: 'protocol' });
});

await t.test('a first connection waits out an election, but not for ever', async (t) => {
  let refusals = 3;
  const server = await fakeServer(sandbox, {
    status: (request, peer) => peer.reply(request, memberStatus({ leader: refusals-- <= 0 })),
  });
  t.ok((await open(t, server.remote)).connected);
  t.equal(server.peers.length, 4);
  refusals = Infinity;
  await t.rejects(open(t, server.remote, { connectTimeoutMs: 300 }), /not the leader|no answer within/);
});

await t.test('a server that accepts but is slow to answer is given longer each time', async (t) => {
  const errors: string[] = [];
  const server = await fakeServer(sandbox, {
    status: (request, peer) => {
      if (errors.some((message) => message.endsWith(' 400 ms'))) peer.reply(request, memberStatus({}));
    },
  });
  const onConnectionError = ({ message }: Error) => errors.push(message.replace(/^.*: /, ''));
  await open(t, server.remote, { connectTimeoutMs: 100, retry: true, onConnectionError });
  t.same(
    [...new Set(errors)].slice(0, 3),
    [100, 200, 400].map((ms) => `no answer within ${ms} ms`),
  );
});

await t.test('a first connection waits for a busy server even without retry', async (t) => {
  let greetings = 0;
  const server = await fakeServer(sandbox, {
    status: (request, peer) => ++greetings > 1 && peer.reply(request, memberStatus({})),
  });
  t.ok((await open(t, server.remote, { connectTimeoutMs: 1500 })).connected);
});

await t.test('a probe interval too long for a timer does not fire at once', async (t) => {
  const server = await fakeServer(sandbox, { transact: (request, peer) => peer.reply(request, []) });
  const client = await open(t, server.remote, { probeIntervalMs: 2 ** 32 });
  // Timers fire in order, so one that was cut to a millisecond has by now.
  await delay(5);
  await client.barrier();
  t.same(
    server.peers.map(({ requests }) => requests.map(({ method }) => method)),
    [['monitor', 'get_schema', 'transact']],
  );
});

await t.test('a server that has not yet listed its databases is tried again', async (t) => {
  const server = await fakeServer(sandbox, {
    status: (request, peer) => peer.reply(request, server.peers.length < 3 ? {} : memberStatus({})),
  });
  const reasons: string[] = [];
  await open(t, server.remote, {
    onConnectionError: (error) => reasons.push((error as ConnectionError).reason),
  });
  t.strictSame(reasons, ['unavailable', 'unavailable']);
});

await t.test('what a peer can make the client keep is bounded', async (t) => {
  const server = await fakeServer(sandbox, { transact: () => {}, cancel: () => {} });
  const errors: string[] = [];
  const client = await open(t, server.remote, { onConnectionError: ({ message }) => errors.push(message) });

  for (const [round, method] of ['echo', 'unknown'].entries()) {
    const peer = await waitFor('a connection', () => client.connected && server.peers[round]);
    const request = { id: 'x'.repeat(100_000), method, params: [] };
    for (let answered = 0; answered < 20; answered++) {
      const count = peer.requests.length;
      peer.send(request);
      await waitFor('the answer', () => peer.requests.length > count);
    }
    t.equal(errors.length, round, 'answers that are read do not count');
    peer.socket.pause();
    peer.send(...Array<object>(50).fill(request));
    t.match(await waitFor('the hang-up', () => errors[round]), 'does not read the answers');
  }

  (await waitFor('a connection', () => client.connected && server.peers[2])).socket.pause();
  for (let sent = 0; sent < 10 && errors.length < 3; sent++) {
    const tx = client.transaction();
    tx.insert('Parent', { name: 'x'.repeat(10_000_000) });
    await t.rejects(tx.commit({ timeoutMs: 1 }), { name: 'OutcomeUnknownError' });
  }
  t.match(errors[2], 'too many cancelled requests');

  const rows = Array.from({ length: 1001 }, (_, n) => [uuid(n), { new: { name: `d${n}` } }]);
  const endless = await fakeServer(sandbox, {
    status: (request, peer) => peer.reply(request, { Database: Object.fromEntries(rows) }),
  });
  await t.rejects(open(t, endless.remote), /more than 1000 databases/);
});
