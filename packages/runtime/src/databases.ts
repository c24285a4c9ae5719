import {
  describeWriter,
  type Client,
  type ConnectOptions,
  type DatabaseSchema,
  type Logger,
  type MonitorSpec,
  type Replica,
  type Tables,
} from '@ovnkeeper/ovsdb';
import { describeError, type Checks } from '@ovnkeeper/service';
import { AsyncLocalStorage } from 'node:async_hooks';
import { describeOperations } from './describe-operations.js';
import { withFields } from './logging.js';

type ColumnLists = Readonly<Record<string, readonly string[] | undefined>>;
/** Columns by table, or a function that picks them from the server's schema. */
export type ColumnWish = ColumnLists | ((schema: DatabaseSchema) => ColumnLists);

export interface DatabasesOptions {
  names: readonly string[];
  logger: Logger;
  dryRun: boolean;
  command: string | undefined;
}

/** Keeps controllers from writing to one database. */
export interface Fence {
  readonly reason: string;
  /** Whether this job may write all the same. */
  admits(job: string): boolean;
}

/** A server's databases: opens those that speak OVSDB, and knows of each whether it can be used. */
export class Databases {
  readonly #options: DatabasesOptions;
  /** Why each was last out of reach. */
  readonly #problems: Map<string, string | undefined>;
  readonly #replicas = new Map<string, Replica>();
  readonly #listeners = new Set<() => void>();
  readonly #closers: (() => Promise<void>)[] = [];
  readonly #fences = new Map<string, Fence>();
  readonly #job = new AsyncLocalStorage<string>();
  #writesStopped: string | undefined;

  constructor(options: DatabasesOptions) {
    this.#options = options;
    this.#problems = new Map(options.names.map((name) => [name, 'connecting']));
  }

  /** Why nothing may be written anywhere, if that is so. */
  get writesStopped(): string | undefined {
    return this.#writesStopped;
  }

  /** The job from which the present call follows. */
  get job(): string | undefined {
    return this.#job.getStore();
  }

  problemOf(name: string): string | undefined {
    return this.#replicas.get(name)?.ready ? undefined : this.#problems.get(name);
  }

  checks(): Checks {
    return Object.fromEntries(this.#options.names.map((name) => [name, this.problemOf(name)]));
  }

  /** Gives the state of a database that is not OVSDB. With `stopsWrites`, leaders step down and commits fail. */
  report(name: string, problem: string | undefined, { stopsWrites = false } = {}): void {
    this.#problems.set(name, problem);
    this.#writesStopped = stopsWrites ? problem : undefined;
    this.#announce();
  }

  /** Puts up a fence, or with undefined takes it down. */
  fence(database: string, fence: Fence | undefined): void {
    if (fence) this.#fences.set(database, fence);
    else this.#fences.delete(database);
    this.#announce();
  }

  refuseWriteIfStopped(): void {
    if (this.#writesStopped !== undefined) throw new Error(`writes are stopped: ${this.#writesStopped}`);
  }

  onChange(listener: () => void): () => void {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  /** Every OVSDB write that follows from `work`, through whichever layers, names this job in its comment. */
  asJob<Result>(job: string, work: () => Result): Result {
    return this.#job.run(job, work);
  }

  /** `dial` passes the options on to `connect`, which then waits for a server that is down. */
  async connect<T extends Tables>(
    database: string,
    dial: (options: Omit<ConnectOptions, 'remotes' | 'tls'>) => Promise<Client<T>>,
    signal: AbortSignal,
  ): Promise<Client<T>> {
    const { dryRun, command } = this.#options;
    const logger = withFields(this.#options.logger, { database });
    const logWrites = (operations: readonly object[]): void => {
      const controller = this.job;
      for (const change of describeOperations(operations, this.#replicas.get(database)))
        logger.info({ controller, change }, 'would write to OVN');
    };
    const client = await dial({
      retry: true,
      signal,
      logger,
      onConnectionError: (error) => void this.#problems.set(database, describeError(error)),
      dryRun: dryRun ? logWrites : undefined,
      // It is asked for by each commit that writes, and by no other.
      comment: () => {
        this.refuseWriteIfStopped();
        const [fence, job] = [this.#fences.get(database), this.job];
        if (fence && job !== undefined && !fence.admits(job))
          throw new Error(`writes are stopped: ${fence.reason}`);
        return describeWriter({ command, job });
      },
    });
    this.closeAtEnd(() => client.close());
    this.#problems.set(database, 'not loaded yet');
    return client;
  }

  /** One replica with every column that anyone asked for, less those that the server's version lacks. */
  async monitor<T extends Tables>(
    database: string,
    client: Client<T>,
    wishes: readonly (ColumnWish | undefined)[],
    signal: AbortSignal,
  ): Promise<Replica<T>> {
    const spec: Record<string, string[]> = {};
    for (const wish of wishes) {
      const lists = typeof wish === 'function' ? wish(client.schema) : wish;
      for (const [table, columns = []] of Object.entries(lists ?? {})) {
        spec[table] = [...new Set([...(spec[table] ?? []), ...columns])];
      }
    }
    const replica = (await client.monitor(spec as MonitorSpec<T>, {
      skipMissing: true,
      signal,
    })) as unknown as Replica;
    this.#replicas.set(database, replica);
    replica.onReadyChange(() => this.#announce());
    return replica as unknown as Replica<T>;
  }

  /** Resolves once the replicas show all that their servers had committed. */
  async barrier(signal: AbortSignal): Promise<void> {
    await Promise.all([...this.#replicas.values()].map(({ client }) => client.barrier({ signal })));
  }

  closeAtEnd(close: () => Promise<void>): void {
    this.#closers.push(close);
  }

  async close(): Promise<void> {
    await Promise.allSettled(this.#closers.splice(0).map((close) => close()));
  }

  #announce(): void {
    for (const listener of this.#listeners) listener();
  }
}

/**
 * Like `Promise.all`, but the first failure cancels the others, and all have ended when it is thrown.
 * @internal
 */
export async function allOrFirstError<const Tasks extends readonly Promise<unknown>[]>(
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
