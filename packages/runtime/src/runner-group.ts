import { endsWithin, pollUntil } from '@ovnkeeper/work-queue';
import { setMaxListeners } from 'node:events';
import { lockOf } from './controller.js';
import type { Databases } from './databases.js';
import { Election } from './election.js';
import type { Environment } from './environment.js';
import type { Runner } from './runner.js';

/** At a stop: how long queued keys get, and then how long running work gets. */
const DRAIN_MS = 2000;
const FINISH_MS = 6000;

/** Runners that start and stop together. */
export class RunnerGroup {
  readonly runners: readonly Runner[];
  /** One for each lock of the group's leaders. A dry run has none, and acts as if it led. */
  readonly elections: readonly Election[];
  readonly #environment: Environment;
  readonly #stop = new AbortController();
  #working: Promise<unknown> = Promise.resolve();

  constructor(runners: readonly Runner[], environment: Environment, databases: Databases) {
    const { lockClient, context } = environment;
    const locks = context.dryRun ? [] : runners.flatMap(({ controller }) => lockOf(controller) ?? []);
    this.runners = runners;
    this.elections = [...new Set(locks)].map(
      (lock) => new Election(lock, lockClient, databases, context.logger),
    );
    this.#environment = environment;
    setMaxListeners(0, this.#stop.signal);
  }

  electionOf({ controller }: Runner): Election | undefined {
    return this.elections.find(({ lock }) => lock === lockOf(controller));
  }

  /** Leaders contend for their locks only once `mayLead` has resolved. */
  start(mayLead: Promise<unknown>): void {
    const { signal } = this.#stop;
    const work = (election: Election | undefined, until: AbortSignal): Promise<unknown> => {
      const runners = this.runners.filter((runner) => this.electionOf(runner) === election);
      return Promise.all(runners.map((runner) => runner.work(until, election?.lock)));
    };
    this.#working = Promise.all([
      work(undefined, signal),
      ...this.elections.map((election) =>
        mayLead.then(() => election.run((lost) => work(election, lost), signal)),
      ),
    ]);
  }

  async stop(): Promise<void> {
    await pollUntil(() => !this.runners.some((runner) => runner.busy), DRAIN_MS);
    this.#stop.abort();
    if (!(await endsWithin(FINISH_MS, this.#working))) {
      this.#environment.context.logger.warn({}, 'some work did not end in time, and is abandoned');
    }
  }
}
