import type { Database, Logger } from '@ovnkeeper/ovsdb';
import type { Checks, Metric, Reply } from '@ovnkeeper/service';
import { endsWithin, pause, Wakeup } from '@ovnkeeper/work-queue';
import { setMaxListeners } from 'node:events';
import { checkDefinition } from './check-definition.js';
import { sharesKeys, type BaseContext, type BaseController } from './controller.js';
import { Databases, type ColumnWish } from './databases.js';
import { dryLogger } from './dry-run.js';
import type { Environment } from './environment.js';
import { RuntimeSession } from './session.js';

const CLOSE_MS = 3000;
const IDLE_POLL_MS = 10;
/** A look can end in a write, whose change only the next look sees. */
const IDLE_LOOKS = 2;
const LONGEST_GROUP_NAME = 256;

export interface BaseOptions {
  logger: Logger;
  /** Logs every write in place of making it. No lock is taken and no ring is joined. */
  dryRun?: boolean | undefined;
  /**
   * The servers of a group share their keys, so all must run the same `ring` controllers.
   * By default the group is named after those controllers.
   */
  ringGroup?: string | undefined;
  /** The program's name, for the comment on each OVSDB write. Default: that of the running script. */
  command?: string | undefined;
}

/** Runs controllers. A subclass opens the databases and says what a context is made of. */
export abstract class BaseRuntime<Context extends BaseContext, Controller extends BaseController<Context>> {
  protected readonly databases: Databases;
  protected readonly logger: Logger;
  protected readonly dryRun: boolean;
  readonly #ringGroup: string | undefined;
  readonly #ovsdb: Readonly<Record<string, Database>>;
  readonly #controllers: Controller[] = [];
  /** What `enqueue` was given before there were queues. */
  readonly #earlyKeys: { name: string; key: string }[] = [];
  readonly #connected = new Wakeup();
  readonly #ended = new AbortController();
  #hasStarted = false;
  #environment: Environment<Context, Controller> | undefined;
  #session: RuntimeSession | undefined;

  /** `others` names the databases that are not OVSDB, whose state the subclass reports. */
  protected constructor(
    options: BaseOptions,
    ovsdb: Readonly<Record<string, Database>>,
    others: readonly string[] = [],
  ) {
    const { command, dryRun = false } = options;
    this.dryRun = dryRun;
    this.logger = dryRun ? dryLogger(options.logger) : options.logger;
    this.databases = new Databases({
      names: [...others, ...Object.keys(ovsdb)],
      logger: this.logger,
      dryRun,
      command,
    });
    this.#ringGroup = options.ringGroup;
    this.#ovsdb = ovsdb;
    setMaxListeners(0, this.#ended.signal);
  }

  /** Throws at once for a definition that could never work. */
  add(...controllers: Controller[]): this {
    if (this.#hasStarted) throw new Error('add controllers before the manager runs');
    for (const controller of controllers) {
      checkDefinition(controller, this.columnsOf(controller), this.#ovsdb);
      if (this.#controllers.some(({ name }) => name === controller.name)) {
        throw new Error(`there is already a controller named ${controller.name}`);
      }
      this.#controllers.push(controller);
    }
    return this;
  }

  /**
   * Works until the signal aborts, then leaves the ring, flushes and disconnects. It waits for a
   * database that is down, and rejects only for what waiting cannot mend, such as a wrong password.
   */
  async run(signal: AbortSignal): Promise<void> {
    if (this.#hasStarted) throw new Error('a manager runs once');
    this.#hasStarted = true;
    try {
      const environment = await this.open(this.#controllers, signal);
      signal.throwIfAborted();
      this.#session = new RuntimeSession(environment, this.databases, () => this.batchFailed?.());
      this.#environment = environment;
      for (const { name, key } of this.#earlyKeys.splice(0)) this.enqueue(name, key);
      this.#connected.ring();
      await this.#session.run(signal);
    } catch (error) {
      if (!signal.aborted) throw error;
    } finally {
      this.#ended.abort(new Error('the manager has stopped'));
      await endsWithin(CLOSE_MS, this.databases.close());
    }
  }

  /** Resolves once the replicas are loaded. Rejects if `run` has ended. */
  async context(): Promise<Context> {
    while (!this.#environment && !this.#ended.signal.aborted) await this.#connected.wait(this.#ended.signal);
    if (!this.#environment || this.#ended.signal.aborted) throw this.#ended.signal.reason;
    return this.#environment.context;
  }

  /** Asks a controller to look at a key. A key that is another server's is only remembered: tell every server. */
  enqueue(name: string, key: string): void {
    this.#expectKeyed(name);
    if (this.#session) this.#session.runners.find(({ controller }) => controller.name === name)?.enqueue(key);
    else this.#earlyKeys.push({ name, key });
  }

  /** Asks a controller for its keys now, rather than at its next sweep. */
  sweep(name: string): void {
    this.#expectKeyed(name);
    this.#session?.runners.find(({ controller }) => controller.name === name)?.sweep();
  }

  /**
   * Resolves once every change so far has been seen and no key is queued, running or waiting for a retry.
   * It does not wait for a controller's `run`. Rejects if the manager stops.
   */
  async idle(): Promise<void> {
    const { signal } = this.#ended;
    await this.context();
    for (let looks = 0; looks < IDLE_LOOKS;) {
      await this.databases.barrier(signal);
      await pause(IDLE_POLL_MS, signal);
      signal.throwIfAborted();
      looks = this.#session?.idle ? looks + 1 : 0;
    }
  }

  /** By name, why each part is not ready; undefined for a part that is. */
  checks(): Checks {
    const checks = { ...this.databases.checks() };
    if (this.#environment) checks.ring = this.#environment.sharding.joined ? undefined : 'not a member';
    // A controller that is named like a database must not hide its problem.
    for (const [name, problem] of Object.entries(this.#session?.checks() ?? {})) checks[name] ??= problem;
    return checks;
  }

  metrics(): Metric[] {
    return [
      {
        name: 'ovnkeeper_database_ready',
        help: 'Whether each database can be used: SQL answers, or a replica is following its server.',
        type: 'gauge',
        value: Object.entries(this.databases.checks()).map(([database, problem]) => ({
          labels: { database },
          value: Number(problem === undefined),
        })),
      },
      ...(this.#session?.metrics() ?? []),
    ];
  }

  /** Offers a GET to the controllers. Undefined if none knows the path. */
  async http(url: URL): Promise<Reply | undefined> {
    for (const controller of this.#controllers) {
      if (!controller.http) continue;
      const context = this.#environment?.context;
      if (!context) return { status: 503, body: { error: 'the server is still connecting' } };
      const reply = await this.databases.asJob(controller.name, () => controller.http?.(url, context));
      if (reply) return reply;
    }
    return undefined;
  }

  /** The columns that a controller reads, by database. */
  protected abstract columnsOf(controller: Controller): Readonly<Record<string, ColumnWish | undefined>>;

  /** Waits for whatever is down. Throws for a mistake in the settings, and when the signal aborts. */
  protected abstract open(
    controllers: readonly Controller[],
    signal: AbortSignal,
  ): Promise<Environment<Context, Controller>>;

  /** A failure may be the first sign that a database has gone. */
  protected batchFailed?(): void;

  protected ringChanged(): void {
    this.#session?.ringChanged();
  }

  /** Undefined if there is no ring to join. */
  protected ringGroup(): string | undefined {
    const names = this.#controllers.filter(sharesKeys).map(({ name }) => name);
    if (this.dryRun || names.length === 0) return undefined;
    return this.#ringGroup ?? `ovnkeeper:${names.sort().join(',')}`.slice(0, LONGEST_GROUP_NAME);
  }

  #expectKeyed(name: string): void {
    if (!this.#controllers.some((controller) => controller.name === name && !!controller.reconcile)) {
      throw new Error(`there is no controller named ${name} that has a reconcile`);
    }
  }
}
