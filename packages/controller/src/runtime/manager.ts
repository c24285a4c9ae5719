import { checkIsOvnCloud, type Extension, type Settings } from '@ovnkeeper/neutron';
import { ConfigError } from '@ovnkeeper/oslo-config';
import { northbound, southbound } from '@ovnkeeper/ovn';
import type { Report, UnitKey } from '@ovnkeeper/revision-sync';
import {
  BaseRuntime,
  type BaseOptions,
  type ColumnWish,
  type Environment,
  sweepTurns,
} from '@ovnkeeper/runtime';
import type { Checks, Metric } from '@ovnkeeper/service';
import { keepTrying } from '@ovnkeeper/work-queue';
import type { Context } from '../context.js';
import type { Controller } from '../controller.js';
import { ironicEvents } from '../ports/ironic-events.js';
import { NovaDelivery } from '../ports/nova-delivery.js';
import { portRevisions } from '../ports/port-revisions.js';
import { portWriter } from '../ports/port-writer.js';
import { PORTS_A_SWEEP } from '../shared/sweep-size.js';
import { brakeWatch } from './brake-watch.js';
import { LossWatch } from './loss-watch.js';
import { openNeutron, type Connected } from './open-neutron.js';
import { releaseWatch } from './release-watch.js';
import { RingMembership } from './ring-membership.js';
import { ServiceOutages } from './service-outages.js';
import { SERVICE_TYPES } from './services.js';
import { SqlConnection } from './sql-connection.js';

const WAITS = { sound: undefined, 'in doubt': 'briefly', lost: 'indefinitely' } as const;

export interface ManagerOptions extends BaseOptions {
  settings: Settings;
  /** Further kinds of unit, for `reconcile`, the revision loop and the audit. */
  extensions?: readonly Extension[] | undefined;
}

/**
 * Connects to Neutron's database and to OVN, and runs controllers.
 *
 * @example
 * await new Manager({ settings, logger }).add(...roles.events(settings), myController).run(signal);
 */
export class Manager extends BaseRuntime<Context, Controller> {
  readonly #basics: Pick<Context, 'settings' | 'logger' | 'dryRun'>;
  readonly #extensions: ManagerOptions['extensions'];
  readonly #sql: SqlConnection;
  readonly #outages = new ServiceOutages();

  constructor(options: ManagerOptions) {
    const { ring_heartbeat_interval, ring_node_timeout } = options.settings.ovnkeeper;
    if (ring_node_timeout <= ring_heartbeat_interval) {
      throw new ConfigError('[ovnkeeper] ring_node_timeout must be greater than ring_heartbeat_interval');
    }
    super(options, { northbound, southbound }, ['sql']);
    this.#basics = { settings: options.settings, logger: this.logger, dryRun: this.dryRun };
    this.#extensions = options.extensions;
    this.#sql = new SqlConnection(this.#basics, this.databases);
  }

  /** Writes resources to OVN. Call it after committing them to SQL, in place of Neutron's callbacks. */
  async reconcile(keys: readonly UnitKey[]): Promise<Report> {
    const { sync } = await this.context();
    this.databases.refuseWriteIfStopped();
    return this.databases.asJob('reconcile', () => sync.reconcile(keys));
  }

  /** Another service's outage would take every server out of service at once, so it shows only in the metrics. */
  override checks(): Checks {
    const checks = Object.entries(super.checks()).filter(
      ([name, why]) => !why || !this.#outages.holdsUp(name),
    );
    return Object.fromEntries(checks);
  }

  override metrics(): Metric[] {
    return [
      ...super.metrics(),
      this.#outages.metric(Object.keys(SERVICE_TYPES)),
      {
        name: 'ovnkeeper_writes_stopped',
        help: 'One while the SQL database has an unknown schema, is read-only or is cut off from its cluster.',
        type: 'gauge',
        value: Number(this.databases.writesStopped !== undefined),
      },
    ];
  }

  protected columnsOf({ northbound, southbound }: Controller): Record<string, ColumnWish | undefined> {
    return { northbound, southbound };
  }

  protected async open(
    controllers: readonly Controller[],
    signal: AbortSignal,
  ): Promise<Environment<Context, Controller>> {
    const { databases, logger, dryRun } = this;
    const { ovnkeeper, ironic } = this.#basics.settings;
    checkIsOvnCloud(this.#basics.settings);
    const connected = await openNeutron(
      {
        ...this.#basics,
        databases,
        sql: this.#sql,
        outages: this.#outages,
        controllers,
        extensions: this.#extensions,
      },
      signal,
    );
    const { nb, sb, services } = connected;

    // An embedding API calls `reconcile` in place of Neutron's own writes, which nothing holds up either.
    const writers = controllers.filter((each) => each.whileNorthboundIsLost === 'writes');
    const contents = new LossWatch(connected, databases, ['reconcile', ...writers.map(({ name }) => name)]);
    await keepTrying(
      () => contents.lookForEarlierLoss(),
      signal,
      (err) => logger.warn({ err }, 'cannot tell whether the northbound database is lost; retrying'),
    );

    const standsInForPython = controllers.some((each) => each.standsInForPython);
    const ring = new RingMembership({
      ...connected,
      group: this.ringGroup(),
      shared: standsInForPython && ovnkeeper.ring_mode === 'shared',
      canServe: () => nb.ready && sb.ready && databases.writesStopped === undefined,
      onChange: () => this.ringChanged(),
    });
    await keepTrying(
      () => ring.load(),
      signal,
      (err) => logger.warn({ err }, 'cannot read the hash ring; retrying'),
    );

    // Any controller may edit a port, so every server replays what a dead one owed to Nova.
    const nova = novaDelivery(connected, standsInForPython);
    const ironicClient = ironic.enable_notifications ? services.ironic : undefined;
    const stages = [
      [
        ...controllers,
        brakeWatch(connected.sync),
        contents.controller(),
        releaseWatch(),
        dryRun ? undefined : nova?.outboxReplay(),
      ],
      [nova?.sender()],
      [nova?.outboxCleanup(), portRevisions(), ironicClient && ironicEvents(ironicClient)],
    ];
    return {
      context: { ...connected, ring, contents, ports: portWriter(connected, nova) },
      lockClient: nb.client,
      sharding: ring,
      sweepIntervalMs: ovnkeeper.sweep_interval * 1000,
      sweepStretch: ({ sweepsWholeCloud }) =>
        sweepsWholeCloud ? sweepTurns(nb.count('Logical_Switch_Port'), PORTS_A_SWEEP) : 1,
      stages: stages.map((stage) => stage.filter((each) => each !== undefined)),
      otherHandler: {
        headStartMs: ovnkeeper.python_head_start * 1000,
        // A key that we inherited waits for Python too, although it may be on the share that Python skips.
        releasesAtStop: ring.isShared,
        appliesTo: ({ yieldsToPython = false }) => yieldsToPython,
        goesFirst: (row) => ring.pythonGoesFirst(row),
      },
      holdsBack: ({ whileNorthboundIsLost }) =>
        whileNorthboundIsLost === 'waits' ? WAITS[contents.state] : undefined,
      needs: ({ southbound }) => ['sql', 'northbound', ...(southbound ? ['southbound'] : [])],
    };
  }

  protected override batchFailed(): void {
    this.#sql.check();
  }
}

function novaDelivery(connected: Connected, isExpected: boolean): NovaDelivery | undefined {
  const { settings, services, logger } = connected;
  if (!settings.DEFAULT.notify_nova_on_port_status_changes) return undefined;
  if (services.nova) return new NovaDelivery(services.nova, connected);
  if (isExpected) logger.warn({}, 'Nova will not hear of plugged ports: [nova] has no auth_type');
  return undefined;
}
