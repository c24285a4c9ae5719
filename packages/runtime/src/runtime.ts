import { Membership, type RingStore } from '@ovnkeeper/hashring';
import {
  connect,
  type Client,
  type ConnectOptions,
  type Database,
  type DatabaseSchema,
  type Replica,
} from '@ovnkeeper/ovsdb';
import { randomUUID } from 'node:crypto';
import { hostname } from 'node:os';
import { BaseRuntime, type BaseOptions } from './base-runtime.js';
import type { BaseContext, BaseController, BaseTurn, Columns, DeclaredReplica } from './controller.js';
import { allOrFirstError, type ColumnWish } from './databases.js';
import type { Environment, Sharding } from './environment.js';
import { ovsdbRingStore } from './ovsdb-ring-store.js';

const RESERVED_NAMES = ['logger', 'dryRun', 'ring', 'signal', 'lock'];

export interface DatabaseOptions extends Omit<
  ConnectOptions,
  'retry' | 'signal' | 'logger' | 'dryRun' | 'comment' | 'onConnectionError'
> {
  database: Database;
}

/** By the name under which controllers find each replica. Locks and the ring are kept in the first. */
export type DatabaseSet = Readonly<Record<string, DatabaseOptions>>;

type TablesOf<Options> = Options extends { database: Database<infer T> } ? T : never;

/** For each database: columns by table, or a function that picks them from the server's schema. */
export type ColumnSet<D extends DatabaseSet> = {
  readonly [Name in keyof D]?:
    Columns<TablesOf<D[Name]>> | ((schema: DatabaseSchema) => Columns<TablesOf<D[Name]>>);
};

type ReplicaOf<Options, Wish> = Wish extends (schema: never) => unknown
  ? Replica<TablesOf<Options>>
  : DeclaredReplica<TablesOf<Options>, Wish>;

/** A replica of each database, whose type has the columns `C` and no others. Write through its `client`. */
export type Context<D extends DatabaseSet, C = object> = BaseContext & {
  readonly [Name in keyof D]: ReplicaOf<D[Name], Name extends keyof C ? C[Name] : object>;
};

export type Turn<D extends DatabaseSet, C = object> = Context<D, C> & BaseTurn;

export interface Controller<
  D extends DatabaseSet,
  C extends ColumnSet<D> = ColumnSet<D>,
> extends BaseController<Context<D, NoInfer<C>>> {
  /** What it reads. Its keys wait while the first database, or one that is named here, is away. */
  readonly columns?: C;
}

/** Any controller of these databases, whichever columns it has declared. */
export interface AnyController<D extends DatabaseSet> extends BaseController<Context<D>> {
  readonly columns?: ColumnSet<D>;
}

/** Types a controller by the columns that it declares. `runtime.add` does so too, for one that is written in place. */
export function defineController<const D extends DatabaseSet, const C extends ColumnSet<D> = object>(
  _databases: D,
  controller: Controller<D, C>,
): AnyController<D> {
  return controller as AnyController<D>;
}

export interface RuntimeOptions<D extends DatabaseSet> extends BaseOptions {
  databases: D;
  /** Default: 60 s. */
  sweepIntervalMs?: number | undefined;
  ring?: {
    /** Default: `ovsdbRingStore` of the first database. */
    store?: RingStore | undefined;
    /** Default: 5 s. */
    heartbeatMs?: number | undefined;
    /** How long after its last heartbeat a server's keys go to the others. Default: 15 s. */
    expiryMs?: number | undefined;
  };
}

/**
 * Runs controllers beside OVSDB databases.
 *
 * @example
 * const databases = { nb: { database: northbound, remotes: 'tcp:127.0.0.1:6641' } };
 * await new Runtime({ databases, logger: console }).add(myController).run(signal);
 */
export class Runtime<const D extends DatabaseSet> extends BaseRuntime<Context<D>, AnyController<D>> {
  readonly #options: RuntimeOptions<D>;

  constructor(options: RuntimeOptions<D>) {
    const entries = Object.entries(options.databases);
    if (entries.length === 0) throw new TypeError('a runtime needs a database');
    const reserved = RESERVED_NAMES.find((name) => name in options.databases);
    if (reserved) throw new TypeError(`a database cannot be named ${reserved}: the context has that already`);
    super(options, Object.fromEntries(entries.map(([name, { database }]) => [name, database])));
    this.#options = options;
  }

  override add<const C extends ColumnSet<D> = object>(controller: Controller<D, C>): this;
  override add(...controllers: AnyController<D>[]): this;
  override add(...controllers: object[]): this {
    return super.add(...(controllers as AnyController<D>[]));
  }

  protected columnsOf({ columns = {} }: AnyController<D>): Readonly<Record<string, ColumnWish | undefined>> {
    return columns as Record<string, ColumnWish>;
  }

  protected async open(
    controllers: readonly AnyController<D>[],
    signal: AbortSignal,
  ): Promise<Environment<Context<D>, AnyController<D>>> {
    const { databases, sweepIntervalMs = 60_000 } = this.#options;
    const opened = await allOrFirstError(signal, (cancel) =>
      Object.entries(databases).map(async ([name, { database, ...own }]) => {
        const client = await this.databases.connect(
          name,
          (given) => connect(database, { ...own, ...given }),
          cancel,
        );
        const wishes = controllers.map((controller) => this.columnsOf(controller)[name]);
        const replica = await this.databases.monitor(name, client, wishes, cancel);
        if (!database.columns) this.#warnOfMissing(name, replica, wishes);
        return [name, replica] as const;
      }),
    );
    const [firstName, { client }] = opened[0]!;
    const ring = this.#ring(client, () => opened.every(([, replica]) => replica.ready));
    const base: BaseContext = { logger: this.logger, dryRun: this.dryRun, ring };
    return {
      context: { ...Object.fromEntries(opened), ...base } as Context<D>,
      lockClient: client,
      sharding: ring,
      sweepIntervalMs,
      stages: [controllers],
      needs: ({ columns = {} }) => [firstName, ...Object.keys(columns)],
    };
  }

  /** Without generated types, `add` could not tell a misspelt name. */
  #warnOfMissing(database: string, replica: Replica, wishes: readonly (ColumnWish | undefined)[]): void {
    for (const [table, columns = []] of wishes.flatMap((wish) =>
      Object.entries(typeof wish === 'object' ? wish : {}),
    )) {
      const missing = columns.filter((column) => !replica.has(table, column));
      if (missing.length > 0 || !replica.has(table)) {
        this.logger.warn(
          { database, table, columns: missing },
          "a controller reads what the server's schema lacks",
        );
      }
    }
  }

  #ring(client: Client, canServe: () => boolean): Sharding & BaseContext['ring'] {
    const group = this.ringGroup();
    if (group === undefined)
      return { joined: true, owns: () => true, sizes: () => ({}), run: async () => {} };
    const {
      store = ovsdbRingStore(client),
      heartbeatMs = 5000,
      expiryMs = 15_000,
    } = this.#options.ring ?? {};
    const member = new Membership({
      store,
      node: { id: randomUUID(), group, hostname: hostname() },
      heartbeatMs,
      expiryMs,
      refreshMs: Math.min(heartbeatMs, 1000),
      logger: this.logger,
      canServe,
      onChange: () => this.ringChanged(),
    });
    return {
      get joined() {
        return member.joined;
      },
      owns: (key) => member.owns(key),
      sizes: () => ({ [group]: member.ring.nodes.length }),
      run: (signal) => this.databases.asJob('ring', () => member.run(signal)),
    };
  }
}
