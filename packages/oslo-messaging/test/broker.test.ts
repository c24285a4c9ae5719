import { deflateSync } from 'node:zlib';
import {
  CertificateAuthority,
  freePort,
  output,
  RabbitMq,
  readmeExample,
  Sandbox,
  waitFor,
} from '@ovnkeeper/testbed';
import { connect } from 'amqplib';
import t, { type Test } from 'tap';
import {
  RemoteError,
  RpcTimeoutError,
  RpcTransport,
  type Endpoint,
  type ServerOptions,
  type TransportOptions,
} from '../src/index.js';

t.setTimeout(600_000);
const sandbox = Sandbox.for(t);

const [authority, foreign] = await Promise.all([
  CertificateAuthority.create(sandbox),
  CertificateAuthority.create(sandbox),
]);
const identity = await authority.issue('broker', 'IP:127.0.0.1');
const tlsPort = await freePort();
const rabbit = await RabbitMq.start(sandbox, [
  `listeners.ssl.1 = 127.0.0.1:${tlsPort}`,
  `ssl_options.certfile = ${identity.certFile}`,
  `ssl_options.keyfile = ${identity.keyFile}`,
]);

function open(t: Test, options: Partial<TransportOptions> = {}) {
  const logs: string[] = [];
  const log = (fields: object, message: string) =>
    logs.push(
      `${message} ${JSON.stringify(fields, (_, v: unknown) => (v instanceof Error ? v.message : v))}`,
    );
  const logger = { info: log, warn: log };
  const transport = new RpcTransport({ url: rabbit.url, exchange: 'test', logger, ...options });
  const controller = new AbortController();
  const running = transport.run(controller.signal);
  const stop = () => (controller.abort(), running);
  t.teardown(stop);

  async function serve(topic: string, methods: Endpoint['methods'], more: Partial<ServerOptions> = {}) {
    const server = transport.server({ topic, server: 'one', endpoints: [{ methods }], ...more });
    const leave = new AbortController();
    const serving = server.run(leave.signal);
    await waitFor(`${topic} to be served`, () => server.problem === undefined);
    return { server, stop: () => (leave.abort(), serving) };
  }
  return { transport, logs, serve, stop, client: (topic: string) => transport.client({ topic }) };
}

async function rawChannel(t: Test) {
  const connection = await connect(rabbit.url.replace('rabbit:', 'amqp:'));
  t.teardown(() => connection.close());
  return connection.createConfirmChannel();
}

function envelope(fields: object): Buffer {
  return Buffer.from(JSON.stringify({ 'oslo.version': '2.0', 'oslo.message': JSON.stringify(fields) }));
}

const failure = (call: Promise<unknown>) => call.catch((error: unknown) => error);

function gate() {
  let open!: () => void;
  return { opened: new Promise<void>((resolve) => (open = resolve)), open };
}

await t.test('a call carries arguments, context and result', async (t) => {
  const { serve, client } = open(t);
  await serve('echo', { echo: (args, call) => ({ args, ...call }), nothing() {} });
  t.strictSame(await client('echo').call('echo', { text: 'žluť 🐎' }, { context: { is_admin: true } }), {
    args: { text: 'žluť 🐎' },
    context: { is_admin: true },
    expectsReply: true,
  });
  t.equal(await client('echo').call('nothing'), null);
});

await t.test('a request goes to the first endpoint that fits', async (t) => {
  const { serve, client } = open(t);
  const endpoints: Endpoint[] = [
    { version: '1.2', methods: { which: () => 'old' } },
    { version: '1.5', methods: { which: () => 'new' } },
    { namespace: 'other', methods: { which: () => 'other' } },
  ];
  await serve('versions', {}, { endpoints });
  const versions = client('versions');
  t.equal(await versions.call('which'), 'old');
  t.equal(await versions.call('which', {}, { version: '1.3' }), 'new');
  t.equal(await versions.call('which', {}, { namespace: 'other' }), 'other');
  t.match(await failure(versions.call('which', {}, { version: '1.6' })), { type: 'UnsupportedVersion' });
  t.match(await failure(versions.call('missing')), { type: 'NoSuchMethod' });
  t.match(await failure(versions.call('constructor')), { type: 'NoSuchMethod' });
});

await t.test('errors reach the caller as Python exceptions', async (t) => {
  const { serve, client } = open(t);
  const details = { type: 'PortNotFound', module: 'neutron_lib.exceptions', kwargs: { port_id: 'p' } };
  await serve('errors', {
    known: () => Promise.reject(new RemoteError('gone', details)),
    plain: () => Promise.reject(new Error('broken')),
    unwritable: () => 1n,
  });
  t.match(await failure(client('errors').call('known')), { ...details, message: 'gone' });
  t.match(await failure(client('errors').call('plain')), {
    type: 'RuntimeError',
    module: 'builtins',
    args: ['broken'],
  });
  t.match(await failure(client('errors').call('unwritable')), { type: 'RuntimeError', message: /BigInt/ });
  await t.rejects(client('nobody').call('any', {}, { timeoutMs: 50 }), RpcTimeoutError);
});

await t.test('a cast reaches one server, or the one it names, and a fanout all', async (t) => {
  const { serve, client } = open(t);
  const heard: string[] = [];
  const listen = (server: string) =>
    serve('many', { hear: ({ what }) => heard.push(`${String(what)} ${server}`) }, { server });
  const servers = await Promise.all([listen('a'), listen('b')]);
  await client('many').cast('hear', { what: 'any' });
  await client('many').cast('hear', { what: 'named' }, { server: 'b' });
  await client('many').fanout('hear', { what: 'all' });
  await waitFor('the messages', () => heard.length >= 4);
  t.match(heard.sort(), ['all a', 'all b', /^any [ab]$/, 'named b']);

  // The fanout exchange vanishes with its last queue.
  await Promise.all(servers.map(({ stop }) => stop()));
  await client('many').fanout('hear', { what: 'unheard' });
  await listen('c');
  await client('many').fanout('hear', { what: 'again' });
  await waitFor('the last fanout', () => heard.length >= 5);
  t.strictSame(heard.slice(4), ['again c']);
});

await t.test('drops malformed, oversized and repeated messages, and serves the rest', async (t) => {
  const { serve, client, logs } = open(t, { maxMessageBytes: 10_000 });
  const heard: unknown[] = [];
  await serve('noisy', { hear: ({ what }) => heard.push(what) });
  const channel = await rawChannel(t);
  const hear = (what: string, more = {}) => envelope({ method: 'hear', args: { what }, ...more });
  const gzip = { headers: { compression: 'application/x-gzip' } };
  const unreadable = [
    Buffer.from('{"_context_auth_token": hunter2'),
    Buffer.from([0xff, 0]),
    Buffer.from(''),
    Buffer.from('null'),
    Buffer.from('{"oslo.version": "3.0", "oslo.message": "{}"}'),
    envelope([]),
    envelope({ args: {} }),
    hear('listed', { args: [1] }),
    hear('misaddressed', { _msg_id: 'm', _reply_q: 'q'.repeat(300) }),
    hear('x'.repeat(10_000)),
  ];
  for (const body of unreadable) channel.publish('test', 'noisy', body);
  channel.publish('test', 'noisy', deflateSync(hear('x'.repeat(20_000))), gzip);
  channel.publish('test', 'noisy', deflateSync(hear('compressed')), gzip);
  for (let copy = 0; copy < 3; copy++) channel.publish('test', 'noisy', hear('once', { _unique_id: 'same' }));
  await channel.waitForConfirms();
  await client('noisy').call('hear', { what: 'last' });

  t.strictSame(heard, ['compressed', 'once', 'last']);
  t.equal(logs.filter((line) => line.startsWith('dropped an unreadable')).length, unreadable.length + 1);
  t.notMatch(logs.join(), /hunter2|broker-secret/);
});

await t.test("sends signs of life, and a reply waits for the caller's queue", async (t) => {
  const { serve } = open(t);
  const [started, finish] = [gate(), gate()];
  await serve('slow', { work: () => (started.open(), finish.opened.then(() => 'done')) });
  const channel = await rawChannel(t);
  channel.publish('test', 'slow', envelope({ method: 'work', _msg_id: 'm', _reply_q: 'late', _timeout: 2 }));
  await started.opened;

  const replies: { ending: boolean; result: unknown }[] = [];
  const listen = async () => {
    await channel.assertQueue('late');
    await channel.consume('late', (message) => {
      const outer = JSON.parse(message?.content.toString() ?? '{}') as Record<string, string>;
      if (message) replies.push(JSON.parse(outer['oslo.message'] ?? '') as (typeof replies)[0]);
    });
  };
  await listen();
  await waitFor('a sign of life', () => replies.length > 0);
  t.match(replies[0], { _msg_id: 'm', ending: false });

  await channel.deleteQueue('late');
  finish.open();
  await listen();
  t.match(await waitFor('the reply', () => replies.find(({ ending }) => ending)), { result: 'done' });
});

await t.test('a stopping server answers what it began, and leaves the backlog to another', async (t) => {
  const [first, second] = [open(t), open(t)];
  const finish = gate();
  let begun = 0;
  await first.serve('busy', { work: () => (begun++, finish.opened.then(() => 'first')) }, { concurrency: 2 });
  const calls = Array.from({ length: 10 }, () => second.client('busy').call('work'));
  await waitFor('two calls to begin', () => begun === 2);
  const stopped = first.stop();
  await second.serve('busy', { work: () => 'second' }, { server: 'two' });
  t.strictSame(await Promise.all(calls.slice(2)), Array(8).fill('second'));
  finish.open();
  await stopped;
  t.strictSame(await Promise.all(calls.slice(0, 2)), ['first', 'first']);
  await t.rejects(first.client('busy').call('work'), /has been stopped/);
});

await t.test('works over quorum queues and streams, and beside other settings', async (t) => {
  const quorum = {
    rabbit_quorum_queue: true,
    rabbit_transient_quorum_queue: true,
    rabbit_stream_fanout: true,
  };
  const modern = open(t, { exchange: 'durable', rabbit: quorum });
  const heard: unknown[] = [];
  const methods: Endpoint['methods'] = { hear: ({ what }) => heard.push(what) };
  const { stop } = await modern.serve('quorum', methods, { concurrency: 2 });
  t.equal(await modern.client('quorum').call('hear', { what: 'call' }), 1);
  for (let what = 0; what < 10; what++) await modern.client('quorum').fanout('hear', { what });
  await waitFor('the fanouts', () => heard.length === 11);
  const channel = await rawChannel(t);
  await t.resolves(channel.assertQueue('quorum', { durable: true, arguments: { 'x-queue-type': 'quorum' } }));
  await stop();

  const classic = open(t, { exchange: 'durable' });
  await classic.serve('quorum', methods);
  t.equal(await classic.client('quorum').call('hear', { what: 'classic' }), 12);
  t.match(classic.logs.join(), /declared this with other settings/);
});

await t.test('declares a queue again after an operator has deleted it', async (t) => {
  const { serve, client, logs } = open(t);
  const { server } = await serve('deleted', { ping: () => 'pong' });
  await (await rawChannel(t)).deleteQueue('deleted');
  await waitFor('the recovery', () => logs.join().includes('cancelled the consumer') && !server.problem);
  t.equal(await client('deleted').call('ping'), 'pong');
});

await t.test('speaks TLS, and refuses a broker that the CA does not vouch for', async (t) => {
  const url = `${rabbit.url.replace(String(rabbit.port), String(tlsPort))}?ssl=1`;
  const trusting = open(t, { url, rabbit: { ssl_ca_file: authority.certFile } });
  await trusting.serve('tls', { ping: () => 'pong' });
  const unchecked = open(t, { url, rabbit: { ssl_version: 'TLSv1_2' } });
  t.equal(await unchecked.client('tls').call('ping'), 'pong');
  t.match(unchecked.logs[0], /identity is not checked/);

  for (const rabbit of [{ ssl_ca_file: foreign.certFile }, {}]) {
    const { transport } = open(t, { url, rabbit });
    t.match(await waitFor('the refusal', () => transport.problem?.match(/RabbitMQ.*/)?.[0]), /certificate/);
  }

  const { SSL_CERT_FILE = '' } = process.env;
  t.teardown(() => void Object.assign(process.env, { SSL_CERT_FILE }));
  process.env.SSL_CERT_FILE = authority.certFile;
  const bySystem = open(t, { url: url.replace('127.0.0.1', 'localhost') });
  t.equal(await bySystem.client('tls').call('ping'), 'pong', "by the system's store, under any name");
});

await t.test('says that the password is wrong, without quoting it', async (t) => {
  const { transport, logs, client } = open(t, { url: rabbit.url.replace('broker-secret', 'hunter2') });
  await waitFor('the refusal', () => transport.problem?.includes('ACCESS_REFUSED'));
  await t.rejects(client('any').cast('any', {}, { timeoutMs: 10 }), /timed out .*ACCESS_REFUSED/);
  t.notMatch(logs.join(), /hunter2/);
});

await t.test('the example of the README runs', async (t) => {
  const replace = { 'rabbit://user:password@broker.example:5672/': rabbit.url };
  const example = await readmeExample(sandbox, 'oslo-messaging', replace);
  t.equal(await output(process.execPath, [example]), 'hello, world\n');
});

await t.test('passes over a dead host, and carries a call through a restart of the broker', async (t) => {
  const url = rabbit.url.replace('//', `//neutron:broker-secret@127.0.0.1:${await freePort()},`);
  const options = { url, rabbit: { rabbit_interval_max: 1 } };
  const [serving, calling] = [open(t, options), open(t, options)];
  const [started, finish] = [gate(), gate()];
  const { server } = await serving.serve('restart', {
    ping: () => 'pong',
    slow: () => (started.open(), finish.opened.then(() => 'done')),
  });
  const slow = calling.client('restart').call('slow', {}, { timeoutMs: 400_000 });
  await started.opened;

  await rabbit.process?.stop('SIGKILL');
  t.match(await waitFor('the loss to show', () => server.problem), /RabbitMQ at 127.0.0.1|closed/);
  await rabbit.resume();
  finish.open();
  t.equal(await slow, 'done');
  await waitFor('the server to be back', () => server.problem === undefined);
  t.equal(await calling.client('restart').call('ping'), 'pong');
});
