import { abortable, pause, untilAborted } from '@ovnkeeper/work-queue';
import { EventEmitter, once } from 'node:events';
import type { Channel, ChannelModel, Message } from 'amqplib';
import type { Broker } from './broker.js';
import { messageOf } from './errors.js';
import { declareQueue, type Queue } from './topology.js';

const RETRY_MS = 500;
const CLOSE_TIMEOUT_MS = 2000;

export interface ConsumerOptions {
  queues: Queue[];
  /** How many messages are handled at once. */
  concurrency: number;
  /** Must not reject. */
  handle(message: Message): Promise<void> | void;
}

/**
 * Consumes queues across reconnections. A message is acknowledged as its handling starts: it is never
 * handled twice after a crash, and those that wait for their turn stay the broker's.
 */
export class Consumer {
  readonly #broker: Broker;
  readonly #options: ConsumerOptions;
  readonly #events = new EventEmitter().setMaxListeners(0);
  readonly #handling = new Set<Promise<void>>();
  /** The open channel with its messages that are not acknowledged yet, in the order of their delivery. */
  #inbox: { channel: Channel; messages: Message[] } | undefined;
  #startScheduled = false;
  #streamOffset: number | 'next' = 'next';
  #problem: string | undefined = 'not consuming yet';

  constructor(broker: Broker, options: ConsumerOptions) {
    this.#broker = broker;
    this.#options = options;
  }

  /** Why nothing is being consumed; undefined while all is well. */
  get problem(): string | undefined {
    return this.#broker.problem ?? this.#problem;
  }

  async whenConsuming(signal: AbortSignal): Promise<void> {
    if (this.#problem) await once(this.#events, 'consuming', { signal });
  }

  /** Settles once the signal has aborted and the messages in hand are done with. */
  async run(signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      try {
        await this.#consume(await this.#broker.connection(signal), signal);
      } catch (error) {
        this.#problem = messageOf(error);
        if (!signal.aborted && !this.#broker.problem) {
          const fields = { queue: this.#options.queues[0]?.name, problem: this.#problem };
          this.#broker.logger?.warn(fields, 'cannot consume; retrying');
        }
        await pause(RETRY_MS, signal);
      }
    }
    this.#problem = 'stopped';
    await Promise.all(this.#handling);
  }

  /** Always ends by throwing the reason. */
  async #consume(connection: ChannelModel, signal: AbortSignal): Promise<void> {
    const { queues, concurrency } = this.#options;
    for (const queue of queues) await abortable(declareQueue(connection, queue, this.#broker.logger), signal);

    const channel = await abortable(connection.createChannel(), signal);
    const ended = new AbortController();
    channel.on('error', (error) => ended.abort(error));
    channel.on('close', () => ended.abort(new Error('the channel was closed')));
    ended.signal.addEventListener('abort', () => (this.#inbox = undefined));
    const inbox = { channel, messages: [] as Message[] };
    this.#inbox = inbox;

    const subscribe = async (): Promise<void> => {
      await channel.prefetch(Math.min(this.#broker.options.rabbit_qos_prefetch_count || concurrency, 65_535));
      for (const queue of queues) {
        const receive = (message: Message | null): void => {
          if (!message) return ended.abort(new Error(`the broker cancelled the consumer of ${queue.name}`));
          inbox.messages.push(message);
          this.#scheduleStart();
        };
        await channel.consume(queue.name, receive, { arguments: this.#consumerArguments(queue) });
      }
    };
    try {
      await abortable(subscribe(), signal);
      this.#problem = undefined;
      this.#events.emit('consuming');
      await abortable(untilAborted(ended.signal), signal);
      ended.signal.throwIfAborted();
    } finally {
      ended.abort();
      const unwanted = signal.aborted ? queues.filter(({ kind }) => kind === 'own') : [];
      // If the broker is gone, so is the channel, and the queues expire.
      await abortable(close(channel, unwanted), AbortSignal.timeout(CLOSE_TIMEOUT_MS)).catch(() => {});
    }
  }

  #consumerArguments({ kind }: Queue): Record<string, unknown> {
    if (kind === 'stream') return { 'x-stream-offset': this.#streamOffset };
    return this.#broker.options.enable_cancel_on_failover ? { 'x-cancel-on-ha-failover': true } : {};
  }

  /** Waiting for the end of the turn lets one acknowledgement cover all that one read brought. */
  #scheduleStart(): void {
    if (this.#startScheduled) return;
    this.#startScheduled = true;
    setImmediate(() => {
      this.#startScheduled = false;
      this.#start();
    });
  }

  #start(): void {
    const messages = this.#inbox?.messages.splice(0, this.#options.concurrency - this.#handling.size) ?? [];
    const last = messages.at(-1);
    if (!last) return;
    try {
      this.#inbox?.channel.ack(last, true);
    } catch {
      // The channel is closing, and the broker will deliver them again.
      return;
    }
    for (const message of messages) {
      const offset: unknown = message.properties.headers?.['x-stream-offset'];
      if (typeof offset === 'number') this.#streamOffset = offset + 1;
      const handling = Promise.resolve(this.#options.handle(message)).finally(() => {
        this.#handling.delete(handling);
        this.#scheduleStart();
      });
      this.#handling.add(handling);
    }
  }
}

async function close(channel: Channel, unwanted: readonly Queue[]): Promise<void> {
  for (const { name } of unwanted) await channel.deleteQueue(name);
  await channel.close();
}
