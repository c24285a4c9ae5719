import type { Socket } from 'node:net';
import type { SqlConnection } from '@ovnkeeper/oslo-config';
import type { CompiledQuery, DatabaseConnection, QueryResult, TransactionSettings } from 'kysely';
import type { Connection, ResultSetHeader } from 'mysql2';
import { dial, type Dialled } from './dial.js';
import {
  connectionFailure,
  DatabaseError,
  errorNumber,
  NodeError,
  nodeState,
  unreachable,
} from './errors.js';

export interface SessionOptions {
  target: SqlConnection;
  /** Empty keeps the server's. */
  sqlMode: string;
  wsrepSyncWait: number | undefined;
  /** A statement fails when the server has been silent for this long. */
  silenceLimitMs: number;
}

const CONNECT_TIMEOUT_MS = 10_000;
/** The server is shutting down, or the session was killed or idle for too long. */
const SERVER_GONE = new Set([1053, 1927, 4031]);

/**
 * In seconds. A client that stalls in a transaction loses its locks after one wait for a lock and one silence:
 * 14 s. MariaDB's `idle_transaction_timeout` would end snapshots too, and MySQL and ProxySQL lack it.
 */
const TRANSACTION_LIMITS = {
  innodb_lock_wait_timeout: 4,
  lock_wait_timeout: 4,
  wait_timeout: 10,
  net_read_timeout: 10,
  net_write_timeout: 10,
};
const LIMIT_NAMES = Object.keys(TRANSACTION_LIMITS);

type Variables = Record<string, string | number>;

/** One connection to MySQL or MariaDB. */
export class SqlSession implements DatabaseConnection {
  isBroken = false;
  /** Its server cannot do the work, so other sessions with that server are of no use either. */
  hasUnfitServer = false;
  readonly openedAt = performance.now();
  #usualLimits: Variables = {};
  readonly #options: SessionOptions;
  readonly #socket: Socket;
  readonly #connection: Connection;

  private constructor(options: SessionOptions, { socket, connection }: Dialled) {
    this.#options = options;
    this.#socket = socket;
    this.#connection = connection;
    this.#connection.on('error', () => this.#abandon());
    this.#socket.on('close', () => (this.isBroken = true));
  }

  static async open(options: SessionOptions): Promise<SqlSession> {
    const { target } = options;
    const session = new SqlSession(options, dial(target));
    try {
      await session.#await(target.connectTimeoutMs ?? CONNECT_TIMEOUT_MS, (done) =>
        session.#connection.connect(done),
      );
      await session.#prepare();
      return session;
    } catch (error) {
      session.#abandon();
      throw error instanceof DatabaseError ? error : connectionFailure(target, error);
    }
  }

  async #prepare(): Promise<void> {
    const { sqlMode, wsrepSyncWait, target } = this.#options;
    if (target.initCommand) await this.run(target.initCommand);
    // A server may ignore the character set of the handshake, or change it with `init_connect`.
    await this.run('set names utf8mb4 collate utf8mb4_unicode_ci');
    // Unlike SELECT, SHOW passes over the variables that a server lacks, and does not wait for Galera.
    const rows = (await this.run('show session variables where variable_name in (?)', [
      ['autocommit', 'sql_mode', 'wsrep_sync_wait', ...LIMIT_NAMES],
    ])) as { Variable_name: string; Value: string }[];
    const given = new Map(rows.map((row) => [row.Variable_name, row.Value]));
    const limits = LIMIT_NAMES.filter((name) => given.has(name));
    this.#usualLimits = Object.fromEntries(limits.map((name) => [name, Number(given.get(name))]));

    const modes = (sqlMode || given.get('sql_mode') || '').toUpperCase().match(/\w+/g) ?? [];
    const syncWait = given.get('wsrep_sync_wait');
    await this.#set({
      time_zone: '+00:00',
      // Values are escaped here, with backslashes, so the server must never be told to ignore those.
      sql_mode: modes.filter((mode) => mode !== 'NO_BACKSLASH_ESCAPES').join(),
      // Unless told otherwise, a read on one Galera node waits for the commits made on the others.
      ...(syncWait !== undefined && { wsrep_sync_wait: wsrepSyncWait ?? Number(syncWait) | 1 }),
    });
    // On its own, since ProxySQL handles this variable apart from the others.
    if (given.get('autocommit') === 'OFF') await this.#set({ autocommit: 1 });
    await this.run('set session transaction isolation level repeatable read');
  }

  /** Literals only: ProxySQL pins a session to one group of servers after a SET that it cannot parse. */
  async #set(variables: Variables): Promise<void> {
    const assignments = Object.keys(variables).map((name) => `${name} = ?`);
    await this.run(`set ${assignments.join(', ')}`, Object.values(variables));
  }

  async begin({ isolationLevel, accessMode }: TransactionSettings): Promise<void> {
    await this.#set(TRANSACTION_LIMITS);
    if (isolationLevel) await this.run(`set transaction isolation level ${isolationLevel}`);
    await this.run(`start transaction ${accessMode ?? ''}`);
  }

  async end(statement: 'commit' | 'rollback'): Promise<void> {
    await this.run(statement);
    // The outcome stands, whatever becomes of the session.
    await this.#set(this.#usualLimits).catch(() => this.#abandon());
  }

  async run(statement: string, values: readonly unknown[] = []): Promise<unknown> {
    try {
      return await this.#await(this.#options.silenceLimitMs, (done) =>
        this.#connection.query(statement, values as unknown[], done),
      );
    } catch (error) {
      const state = nodeState(error, statement);
      if (state) {
        this.hasUnfitServer = true;
        this.close();
        throw new NodeError(state, this.#options.target, error);
      }
      const isFatal = error instanceof Error && 'fatal' in error && error.fatal === true;
      if (!isFatal && !this.isBroken && !SERVER_GONE.has(errorNumber(error))) throw error;
      this.#abandon();
      throw unreachable(this.#options.target, error);
    }
  }

  async executeQuery<Row>({ sql, parameters }: CompiledQuery): Promise<QueryResult<Row>> {
    const result = await this.run(sql, parameters);
    if (Array.isArray(result)) return { rows: result as Row[] };
    const { insertId, affectedRows, changedRows } = result as ResultSetHeader;
    return {
      rows: [],
      numAffectedRows: BigInt(affectedRows),
      numChangedRows: BigInt(changedRows),
      ...(insertId && { insertId: BigInt(insertId) }),
    };
  }

  streamQuery(): never {
    throw new Error('results cannot be streamed');
  }

  /** Says goodbye, but does not let a silent server keep the process alive. */
  close(): void {
    if (!this.isBroken) this.#connection.end(() => {});
    this.isBroken = true;
    this.#socket.unref();
  }

  #abandon(): void {
    this.isBroken = true;
    this.#socket.destroy();
  }

  #await(
    limitMs: number,
    start: (done: (error: unknown, result?: unknown) => void) => void,
  ): Promise<unknown> {
    return new Promise((resolve, reject) => {
      let bytesRead = this.#socket.bytesRead;
      const watchdog = setInterval(() => {
        if (this.#socket.bytesRead === bytesRead) {
          this.#abandon();
          done(new Error(`no answer for ${limitMs / 1000} s`));
        }
        bytesRead = this.#socket.bytesRead;
      }, limitMs);
      function done(error: unknown, result?: unknown): void {
        clearInterval(watchdog);
        if (error) reject(error);
        else resolve(result);
      }
      start(done);
    });
  }
}
