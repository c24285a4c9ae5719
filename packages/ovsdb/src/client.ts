import type { Client, ConnectOptions, Counters, MonitorOptions, MonitorSpec, Replica } from './api/client.js';
import type { Database, Row, Tables, WaitOptions } from './rows.js';
import type { CommitOptions, Target } from './api/transaction.js';
import { shareAcrossCopies } from './copies.js';
import { ConflictError, ConnectionError, NotLockOwnerError, OvsdbError, RefusedError } from './errors.js';
import { Locks } from './locks.js';
import { DEFAULTS, Dialer, type Session } from './net/dialer.js';
import { tablesOfOrphans } from './orphans.js';
import { LiveReplica } from './replica/replica.js';
import { TableSelection } from './replica/selection.js';
import { checkResults, classify, outcomeUnknown } from './results.js';
import type { DatabaseSchema } from './schema.js';
import { commentOperation, TransactionBuilder } from './transaction.js';
import { abortable, Waiters, withDeadline } from './waiting.js';
import type { JsonObject } from './wire/json.js';

const WRITES: unknown[] = ['insert', 'update', 'mutate', 'delete'];

/**
 * Connects to one database. The client keeps the process alive until it is closed.
 *
 * ```ts
 * const client = await connect(northbound, { remotes: 'tcp:10.0.0.1:6641,tcp:10.0.0.2:6641' });
 * ```
 */
export async function connect<T extends Tables = Tables>(
  database: Database<T>,
  options: ConnectOptions,
): Promise<Client<T>> {
  const dialer = new Dialer(database.name, options);
  // Row types exist only for the compiler. At run time the server's schema checks everything.
  return new LiveClient(dialer, await dialer.first(), options) as unknown as Client<T>;
}

/**
 * Replaces the client's remotes. A connection to one that stays is kept; any other ends, as if lost, and
 * the replicas catch up from the next. Remotes that are not valid throw, and change nothing.
 */
export function setRemotes(client: Client, remotes: ConnectOptions['remotes']): void {
  live(client).setRemotes(remotes);
}

/** A snapshot, for metrics. */
export function countersOf(client: Client): Counters {
  return live(client).counters;
}

function live(client: object): LiveClient {
  if (client instanceof LiveClient) return client;
  throw new OvsdbError('this needs a client that connect() returned');
}

/** Implements `Client`, where the methods are described. */
class LiveClient {
  static {
    shareAcrossCopies(this, 'ovsdb/LiveClient');
  }

  readonly #dialer: Dialer;
  readonly #options: ConnectOptions;
  readonly #timeoutMs: number;
  readonly #replicas = new Set<LiveReplica>();
  readonly #locks = new Locks((signal) => this.#whenConnected(signal));
  readonly #waiters = new Waiters();
  readonly #closing = new AbortController();
  /** The latest session, which may have ended. */
  #session: Session;
  #reconnecting: Promise<void> | undefined;

  constructor(dialer: Dialer, session: Session, options: ConnectOptions) {
    this.#dialer = dialer;
    this.#options = options;
    this.#timeoutMs = options.timeoutMs ?? DEFAULTS.timeoutMs;
    this.#session = session;
    this.#adopt(session);
  }

  get schema(): DatabaseSchema {
    return this.#session.schema;
  }

  get connected(): boolean {
    return !this.#session.connection.error && ![...this.#replicas].some(({ state }) => state === 'stale');
  }

  get remote(): string | undefined {
    const { error, remote } = this.#session.connection;
    return error ? undefined : remote.text;
  }

  get counters(): Counters {
    return { ...this.#dialer.counters };
  }

  setRemotes(remotes: ConnectOptions['remotes']): void {
    this.#dialer.setRemotes(remotes);
  }

  async monitor(tables: MonitorSpec, options: MonitorOptions = {}): Promise<Replica> {
    this.#closing.signal.throwIfAborted();
    const replica = new LiveReplica(
      {
        client: this as unknown as Client,
        logger: this.#options.logger,
        timeoutMs: this.#timeoutMs,
        stateChanged: () => {
          if (replica.state === 'closed') this.#replicas.delete(replica);
          this.#waiters.notify();
        },
      },
      new TableSelection(tables, options.skipMissing ?? false),
    );
    this.#replicas.add(replica);
    if (!this.#session.connection.error) void replica.attach(this.#session);
    try {
      await replica.whenReady(options);
      return replica;
    } catch (error) {
      replica.close();
      throw error;
    }
  }

  transaction(): TransactionBuilder {
    return new TransactionBuilder(this.schema, (operations, options) =>
      this.#transact(operations, options).catch((error: unknown) => {
        this.#dialer.counters[error instanceof ConflictError ? 'conflicts' : 'transactionErrors']++;
        throw error;
      }),
    );
  }

  async select(
    table: string,
    target: Target<Row>,
    columns?: readonly string[],
    options?: WaitOptions,
  ): Promise<readonly Row[]> {
    const transaction = this.transaction();
    const selection = transaction.select(table, target, columns);
    await transaction.commit(options);
    return selection.rows;
  }

  // The server sends all waiting updates before it answers a transaction, even an empty one.
  barrier(options?: WaitOptions): Promise<void> {
    return this.transaction().commit(options);
  }

  whileLocked<T>(name: string, work: (lost: AbortSignal) => Promise<T>, signal?: AbortSignal): Promise<T> {
    return this.#locks.whileLocked(name, work, signal);
  }

  holdsLock(name: string): boolean {
    return this.#locks.holds(name);
  }

  async close(): Promise<void> {
    const error = new ConnectionError('closed', `the client of ${this.schema.name} is closed`);
    this.#closing.abort(error);
    this.#session.connection.close('closed', 'the client is closed');
    for (const replica of this.#replicas) replica.end(error);
    this.#waiters.notify();
    await this.#reconnecting;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  #adopt(session: Session): void {
    const { connection } = session;
    this.#session = session;
    if (this.#closing.signal.aborted) connection.close('closed', 'the client is closed');
    if (connection.error) return this.#lost(connection.error);
    connection.onClose = (error) => this.#lost(error);
    connection.onLockNotice = (name, granted) => this.#locks.noticed(name, granted);
    for (const replica of this.#replicas) void replica.attach(session);
    this.#waiters.notify();
  }

  #lost(error: ConnectionError): void {
    // No listener runs until every replica has stopped calling itself ready.
    const announcements = [...this.#replicas].map((replica) => replica.detach());
    this.#locks.disconnected(error);
    for (const announce of announcements) announce();
    const { signal } = this.#closing;
    if (signal.aborted) return;
    this.#reconnecting = this.#dialer.after(error, signal).then(
      (session) => this.#adopt(session),
      (failure: unknown) => {
        if (!signal.aborted) throw failure;
      },
    );
  }

  #whenConnected(signal: AbortSignal | undefined): Promise<Session> {
    return this.#waiters.until(() => {
      this.#closing.signal.throwIfAborted();
      return this.connected && this.#session;
    }, signal);
  }

  async #transact(operations: readonly JsonObject[], options: CommitOptions): Promise<JsonObject[]> {
    const { dryRun } = this.#options;
    const writes = operations.some(({ op }) => WRITES.includes(op));
    this.#warnOfOrphans(operations);
    if (writes && dryRun) {
      dryRun(operations);
      return [];
    }
    // It comes last, so that the caller's operations keep their positions.
    const params = [this.schema.name, ...operations, ...(writes ? this.#comment() : [])];
    const limits = { signal: options.signal, timeoutMs: options.timeoutMs ?? this.#timeoutMs };
    return withDeadline(this.schema.name, limits, async (signal) => {
      for (;;) {
        this.#checkLocks(operations);
        const { connection } = await this.#whenConnected(signal);
        signal.throwIfAborted();
        if (connection.error) continue;
        connection.counters.transactions++;
        const request = connection.request('transact', params, { cancel: signal, onSent: options.onSent });
        const outcome = await abortable(request, signal).then(
          (reply) => ({ reply }),
          (error: unknown) => ({ error }),
        );
        if ('reply' in outcome) return checkResults(operations, outcome.reply);
        if (outcome.error instanceof RefusedError) throw classify(outcome.error);
        if (writes) throw outcomeUnknown(outcome.error);
        // Reading again does no harm, but a reply that could not be taken would only come again.
        if (!(outcome.error instanceof ConnectionError) || outcome.error.reason === 'protocol')
          throw outcome.error;
      }
    });
  }

  #warnOfOrphans(operations: readonly JsonObject[]): void {
    const { logger } = this.#options;
    const tables = logger ? tablesOfOrphans(this.schema, operations) : [];
    if (tables.length === 0) return;
    logger?.warn(
      { database: this.schema.name, tables },
      'New OVSDB rows are not stored unless another row refers to them',
    );
  }

  #comment(): JsonObject[] {
    const { comment } = this.#options;
    const text = typeof comment === 'function' ? comment() : comment;
    return text ? [commentOperation(text)] : [];
  }

  /** A lock ends with its connection, so there is no point in waiting for the next one. */
  #checkLocks(operations: readonly JsonObject[]): void {
    const position = operations.findIndex(
      ({ op, lock }) => op === 'assert' && !this.holdsLock(lock as string),
    );
    if (position < 0) return;
    throw new NotLockOwnerError(
      'not owner',
      `the lock ${String(operations[position]?.lock)} is not held`,
      position,
    );
  }
}
