import type { Checks, Metric } from '@ovnkeeper/service';
import { pollUntil, untilAborted } from '@ovnkeeper/work-queue';
import { sharesKeys } from './controller.js';
import type { Databases } from './databases.js';
import type { Environment } from './environment.js';
import { queueMetrics } from './queue-metrics.js';
import { RunnerGroup } from './runner-group.js';
import { Runner } from './runner.js';

const LEADERS_WAIT_MS = 3000;

/** A server's life once its databases are open. */
export class RuntimeSession {
  readonly runners: readonly Runner[];
  readonly #environment: Environment;
  readonly #groups: readonly RunnerGroup[];
  #leadersContend = false;

  constructor(environment: Environment, databases: Databases, onFailure: () => void) {
    this.#environment = environment;
    this.#groups = environment.stages.map((stage) => {
      const runners = stage.map((controller) => new Runner(controller, environment, databases, onFailure));
      return new RunnerGroup(runners, environment, databases);
    });
    this.runners = this.#groups.flatMap(({ runners }) => runners);
  }

  get idle(): boolean {
    return (
      this.#leadersContend && this.#environment.sharding.joined && this.runners.every(({ idle }) => idle)
    );
  }

  async run(signal: AbortSignal): Promise<void> {
    const { sharding, otherHandler } = this.#environment;
    // A leader may begin by reading everything, and keys that someone waits for come first.
    const caughtUp = pollUntil(() => signal.aborted || this.#hasCaughtUp(), LEADERS_WAIT_MS);
    for (const group of this.#groups) group.start(caughtUp);
    void caughtUp.then(() => (this.#leadersContend = true));
    await Promise.all([sharding.run(signal), untilAborted(signal)]);
    if (otherHandler?.releasesAtStop) for (const { headStart } of this.runners) headStart.releaseAll();
    for (const group of this.#groups) await group.stop();
  }

  ringChanged(): void {
    const { otherHandler } = this.#environment;
    for (const runner of this.runners) {
      if (!otherHandler?.goesFirst()) runner.headStart.releaseAll();
      if (sharesKeys(runner.controller) || otherHandler?.appliesTo(runner.controller)) runner.sweep();
    }
  }

  /** A controller is listed while it has a problem, and always if it has a check of its own. */
  checks(): Checks {
    const listed = this.#problems().filter(({ runner, problem }) => problem ?? !!runner.controller.notReady);
    return Object.fromEntries(listed.map(({ runner, problem }) => [runner.controller.name, problem]));
  }

  metrics(): Metric[] {
    const elections = this.#groups.flatMap((group) => group.elections);
    return [
      {
        name: 'ovnkeeper_lock_held',
        help: 'Whether this server holds each lock that it contends for.',
        type: 'gauge',
        value: elections.map(({ lock, held }) => ({ labels: { lock }, value: Number(held) })),
      },
      {
        name: 'ovnkeeper_ring_nodes',
        help: 'Live nodes in each ring group.',
        type: 'gauge',
        value: Object.entries(this.#environment.sharding.sizes()).map(([group, value]) => ({
          labels: { group },
          value,
        })),
      },
      {
        name: 'ovnkeeper_controller_ready',
        help: 'Zero while a controller hangs, fails every time, cannot ask for its lock, or says that it is not ready.',
        type: 'gauge',
        value: this.#problems().map(({ runner, problem }) => ({
          labels: { controller: runner.controller.name },
          value: Number(problem === undefined),
        })),
      },
      ...queueMetrics(this.runners),
      ...this.runners.flatMap(({ controller }) => controller.metrics?.() ?? []),
    ];
  }

  #problems(): { runner: Runner; problem: string | undefined }[] {
    return this.#groups.flatMap((group) =>
      group.runners.map((runner) => ({
        runner,
        problem: group.electionOf(runner)?.problem ?? runner.problem,
      })),
    );
  }

  #hasCaughtUp(): boolean {
    const sharing = this.runners.filter(({ controller }) => sharesKeys(controller));
    return this.#environment.sharding.joined && !sharing.some((runner) => runner.busy || runner.sweeping);
  }
}
