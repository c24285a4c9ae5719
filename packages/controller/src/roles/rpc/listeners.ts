import type { RpcServer } from '@ovnkeeper/oslo-messaging';
import { Wakeup } from '@ovnkeeper/work-queue';
import type { Turn } from '../../context.js';
import { barredTopics } from './agent-kinds.js';

const CHECK_INTERVAL_MS = 5000;

/**
 * Keeps each topic's server on its queue for as long as every agent that uses the queue can be served.
 * Consumers take turns, so one that knows only some methods would break the other agents at random.
 */
export class Listeners {
  readonly #servers: ReadonlyMap<string, RpcServer>;
  readonly #running = new Map<string, { stop: AbortController; stopped: Promise<void> }>();
  readonly #wakeup = new Wakeup();
  #barred: ReadonlyMap<string, string> | undefined;

  constructor(serversByTopic: ReadonlyMap<string, RpcServer>) {
    this.#servers = serversByTopic;
  }

  /** For each topic, why it is not being consumed; undefined if it is. */
  problems(): Map<string, string | undefined> {
    const problemOf = (topic: string, server: RpcServer): string | undefined =>
      this.#barred ? (this.#barred.get(topic) ?? server.problem) : 'the agents table has not been read yet';
    return new Map([...this.#servers].map(([topic, server]) => [topic, problemOf(topic, server)]));
  }

  /** Looks at the agents table now, rather than at the next check. */
  check(): void {
    this.#wakeup.ring();
  }

  async run(turn: Turn): Promise<void> {
    while (!turn.signal.aborted) {
      await this.#align(turn).catch((err: unknown) =>
        turn.logger.warn({ err }, 'cannot read the agents table'),
      );
      await this.#wakeup.wait(turn.signal, CHECK_INTERVAL_MS);
    }
    await Promise.all([...this.#running.keys()].map((topic) => this.#leave(topic)));
  }

  async #align({ db, logger }: Turn): Promise<void> {
    const previous = this.#barred;
    const barred = await barredTopics(db);
    this.#barred = barred;
    const leaving: Promise<void>[] = [];
    for (const [topic, server] of this.#servers) {
      const reason = barred.get(topic);
      if (reason && reason !== previous?.get(topic)) {
        logger.warn({ topic, reason }, 'staying off an RPC queue until those agents are deleted');
        leaving.push(this.#leave(topic));
      } else if (!reason && !this.#running.has(topic)) {
        logger.info({ topic }, 'serving an RPC queue');
        const stop = new AbortController();
        this.#running.set(topic, { stop, stopped: server.run(stop.signal) });
      }
    }
    await Promise.all(leaving);
  }

  async #leave(topic: string): Promise<void> {
    const running = this.#running.get(topic);
    this.#running.delete(topic);
    running?.stop.abort();
    await running?.stopped;
  }
}
