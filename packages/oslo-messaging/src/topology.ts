import type { Channel, ChannelModel } from 'amqplib';
import type { RpcLogger } from './broker.js';
import type { RabbitOptions } from './rabbit-options.js';
import { newId } from './wire.js';

// RabbitMQ refuses a declaration that differs from the first, so all this must match Python's.

export interface Exchange {
  name: string;
  type: 'topic' | 'fanout';
  durable: boolean;
  autoDelete: boolean;
}

export interface Queue {
  name: string;
  /** `own` queues belong to one consumer, which deletes them when it stops. */
  kind: 'shared' | 'own' | 'stream';
  durable: boolean;
  autoDelete: boolean;
  arguments: Record<string, string | number>;
  binding?: { exchange: Exchange; key: string };
}

const NOT_FOUND = 404;
const PRECONDITION_FAILED = 406;

export function topicExchange(name: string, options: RabbitOptions): Exchange {
  const durable = options.amqp_durable_queues || options.rabbit_quorum_queue;
  return { name, type: 'topic', durable, autoDelete: options.amqp_auto_delete };
}

export function fanoutExchange(topic: string, options: RabbitOptions): Exchange {
  const durable = options.rabbit_transient_quorum_queue || options.rabbit_stream_fanout;
  return { name: `${topic}_fanout`, type: 'fanout', durable, autoDelete: true };
}

export function topicQueue(exchangeName: string, name: string, options: RabbitOptions): Queue {
  const exchange = topicExchange(exchangeName, options);
  return {
    name,
    kind: 'shared',
    durable: exchange.durable,
    autoDelete: exchange.autoDelete,
    arguments: replication(options.rabbit_quorum_queue, options),
    binding: { exchange, key: name },
  };
}

export function fanoutQueue(topic: string, options: RabbitOptions): Queue {
  const binding = { exchange: fanoutExchange(topic, options), key: topic };
  if (!options.rabbit_stream_fanout) return { ...ownQueue(`${topic}_fanout_${newId()}`, options), binding };
  const ttl = options.rabbit_transient_queues_ttl;
  return {
    name: `${topic}_fanout`,
    kind: 'stream',
    durable: true,
    autoDelete: false,
    arguments: { 'x-queue-type': 'stream', ...(ttl > 0 && { 'x-max-age': `${ttl}s` }) },
    binding,
  };
}

export function ownQueue(name: string, options: RabbitOptions): Queue {
  const { rabbit_transient_quorum_queue: quorum, rabbit_transient_queues_ttl: ttl } = options;
  return {
    name,
    kind: 'own',
    durable: quorum,
    autoDelete: false,
    arguments: { ...replication(quorum, options), ...(ttl > 0 && { 'x-expires': ttl * 1000 }) },
  };
}

function replication(quorum: boolean, options: RabbitOptions): Queue['arguments'] {
  if (!quorum) return options.rabbit_ha_queues ? { 'x-ha-policy': 'all' } : {};
  const limits = Object.entries({
    'x-delivery-limit': options.rabbit_quorum_delivery_limit,
    'x-max-in-memory-length': options.rabbit_quorum_max_memory_length,
    'x-max-in-memory-bytes': options.rabbit_quorum_max_memory_bytes,
  });
  return { 'x-queue-type': 'quorum', ...Object.fromEntries(limits.filter(([, limit]) => limit > 0)) };
}

export function declareExchange(
  connection: ChannelModel,
  exchange: Exchange,
  logger?: RpcLogger,
): Promise<void> {
  const { name, type, durable, autoDelete } = exchange;
  return declare(
    connection,
    (channel) => channel.assertExchange(name, type, { durable, autoDelete }),
    logger,
  );
}

export async function declareQueue(
  connection: ChannelModel,
  queue: Queue,
  logger?: RpcLogger,
): Promise<void> {
  const { name, durable, autoDelete, binding } = queue;
  const options = { durable, autoDelete, arguments: queue.arguments };
  const assertQueue = (): Promise<void> =>
    declare(connection, (channel) => channel.assertQueue(name, options), logger);
  try {
    await assertQueue();
  } catch (error) {
    if (!isRefusal(error, NOT_FOUND)) throw error;
    // As oslo.messaging's `Consumer.declare`: the queue's node is down, and only a new queue can move to another.
    logger?.warn(
      { queue: name, reason: error.message },
      'a queue is stuck; deleting it and declaring it anew',
    );
    await declare(connection, (channel) => channel.deleteQueue(name), logger).catch(() => {});
    await assertQueue();
  }
  if (!binding) return;
  await declareExchange(connection, binding.exchange, logger);
  await declare(connection, (channel) => channel.bindQueue(name, binding.exchange.name, binding.key), logger);
}

/** A refusal closes the channel, so each declaration has its own. */
async function declare(
  connection: ChannelModel,
  declaration: (channel: Channel) => Promise<unknown>,
  logger: RpcLogger | undefined,
): Promise<void> {
  const channel = await connection.createChannel();
  // The declaration rejects with the same error.
  channel.on('error', () => {});
  try {
    await declaration(channel);
  } catch (err) {
    if (!isRefusal(err, PRECONDITION_FAILED)) throw err;
    logger?.warn(
      { reason: err.message },
      'another service declared this with other settings; using it as it is',
    );
    return;
  }
  await channel.close();
}

function isRefusal(error: unknown, code: number): error is Error {
  return error instanceof Error && 'code' in error && error.code === code;
}
