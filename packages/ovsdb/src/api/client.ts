import type { OvsdbError } from '../errors.js';
import type { DatabaseSchema } from '../schema.js';
import type { Condition, NameIn, Row, Tables, WaitOptions } from '../rows.js';
import type { PickColumns, Target, Transaction } from './transaction.js';

/** pino's shape. */
export type Logger = Record<'debug' | 'info' | 'warn' | 'error', (fields: object, message: string) => void>;

/** Paths of PEM files. They are read for each connection, so rotated certificates are picked up. */
export interface TlsOptions {
  keyFile: string;
  certFile: string;
  caFile: string;
  /** Open vSwitch checks only the chain, and certificates in the field often match no host. Default false. */
  verifyHostName?: boolean | undefined;
}

export interface ConnectOptions {
  /** `tcp:HOST:PORT`, `ssl:HOST:PORT` or `unix:PATH`; several as a list or separated by commas. */
  remotes: string | readonly string[];
  tls?: TlsOptions | undefined;
  /** Use only a cluster's leader, as locks and up-to-date reads need. Default true. */
  leaderOnly?: boolean | undefined;
  /** Keep trying until the first connection succeeds. Default false. A lost one is always retried. */
  retry?: boolean | undefined;
  /** Cancels the wait for the first connection. After that, end the client with `close`. */
  signal?: AbortSignal | undefined;
  /** For one remote to accept and identify itself, and without `retry` for an election to end. Default 10 s. */
  connectTimeoutMs?: number | undefined;
  /** The default for `commit`, `select`, `barrier`, `setConditions`, and to wait for a busy server. Default 180 s. */
  timeoutMs?: number | undefined;
  /** Silence before an echo is sent; as long again drops the connection. At least 1 s, or 0 for none. Default 60 s. */
  probeIntervalMs?: number | undefined;
  /** The longest pause between rounds of attempts. Default 8 s. */
  maxBackoffMs?: number | undefined;
  /** The largest row, or message other than an update, that is accepted. Default 256 MiB. */
  maxValueBytes?: number | undefined;
  /** Hears of connections, failures, and listeners that throw. */
  logger?: Logger | undefined;
  /**
   * Goes to the server's log with every transaction that writes, after the transaction's own comments.
   * A function is called within each such `commit`, so it sees the caller's `AsyncLocalStorage`.
   */
  comment?: string | (() => string | undefined) | undefined;
  /** If given, a transaction that would write is handed to it instead of being sent, and affects no row. */
  dryRun?: ((operations: readonly object[]) => void) | undefined;
  /** Called for each failed attempt and each lost connection. */
  onConnectionError?: ((error: OvsdbError) => void) | undefined;
}

/** Totals since `connect`, across connections. */
export interface Counters {
  /** Connections that were made and found fit. */
  readonly connections: number;
  /** Failed attempts and lost connections. */
  readonly connectionErrors: number;
  /** Transactions that were sent, those that only read included. */
  readonly transactions: number;
  /** Commits that ended in a `ConflictError`. */
  readonly conflicts: number;
  /** Commits that ended in any other error, sent or not. */
  readonly transactionErrors: number;
  /** Updates that replicas received after their download. One may hold many rows. */
  readonly updates: number;
  readonly bytesReceived: number;
}

export type Unsubscribe = () => void;

/**
 * A connection to one database that mends itself.
 *
 * @ts-expect-error Declared covariant, which cannot be proved, so that typed fits untyped. */
export interface Client<out T extends Tables = Tables> extends AsyncDisposable {
  /** The server's schema. It is replaced after an online conversion. */
  readonly schema: DatabaseSchema;
  /** True while there is a connection and every replica is current. */
  readonly connected: boolean;
  /** The remote in use, if any. */
  readonly remote: string | undefined;

  /** Resolves once the first download is complete. Waits for ever unless told otherwise. */
  monitor<const S extends MonitorSpec<T>>(
    tables: S,
    options?: MonitorOptions,
  ): Promise<Replica<Monitored<T, S>, T>>;
  transaction(): Transaction<T>;
  /** Reads rows from the server, with no replica. */
  select<K extends NameIn<T>, C extends NameIn<T[K]> = NameIn<T[K]>>(
    table: K,
    target: Target<T[K]>,
    columns?: readonly C[],
    options?: WaitOptions,
  ): Promise<readonly PickColumns<T[K], C>[]>;
  /** Resolves once every replica shows all that the server had committed at the time of the call. */
  barrier(options?: WaitOptions): Promise<void>;

  /**
   * Waits for the lock, runs `work` once, and releases the lock. `lost` aborts when the lock is lost or
   * `signal` aborts; `work` should then stop. To contend again, call this in a loop.
   */
  whileLocked<Result>(
    name: string,
    work: (lost: AbortSignal) => Promise<Result>,
    signal?: AbortSignal,
  ): Promise<Result>;
  /** Whether the lock is granted on the present connection. */
  holdsLock(name: string): boolean;

  /** Ends the connection, its replicas and its locks. Whatever is waiting is rejected. */
  close(): Promise<void>;
}

/** Every column, the named columns, or columns and a choice of rows. */
export type TableSpec<R = Row> =
  | true
  | readonly NameIn<R>[]
  | {
      readonly columns?: readonly NameIn<R>[];
      /** Only rows that meet at least one of these. An empty list selects no row. */
      readonly anyOf?: readonly Condition<R>[];
    };

export type MonitorSpec<T extends Tables = Tables> = { readonly [K in keyof T]?: TableSpec<T[K]> };

export interface MonitorOptions extends WaitOptions {
  /** Leave out named tables and columns that the server lacks, instead of failing. See `Replica.has`. */
  skipMissing?: boolean | undefined;
}

// Without `infer`, which the compiler cannot match between two installed copies of the package.
type ColumnsOf<R, Spec> = Spec extends readonly unknown[]
  ? Spec[number] & keyof R
  : Spec extends { readonly columns: readonly unknown[] }
    ? Spec['columns'][number] & keyof R
    : keyof R;

/** The tables and columns of `T` that the spec `S` names. */
export type Monitored<T extends Tables, S> = {
  readonly [K in keyof S & NameIn<T>]: PickColumns<T[K], ColumnsOf<T[K], Exclude<S[K], undefined>>>;
};

/** For a delete, `row` and `previous` are both the row as it last was. */
export type Change<R = Row> =
  | { readonly kind: 'insert'; readonly table: string; readonly row: R; readonly previous: undefined }
  | { readonly kind: 'update' | 'delete'; readonly table: string; readonly row: R; readonly previous: R };

export interface Index<out R = Row> {
  /** Every row with this key, so duplicates show. Later updates do not alter the array. */
  get(key: string): readonly R[];
  keys(): Iterable<string>;
  /** Stops keeping the index up to date. */
  close(): void;
}

/**
 * A local copy of some tables. It always holds a state that the server really had, and `ready` says
 * whether it is following the server now. Rows are frozen, and an unchanged row stays the same object.
 *
 * @ts-expect-error Declared covariant, which cannot be proved, so that typed fits untyped. */
export interface Replica<out T extends Tables = Tables, out Whole extends Tables = T> {
  readonly client: Client<Whole>;
  readonly ready: boolean;

  /** Whether this table, or this column of it, is both monitored and in the server's schema. */
  has(table: string, column?: string): boolean;
  get<K extends NameIn<T>>(table: K, uuid: string): T[K] | undefined;
  /** In no particular order. Later updates do not alter the array. */
  rows<K extends NameIn<T>>(table: K): readonly T[K][];
  count(table: NameIn<T>): number;
  /** Files each row under every key that `keysOf`, a pure function, gives for it. */
  index<K extends NameIn<T>>(table: K, keysOf: (row: T[K]) => readonly string[]): Index<T[K]>;

  /** Called for each changed row, after the whole update is applied. Not called for rows already held. */
  onChange<K extends NameIn<T>>(table: K, listener: (change: Change<T[K]>) => void): Unsubscribe;
  /** Called once for each update, with its changes to all tables, before the `onChange` listeners. */
  onUpdate(listener: (changes: readonly Change[]) => void): Unsubscribe;
  /** After a reconnection the difference is published first, and then `true`. */
  onReadyChange(listener: (ready: boolean) => void): Unsubscribe;

  /** Waits for ever unless told otherwise. */
  whenReady(options?: WaitOptions): Promise<void>;
  /** Resolves with a row of a ready replica that passes `test`. Waits for ever unless told otherwise. */
  waitFor<K extends NameIn<T>>(table: K, test: (row: T[K]) => boolean, options?: WaitOptions): Promise<T[K]>;
  /**
   * Replaces the `anyOf` of the named tables, and resolves once the replica reflects it. Rows that come
   * and go are reported as inserts and deletes. The change stands even if the wait is given up.
   */
  setConditions(
    conditions: { readonly [K in keyof Whole]?: readonly Condition<Whole[K]>[] | 'all' },
    options?: WaitOptions,
  ): Promise<void>;

  /** Stops following the server. The client stays open. */
  close(): void;
}
