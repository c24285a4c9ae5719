import { abortable, withDeadline, type Deadline } from '@ovnkeeper/work-queue';
import type { Message } from 'amqplib';
import { Consumer } from './consumer.js';
import { RpcTimeoutError } from './errors.js';
import type { Link } from './link.js';
import { fanoutExchange, ownQueue, topicExchange } from './topology.js';
import { decodeReply, encodeRequest, newId, type Reply, type Request, type ReturnAddress } from './wire.js';

export interface CallOptions {
  /** The lowest version that has the method as it is called. Default: 1.0. */
  version?: string;
  namespace?: string;
  /** Reach this server, rather than whichever has its turn. */
  server?: string;
  /** The request context, such as `{ is_admin: true }`. */
  context?: Record<string, unknown>;
  /** Includes any wait for a connection. Default: 60 s. */
  timeoutMs?: number;
}

export interface ClientOptions extends CallOptions {
  topic: string;
}

/** Options given to a method replace those that the client was made with. */
export interface RpcClient {
  /** Resolves with the result. Rejects with RemoteError or RpcTimeoutError. */
  call(method: string, args?: Record<string, unknown>, options?: CallOptions): Promise<unknown>;
  /** Resolves once the broker has the message. One server will get it. */
  cast(method: string, args?: Record<string, unknown>, options?: CallOptions): Promise<void>;
  /** The same, to every server that is listening on the topic. */
  fanout(method: string, args?: Record<string, unknown>, options?: CallOptions): Promise<void>;
}

/** The queue on which all clients of a transport get their replies. */
export class ReplyQueue {
  readonly #name = `reply_${newId()}`;
  readonly #link: Link;
  readonly #consumer: Consumer;
  readonly #waiting = new Map<string, (reply: Reply) => void>();

  constructor(link: Link) {
    this.#link = link;
    this.#consumer = new Consumer(link.broker, {
      queues: [ownQueue(this.#name, link.broker.options)],
      concurrency: 1000,
      handle: (message) => this.#receive(message),
    });
    link.disconnectAfter(this.#consumer.run(link.closed));
  }

  async exchange(send: (replyTo: ReturnAddress) => Promise<void>, signal: AbortSignal): Promise<Reply> {
    const callId = newId();
    const reply = new Promise<Reply>((resolve) => this.#waiting.set(callId, resolve));
    try {
      await this.#consumer.whenConsuming(signal);
      await abortable(send({ queue: this.#name, callId }), signal);
      return await abortable(reply, signal);
    } finally {
      this.#waiting.delete(callId);
    }
  }

  #receive(message: Message): void {
    try {
      const reply = decodeReply(message, this.#link.maxMessageBytes);
      if (reply.ending) this.#waiting.get(reply.callId)?.(reply);
    } catch (err) {
      this.#link.broker.logger?.warn(
        { err, bytes: message.content.length },
        'dropped an unreadable RPC reply',
      );
    }
  }
}

export function createClient(link: Link, replies: () => ReplyQueue, defaults: ClientOptions): RpcClient {
  const { publisher, broker } = link;
  const { topic } = defaults;

  function prepare(method: string, args: Record<string, unknown> = {}, options: CallOptions = {}): Prepared {
    const {
      version = '1.0',
      namespace,
      server,
      context = {},
      timeoutMs = 60_000,
    } = { ...defaults, ...options };
    const key = server === undefined ? topic : `${topic}.${server}`;
    const timeoutError = (): Error =>
      new RpcTimeoutError(
        `${method} on ${key} timed out after ${timeoutMs} ms (${broker.problem ?? 'no answer'})`,
      );
    return {
      request: { method, args, version, namespace, context },
      key,
      deadline: { ms: timeoutMs, parent: link.closed, timeoutError },
    };
  }

  const exchange = topicExchange(link.exchange, broker.options);
  return {
    async call(...call) {
      const { request, key, deadline } = prepare(...call);
      const { result, failure } = await withDeadline(deadline, (signal) => {
        // A request that outlives its caller's patience is discarded by the broker.
        const send = (replyTo: ReturnAddress): Promise<void> =>
          publisher.publish(
            { exchange, key, body: encodeRequest(request, replyTo), expiresInMs: deadline.ms },
            signal,
          );
        return replies().exchange(send, signal);
      });
      if (failure) throw failure;
      return result;
    },
    async cast(...call) {
      const { request, key, deadline } = prepare(...call);
      const message = { exchange, key, body: encodeRequest(request) };
      await withDeadline(deadline, (signal) => publisher.publish(message, signal));
    },
    async fanout(...call) {
      const { request, deadline } = prepare(...call);
      const message = {
        exchange: fanoutExchange(topic, broker.options),
        key: '',
        body: encodeRequest(request),
      };
      await withDeadline(deadline, (signal) => publisher.publish(message, signal));
    },
  };
}

interface Prepared {
  request: Request;
  key: string;
  deadline: Deadline;
}
