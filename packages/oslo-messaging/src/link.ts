import { untilAborted } from '@ovnkeeper/work-queue';
import { setMaxListeners } from 'node:events';
import type { Broker } from './broker.js';
import { Publisher } from './publisher.js';

/** What the servers and clients of one transport share, and the order in which they stop. */
export class Link {
  readonly broker: Broker;
  readonly publisher: Publisher;
  readonly exchange: string;
  readonly maxMessageBytes: number;
  readonly #stopping = new AbortController();
  readonly #closed = new AbortController();
  readonly #servers = new Set<Promise<void>>();
  readonly #lastToStop: Promise<void>[] = [];

  constructor(broker: Broker, exchange: string, maxMessageBytes: number) {
    this.broker = broker;
    this.publisher = new Publisher(broker);
    this.exchange = exchange;
    this.maxMessageBytes = maxMessageBytes;
    // Any number of calls may wait on these.
    setMaxListeners(0, this.#stopping.signal, this.#closed.signal);
  }

  /** Aborts once the servers have finished, whose methods may still need to send and call. */
  get closed(): AbortSignal {
    return this.#closed.signal;
  }

  /** Runs a server, tells it when the transport is stopping, and holds the connection until it is done. */
  keepOpenFor(serve: (stopping: AbortSignal) => Promise<void>): Promise<void> {
    const serving = serve(this.#stopping.signal).finally(() => this.#servers.delete(serving));
    this.#servers.add(serving);
    return serving;
  }

  /** Holds the connection for work that ends when `closed` aborts. */
  disconnectAfter(work: Promise<void>): void {
    this.#lastToStop.push(work);
  }

  async run(signal: AbortSignal): Promise<void> {
    if (this.#stopping.signal.aborted) throw new Error('this transport has been stopped; make a new one');
    const disconnect = new AbortController();
    const connected = this.broker.run(disconnect.signal);
    await untilAborted(signal);
    this.#stopping.abort();
    await Promise.all(this.#servers);
    this.#closed.abort(new Error('the transport has been stopped'));
    await Promise.all(this.#lastToStop);
    disconnect.abort();
    await connected;
  }
}
