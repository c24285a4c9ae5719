// The library against Python's oslo.messaging, each as client and as server.
import { setTimeout as delay } from 'node:timers/promises';
import { RemoteError, RpcTransport, type Endpoint } from '@ovnkeeper/oslo-messaging';
import {
  fixture,
  RabbitMq,
  Sandbox,
  startReference,
  toIni,
  waitFor,
  withoutReference,
} from '@ovnkeeper/testbed';
import t from 'tap';
import { pythonSource } from './run-agent.js';

const variants = {
  classic: {},
  durable: { amqp_durable_queues: true, rabbit_ha_queues: true, kombu_compression: 'gzip' },
  quorum: { rabbit_quorum_queue: true, rabbit_transient_quorum_queue: true, rabbit_quorum_delivery_limit: 5 },
  stream: {
    rabbit_quorum_queue: true,
    rabbit_transient_quorum_queue: true,
    rabbit_stream_fanout: true,
    rabbit_qos_prefetch_count: 10,
  },
};

t.setTimeout(1_200_000);
await t.test('talks with oslo.messaging', { skip: withoutReference }, async (t) => {
  const sandbox = Sandbox.for(t);
  const [broker, reference] = await Promise.all([
    RabbitMq.start(sandbox),
    startReference(sandbox, { load: fixture('clouds/basic'), switches: ['--no-api', '--no-northd'] }),
  ]);

  for (const [name, rabbit] of Object.entries(variants)) {
    await t.test(`over ${name} queues`, async (t) => {
      const warnings: string[] = [];
      const logger = { info() {}, warn: (_: object, message: string) => warnings.push(message) };
      const transport = new RpcTransport({ url: broker.url, exchange: name, rabbit, logger });
      const stop = new AbortController();
      const running = transport.run(stop.signal);
      t.teardown(() => (stop.abort(), running));

      const heard: unknown[] = [];
      const notFound = { type: 'PortNotFound', module: 'neutron_lib.exceptions', kwargs: { port_id: 'p' } };
      const methods: Endpoint['methods'] = {
        echo: (args, { context }) => ({ args, user: context.user }),
        known: () => Promise.reject(new RemoteError('no such port', notFound)),
        plain: () => Promise.reject(new Error('broken')),
        // Longer than the caller waits without a sign of life.
        slow: () => delay(8000, 'done'),
        hear: ({ what }) => heard.push(what),
      };
      async function serve(topic: string) {
        const server = transport.server({ topic, server: 'node', endpoints: [{ methods }] });
        void server.run();
        await waitFor('our server', () => server.problem === undefined);
      }
      await serve(`${name}-node`);

      const options = Object.entries(rabbit).map(
        ([key, value]) => [`oslo_messaging_rabbit.${key}`, value] as const,
      );
      const config = toIni({
        'DEFAULT.transport_url': broker.url,
        'DEFAULT.control_exchange': name,
        ...Object.fromEntries(options),
      });
      const python = sandbox.spawn(reference.command, ['exec', 'python3', '-', config, name], {
        env: reference.env,
        input: await pythonSource('peer.py'),
      });
      await waitFor('Python to cast', () => heard.length === 2 || !python.running, 300_000);
      t.strictSame(new Set(heard), new Set(['cast', 'fanout']), 'Python casts and fans out', {
        stderr: python.stderr,
      });

      const client = transport.client({ topic: `${name}-python`, version: '1.1', context: { user: 'node' } });
      const failure = (call: Promise<unknown>) => call.catch((error: unknown) => error);
      t.strictSame(await client.call('echo', { text: 'žluť 🐎' }), {
        args: { text: 'žluť 🐎' },
        user: 'node',
      });
      t.match(await failure(client.call('fail')), {
        type: 'KeyError',
        args: ['missing'],
        traceback: /in fail/,
      });
      t.match(await failure(client.call('echo', {}, { version: '1.3' })), { type: 'UnsupportedVersion' });
      await client.cast('hear', { what: 'cast' }, { server: 'py' });
      await client.fanout('hear', { what: 'fanout' });

      t.strictSame(JSON.parse(await waitFor("Python's account", () => /^{.*}$/m.exec(python.stdout)?.[0])), {
        outcomes: [
          { args: { text: 'žluť 🐎' }, user: 'python' },
          'PortNotFound',
          'RuntimeError',
          'NoSuchMethod',
          'UnsupportedVersion',
          'done',
        ],
        heard: ['cast', 'fanout'],
      });
      await serve(`${name}-python`);
      t.notMatch(warnings.join(), /other settings/, "declares Python's queues as Python did");
      await python.stop('SIGKILL');
    });
  }
});
