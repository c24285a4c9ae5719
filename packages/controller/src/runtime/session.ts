import type { Checks, Metric } from '@ovnkeeper/service';
import { keepTrying, pollUntil, untilAborted } from '@ovnkeeper/work-queue';
import type { Context } from '../context.js';
import type { Controller } from '../controller.js';
import { ironicEvents } from '../ports/ironic-events.js';
import { NovaDelivery } from '../ports/nova-delivery.js';
import { portRevisions } from '../ports/port-revisions.js';
import { portWriter } from '../ports/port-writer.js';
import { RingMembership } from './ring-membership.js';
import type { Connected, Connections } from './connections.js';
import { RunnerGroup } from './runner-group.js';
import { queueMetrics } from './queue-metrics.js';
import { Runner, sharesKeys } from './runner.js';
import { SqlHealth } from './sql-health.js';

const LEADERS_WAIT_MS = 3000;

export interface ManagerSessionOptions {
  controllers: readonly Controller[];
  /** Undefined if no controller shares its keys. */
  ringGroup: string | undefined;
  /** Whether the controllers handle OVN's events. Only then can they stand in for Python, or for a dead server. */
  handlesEvents: boolean;
  lastProblem: Connections['lastProblem'];
}

/** A manager's life once its databases are open. */
export class ManagerSession {
  readonly context: Context;
  readonly #ring: RingMembership;
  readonly #sql = new SqlHealth();
  readonly #lastProblem: Connections['lastProblem'];
  /** In the order of stopping: each may leave work for those after it. */
  readonly #groups: RunnerGroup[];

  constructor(
    connected: Connected,
    { controllers, ringGroup, handlesEvents, lastProblem }: ManagerSessionOptions,
  ) {
    const { settings, logger, db, nb, sb, dryRun } = connected;
    this.#lastProblem = lastProblem;
    this.#ring = new RingMembership({
      db,
      settings,
      logger,
      group: dryRun ? undefined : ringGroup,
      shared: handlesEvents && settings.ovnkeeper.ring_mode === 'shared',
      canServe: () => nb.ready && sb.ready,
      onChange: () => this.#onRingChange(),
    });
    const nova = novaDelivery(connected, handlesEvents);
    const ironic = settings.ironic.enable_notifications ? connected.services.ironic : undefined;
    this.context = { ...connected, ring: this.#ring, ports: portWriter(db, nova, logger) };

    const stages = [
      [...controllers, handlesEvents && !dryRun && nova?.outboxReplay()],
      [nova?.sender()],
      [nova?.outboxCleanup(), portRevisions(), ironic && ironicEvents(ironic)],
    ];
    this.#groups = stages.map((stage) => {
      const runners = stage.flatMap((each) =>
        each ? new Runner(each, this.context, () => this.#sql.check()) : [],
      );
      return new RunnerGroup(runners, this.context);
    });
    nb.onReadyChange(() => this.#updateAvailability());
    sb.onReadyChange(() => this.#updateAvailability());
  }

  async run(signal: AbortSignal): Promise<void> {
    const { db, logger } = this.context;
    await keepTrying(
      () => this.#ring.load(),
      signal,
      (err) => logger.warn({ err }, 'cannot read the hash ring; retrying'),
    );
    if (signal.aborted) return;

    const stopped = new AbortController();
    void this.#sql.run(db, logger, () => this.#updateAvailability(), stopped.signal);
    // A leader may begin by reading the whole cloud, and ports that wait for their status come first.
    const caughtUp = pollUntil(() => signal.aborted || this.#hasCaughtUp(), LEADERS_WAIT_MS);
    for (const group of this.#groups) group.start(caughtUp);
    await Promise.all([this.#ring.run(signal), untilAborted(signal)]);
    // A key that we inherited waits for Python too, although it may be on the share that Python skips.
    if (this.#ring.isShared) for (const { headStart } of this.#runners()) headStart.releaseAll();
    for (const group of this.#groups) await group.stop();
    stopped.abort();
  }

  checks(): Checks {
    const { nb, sb } = this.context;
    const checks: Record<string, string | undefined> = {
      sql: this.#sql.problem,
      northbound: nb.ready ? undefined : this.#lastProblem.northbound,
      southbound: sb.ready ? undefined : this.#lastProblem.southbound,
      ring: this.#ring.joined ? undefined : 'not a member',
    };
    for (const { controller } of this.#runners()) {
      if (controller.notReady) checks[controller.name] = controller.notReady();
    }
    return checks;
  }

  metrics(): Metric[] {
    const { client } = this.context.nb;
    const locks = this.#groups.flatMap((group) => group.locks);
    return [
      {
        name: 'ovnkeeper_lock_held',
        help: 'Whether this server holds each lock that it contends for.',
        type: 'gauge',
        value: locks.map((lock) => ({ labels: { lock }, value: Number(client.holdsLock(lock)) })),
      },
      ...this.#ring.metrics(),
      ...queueMetrics(this.#runners()),
      ...this.#runners().flatMap(({ controller }) => controller.metrics?.() ?? []),
    ];
  }

  #runners(): Runner[] {
    return this.#groups.flatMap((group) => group.runners);
  }

  #hasCaughtUp(): boolean {
    const sharing = this.#runners().filter(({ controller }) => sharesKeys(controller));
    return this.#ring.joined && !sharing.some((runner) => runner.busy || runner.sweeping);
  }

  #updateAvailability(): void {
    const { nb, sb } = this.context;
    const basics = this.#sql.problem === undefined && nb.ready;
    for (const runner of this.#runners())
      runner.setAvailable(basics && (sb.ready || !runner.controller.southbound));
  }

  #onRingChange(): void {
    const pythonIsThere = this.#ring.pythonGoesFirst();
    for (const runner of this.#runners()) {
      if (!pythonIsThere) runner.headStart.releaseAll();
      if (sharesKeys(runner.controller) || runner.controller.yieldsToPython) runner.sweep();
    }
  }
}

function novaDelivery(connected: Connected, handlesEvents: boolean): NovaDelivery | undefined {
  const { settings, services, logger } = connected;
  if (!settings.DEFAULT.notify_nova_on_port_status_changes) return undefined;
  if (services.nova) return new NovaDelivery(services.nova, connected);
  if (handlesEvents) logger.warn({}, 'Nova will not hear of plugged ports: [nova] has no auth_type');
  return undefined;
}
