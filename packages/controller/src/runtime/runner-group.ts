import { endsWithin, keepTrying, pollUntil, untilAborted } from '@ovnkeeper/work-queue';
import type { Context } from '../context.js';
import type { Runner } from './runner.js';

/** At a stop: how long queued keys get, and then how long running work gets (Nova's flush takes up to 5 s). */
const DRAIN_MS = 2000;
const FINISH_MS = 6000;

/** Runners that start and stop together. */
export class RunnerGroup {
  readonly runners: readonly Runner[];
  readonly #context: Context;
  readonly #stop = new AbortController();
  #working: Promise<unknown> = Promise.resolve();

  constructor(runners: readonly Runner[], context: Context) {
    this.runners = runners;
    this.#context = context;
  }

  /** The locks that this group's leaders contend for. */
  get locks(): string[] {
    return this.#context.dryRun ? [] : [...new Set(this.runners.flatMap((runner) => lockOf(runner) ?? []))];
  }

  /** Leaders contend for their locks only once `mayLead` has resolved. */
  start(mayLead: Promise<void>): void {
    const unlocked = this.runners.filter((runner) => this.#context.dryRun || lockOf(runner) === undefined);
    this.#working = Promise.all([
      ...unlocked.map((runner) => runner.work(this.#stop.signal)),
      ...this.locks.map((lock) => mayLead.then(() => this.#contend(lock))),
    ]);
  }

  async stop(): Promise<void> {
    await pollUntil(() => !this.runners.some((runner) => runner.busy), DRAIN_MS);
    this.#stop.abort();
    if (!(await endsWithin(FINISH_MS, this.#working))) {
      this.#context.logger.warn({}, 'some work did not end in time, and is abandoned');
    }
  }

  async #contend(lock: string): Promise<void> {
    const { nb, logger } = this.#context;
    const { signal } = this.#stop;
    const leaders = this.runners.filter((runner) => lockOf(runner) === lock);
    const lead = async (lost: AbortSignal): Promise<void> => {
      logger.info({ lock }, 'gained a lock');
      await Promise.all([untilAborted(lost), ...leaders.map((runner) => runner.work(lost, lock))]);
      if (!signal.aborted) logger.info({ lock }, 'lost a lock');
    };
    while (!signal.aborted) {
      await keepTrying(
        () => nb.client.whileLocked(lock, lead, signal),
        signal,
        (err) => logger.warn({ err, lock }, 'cannot contend for a lock; retrying'),
      );
    }
  }
}

function lockOf({ controller: { runsOn, lock, name } }: Runner): string | undefined {
  // OVSDB allows only letters, digits and underscores in the name of a lock.
  return runsOn === 'leader' ? (lock ?? `ovnkeeper_${name.replace(/\W/g, '_')}`) : undefined;
}
