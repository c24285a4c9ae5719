import { abortable, withDeadline } from '@ovnkeeper/work-queue';
import type { Message } from 'amqplib';
import { Consumer } from './consumer.js';
import { findMethod, type Endpoint } from './dispatch.js';
import { messageOf, RemoteError, RpcTimeoutError } from './errors.js';
import type { Link } from './link.js';
import { fanoutQueue, topicQueue } from './topology.js';
import { decodeRequest, encodeReply, type IncomingRequest, type ReturnAddress } from './wire.js';

const REMEMBERED_IDS = 4096;
const LAST_REPLIES_MS = 2000;

export interface ServerOptions {
  topic: string;
  /** The name under which a client can reach this server alone; usually the host's. */
  server: string;
  endpoints: readonly Endpoint[];
  /** How many methods run at once. Default: 64. */
  concurrency?: number;
}

export interface RpcServer {
  /** Why no messages are being taken; undefined while they are. */
  readonly problem: string | undefined;
  /**
   * Serves until this signal, or the transport's, aborts. It then takes no more messages, and settles
   * once the running methods have been answered.
   */
  run(signal?: AbortSignal): Promise<void>;
}

export class Server implements RpcServer {
  readonly #link: Link;
  readonly #options: ServerOptions;
  readonly #consumer: Consumer;
  readonly #seenIds = new Set<string>();
  readonly #replies = new Set<Promise<void>>();

  constructor(link: Link, options: ServerOptions) {
    const { topic, server, concurrency = 64 } = options;
    if (!Number.isInteger(concurrency) || concurrency < 1) {
      throw new RangeError(`concurrency must be a positive integer, not ${concurrency}`);
    }
    const rabbit = link.broker.options;
    this.#link = link;
    this.#options = options;
    this.#consumer = new Consumer(link.broker, {
      queues: [
        topicQueue(link.exchange, topic, rabbit),
        topicQueue(link.exchange, `${topic}.${server}`, rabbit),
        fanoutQueue(topic, rabbit),
      ],
      concurrency,
      handle: (message) => this.#handle(message),
    });
  }

  get problem(): string | undefined {
    return this.#consumer.problem;
  }

  run(signal?: AbortSignal): Promise<void> {
    return this.#link.keepOpenFor(async (stopping) => {
      await this.#consumer.run(signal ? AbortSignal.any([signal, stopping]) : stopping);
      await abortable(Promise.all(this.#replies), AbortSignal.timeout(LAST_REPLIES_MS)).catch(() => {});
    });
  }

  async #handle(message: Message): Promise<void> {
    const request = this.#admit(message);
    if (!request) return;
    const { method, args, context, replyTo } = request;
    const signsOfLife = this.#sendSignsOfLife(request);
    try {
      const run = findMethod(this.#options.endpoints, request);
      const result = await run(args, { context, expectsReply: replyTo !== undefined });
      if (replyTo) this.#reply(replyTo, { ending: true, result });
    } catch (err) {
      this.#link.broker.logger?.warn({ err, topic: this.#options.topic, method }, 'an RPC method failed');
      if (replyTo) this.#reply(replyTo, { ending: true, failure: asRemoteError(err) });
    } finally {
      clearInterval(signsOfLife);
    }
  }

  /** Undefined for a message that cannot be read, or that came before. */
  #admit(message: Message): IncomingRequest | undefined {
    const { broker, maxMessageBytes } = this.#link;
    const { topic } = this.#options;
    let request: IncomingRequest;
    try {
      request = decodeRequest(message, maxMessageBytes);
    } catch (err) {
      broker.logger?.warn({ err, topic, bytes: message.content.length }, 'dropped an unreadable RPC message');
      return undefined;
    }
    const id = request.uniqueId;
    if (id === undefined) return request;
    if (this.#seenIds.has(id)) {
      broker.logger?.info({ topic, method: request.method }, 'dropped a repeated RPC message');
      return undefined;
    }
    this.#seenIds.add(id);
    if (this.#seenIds.size > REMEMBERED_IDS) {
      const [oldest = id] = this.#seenIds;
      this.#seenIds.delete(oldest);
    }
    return request;
  }

  #sendSignsOfLife({ replyTo, monitorSeconds = 0 }: IncomingRequest): NodeJS.Timeout | undefined {
    if (!replyTo || monitorSeconds < 2) return undefined;
    return setInterval(() => this.#reply(replyTo, { ending: false }), Math.min(monitorSeconds, 3600) * 500);
  }

  /** Nothing waits for this: after a broker's restart a caller may take a while to declare its queue. */
  #reply(
    { queue, callId }: ReturnAddress,
    reply: { ending: boolean; result?: unknown; failure?: RemoteError },
  ): void {
    const { broker, publisher, closed } = this.#link;
    const body = encodeReply({ callId, ...reply });
    const deadline = {
      ms: broker.options.kombu_missing_consumer_retry_timeout * 1000,
      parent: closed,
      timeoutError: () => new RpcTimeoutError("the caller's queue did not come back"),
    };
    const sending = withDeadline(deadline, (signal) => publisher.publish({ key: queue, body }, signal))
      .catch((err: unknown) => broker.logger?.warn({ err, queue }, 'gave up sending an RPC reply'))
      .finally(() => this.#replies.delete(sending));
    this.#replies.add(sending);
  }
}

function asRemoteError(error: unknown): RemoteError {
  if (error instanceof RemoteError) return error;
  return new RemoteError(messageOf(error), { type: 'RuntimeError' });
}
