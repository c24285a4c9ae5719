import type { Client, Logger } from '@ovnkeeper/ovsdb';
import { keepTrying, Wakeup } from '@ovnkeeper/work-queue';
import type { Databases } from './databases.js';
import { FailureStreak } from './failure-streak.js';

/** Contends for one OVSDB lock. A server that may not write stands aside, so that one that may can lead. */
export class Election {
  readonly lock: string;
  readonly #client: Client;
  readonly #databases: Databases;
  readonly #logger: Logger;
  readonly #attempts = new FailureStreak();

  constructor(lock: string, client: Client, databases: Databases, logger: Logger) {
    this.lock = lock;
    this.#client = client;
    this.#databases = databases;
    this.#logger = logger;
  }

  get held(): boolean {
    return this.#client.holdsLock(this.lock);
  }

  /** Another server's holding the lock is no problem. */
  get problem(): string | undefined {
    const { problem } = this.#attempts;
    return problem && `asking for the lock ${this.lock} ${problem}`;
  }

  /** Calls `lead` each time the lock is gained, until `stopped` aborts. It should last until its signal aborts. */
  async run(lead: (lost: AbortSignal) => Promise<unknown>, stopped: AbortSignal): Promise<void> {
    const changed = new Wakeup();
    let standAside = new AbortController();
    const unsubscribe = this.#databases.onChange(() => {
      if (this.#databases.writesStopped !== undefined) standAside.abort();
      changed.ring();
    });
    while (!stopped.aborted) {
      standAside = new AbortController();
      if (this.#databases.writesStopped !== undefined) await changed.wait(stopped);
      else await this.#contend(lead, AbortSignal.any([stopped, standAside.signal]), stopped);
    }
    unsubscribe();
  }

  async #contend(
    lead: (lost: AbortSignal) => Promise<unknown>,
    signal: AbortSignal,
    stopped: AbortSignal,
  ): Promise<void> {
    const { lock } = this;
    const turn = async (lost: AbortSignal): Promise<void> => {
      this.#logger.info({ lock }, 'gained a lock');
      await lead(lost);
      if (!stopped.aborted) this.#logger.info({ lock }, 'lost a lock');
    };
    while (!signal.aborted) {
      await keepTrying(
        () => this.#attempts.attempt(() => this.#client.whileLocked(lock, turn, signal)),
        signal,
        (err) => this.#logger.warn({ err, lock }, 'cannot contend for a lock; retrying'),
      );
    }
    this.#attempts.reset();
  }
}
