import { clientFromConfig, type ServiceClient } from '@ovnkeeper/keystone';
import {
  connectDatabase,
  connectNorthbound,
  connectSouthbound,
  DatabaseError,
  neutronModel,
  sqlRevisionStore,
  type Database,
  type OvnConnectOptions,
  type Settings,
} from '@ovnkeeper/neutron';
import { chassisFacts, type Chassis, type Northbound, type Southbound } from '@ovnkeeper/ovn';
import type { Client, Logger, MonitorSpec, Replica, Tables } from '@ovnkeeper/ovsdb';
import { monitoredColumns, Reconciler } from '@ovnkeeper/revision-sync';
import { describeError } from '@ovnkeeper/service';
import { pause } from '@ovnkeeper/work-queue';
import type { Context } from '../context.js';
import type { Controller } from '../controller.js';
import { describeOperations } from './describe-operations.js';
import { dryDatabase, dryLogger, DryReconciler, dryService } from './dry-run.js';
import { withFields } from './logging.js';

const SQL_RETRY_MS = 1000;
const SERVICE_TYPES = { nova: 'compute', placement: 'placement', ironic: 'baremetal' } as const;
const CHASSIS_FACTS = { Chassis: ['name', 'hostname', 'other_config'] };

type ColumnLists = Readonly<Record<string, readonly string[] | undefined>>;
export type Connected = Omit<Context, 'ports' | 'ring'>;

/** Opens what a context is made of, waiting for whatever is down. */
export class Connections {
  /** Why each database was last out of reach. */
  readonly lastProblem = { sql: 'connecting', northbound: 'connecting', southbound: 'connecting' };
  readonly #settings: Settings;
  readonly #logger: Logger;
  readonly #logWrite: Logger['info'] | undefined;
  readonly #closers: (() => Promise<void>)[] = [];

  constructor(settings: Settings, logger: Logger, dryRun: boolean) {
    this.#settings = settings;
    this.#logger = dryRun ? dryLogger(logger) : logger;
    this.#logWrite = dryRun ? (fields, message) => this.#logger.info(fields, message) : undefined;
  }

  /** Throws for a mistake in the settings, and when the signal aborts. */
  async open(controllers: readonly Controller[], signal: AbortSignal): Promise<Connected> {
    const settings = this.#settings;
    const [db, nbClient, sbClient] = await allOrFirstError(signal, (cancel) => [
      this.#openSql(cancel),
      this.#openOvsdb('northbound', connectNorthbound, cancel),
      this.#openOvsdb('southbound', connectSouthbound, cancel),
    ]);

    const model = neutronModel({ db, settings, chassis: () => chassis() });
    const nbColumns = [
      monitoredColumns(model, nbClient.schema),
      ...controllers.map((each) => each.northbound),
    ];
    const sbColumns = [CHASSIS_FACTS, ...controllers.map((each) => each.southbound)];
    const [nb, sb] = await Promise.all([
      monitor<Northbound>(nbClient, nbColumns, signal),
      monitor<Southbound>(sbClient, sbColumns, signal),
    ]);
    const chassis = followChassis(sb);

    const graceMs = settings.ovnkeeper.grace_period * 1000;
    const engine = { client: nbClient, replica: nb, model, revisions: sqlRevisionStore(db), graceMs };
    const sync = this.#logWrite ? new DryReconciler(engine, this.#logWrite) : new Reconciler(engine);
    const dryRun = this.#logWrite !== undefined;
    return { settings, logger: this.#logger, dryRun, db, nb, sb, chassis, sync, services: this.#services() };
  }

  async close(): Promise<void> {
    await Promise.allSettled(this.#closers.splice(0).map((close) => close()));
  }

  async #openSql(signal: AbortSignal): Promise<Database> {
    for (;;) {
      signal.throwIfAborted();
      try {
        const db = await connectDatabase(this.#settings);
        this.#closers.push(() => db.destroy());
        this.lastProblem.sql = 'waiting for OVN';
        return this.#logWrite ? dryDatabase(db, this.#logWrite) : db;
      } catch (error) {
        if (!(error instanceof DatabaseError && error.reason === 'unreachable')) throw error;
        const problem = error.message;
        if (problem !== this.lastProblem.sql) this.#logger.warn({ problem }, 'waiting for the SQL database');
        this.lastProblem.sql = problem;
        await pause(SQL_RETRY_MS, signal);
      }
    }
  }

  async #openOvsdb<T extends Tables>(
    database: 'northbound' | 'southbound',
    connect: (settings: Settings, options: OvnConnectOptions) => Promise<Client<T>>,
    signal: AbortSignal,
  ): Promise<Client<T>> {
    const logWrite = this.#logWrite;
    const client = await connect(this.#settings, {
      retry: true,
      signal,
      logger: withFields(this.#logger, { database }),
      onConnectionError: (error) => void (this.lastProblem[database] = describeError(error)),
      dryRun:
        logWrite &&
        ((operations) => {
          for (const change of describeOperations(operations))
            logWrite({ database, change }, 'would write to OVN');
        }),
    });
    this.#closers.push(() => client.close());
    this.lastProblem[database] = 'not loaded yet';
    return client;
  }

  /** Each is made when first asked for, so that a mistake in an unused section stops nothing. */
  #services(): Context['services'] {
    const clients = new Map<string, ServiceClient | undefined>();
    const clientOf = (name: keyof typeof SERVICE_TYPES): ServiceClient | undefined => {
      if (!clients.has(name)) {
        const client = clientFromConfig(this.#settings[name], SERVICE_TYPES[name]);
        if (client) this.#closers.push(() => client.close());
        clients.set(name, client && this.#logWrite ? dryService(name, client, this.#logWrite) : client);
      }
      return clients.get(name);
    };
    return {
      get nova() {
        return clientOf('nova');
      },
      get placement() {
        return clientOf('placement');
      },
      get ironic() {
        return clientOf('ironic');
      },
    };
  }
}

/** Like `Promise.all`, but the first failure cancels the others, and all have ended when it is thrown. */
async function allOrFirstError<const Tasks extends readonly Promise<unknown>[]>(
  signal: AbortSignal,
  start: (cancel: AbortSignal) => Tasks,
): Promise<{ -readonly [Index in keyof Tasks]: Awaited<Tasks[Index]> }> {
  const failed = new AbortController();
  const tasks = start(AbortSignal.any([signal, failed.signal]));
  try {
    return await Promise.all(tasks);
  } catch (error) {
    failed.abort();
    await Promise.allSettled(tasks);
    throw error;
  }
}

/** One replica with every column that anyone asked for, less those that this version of OVN lacks. */
async function monitor<T extends Tables>(
  client: Client<T>,
  wishes: readonly (ColumnLists | undefined)[],
  signal: AbortSignal,
): Promise<Replica<T>> {
  const spec: Record<string, string[]> = {};
  for (const [table, columns = []] of wishes.flatMap((wish) => Object.entries(wish ?? {}))) {
    spec[table] = [...new Set([...(spec[table] ?? []), ...columns])];
  }
  return (await client.monitor(spec as MonitorSpec<T>, {
    skipMissing: true,
    signal,
  })) as unknown as Replica<T>;
}

function followChassis(sb: Replica<Southbound>): () => readonly Chassis[] {
  let facts: Chassis[] | undefined;
  // Not `onChange`: this must be current before any controller's listener runs.
  sb.onUpdate((changes) => {
    if (changes.some(({ table }) => table === 'Chassis')) facts = undefined;
  });
  return () => (facts ??= sb.rows('Chassis').map(chassisFacts));
}
