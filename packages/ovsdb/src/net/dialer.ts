import { setTimeout as delay } from 'node:timers/promises';
import type { ConnectOptions } from '../api/client.js';
import { ConnectionError, messageOf, RefusedError, TimeoutError, type ConnectionFailure } from '../errors.js';
import { parseSchema, type DatabaseSchema } from '../schema.js';
import { abortable, LONGEST_TIMER_MS, withDeadline } from '../waiting.js';
import { Connection, type ConnectionLimits } from './connection.js';
import { dial, missingCertificates } from './dial.js';
import { parseRemotes, type Remote } from './remote.js';
import { ServerJudge } from './server-status.js';

/** A connection to a server that is fit for use. */
export interface Session {
  connection: Connection;
  schema: DatabaseSchema;
  /** False on a cluster or relay where other clients may be talking to other members. */
  locksExclude: boolean;
}

export const DEFAULTS = {
  timeoutMs: 180_000,
  connectTimeoutMs: 10_000,
  probeIntervalMs: 60_000,
  maxBackoffMs: 8000,
  maxValueBytes: 256 * 1024 * 1024,
};
const FIRST_BACKOFF_MS = 100;
/** Open vSwitch has the same floor, so an interval that was meant as seconds goes unnoticed in the field. */
const SHORTEST_PROBE_MS = 1000;
/** A server that accepts and is then silent may just be busy. Each time it is given twice as long, up to this factor. */
const MOST_PATIENCE = 16;

/** When remotes fail in different ways, the first of these that occurred names the whole failure. */
const MOST_TELLING: ConnectionFailure[] = ['wrong-database', 'tls', 'protocol', 'not-leader', 'unavailable'];

/** Goes round the remotes, pausing longer after each round, until it finds a server that is fit for use. */
export class Dialer {
  readonly #database: string;
  readonly #options: ConnectOptions;
  readonly #leaderOnly: boolean;
  readonly #remotes: Remote[];
  readonly #judge: ServerJudge;
  /** By remote, the multiple of `connectTimeoutMs` that the next attempt gets, where that is not 1. */
  readonly #patience = new Map<Remote, number>();
  #turn: number;
  #pauses = 0;
  #connectedAt = 0;

  constructor(database: string, options: ConnectOptions) {
    const { remotes, clusterId } = parseRemotes(options.remotes);
    const secure = remotes.find(({ scheme }) => scheme === 'ssl');
    const { keyFile, certFile, caFile } = options.tls ?? {};
    if (secure && !(keyFile && certFile && caFile)) throw missingCertificates(secure);

    this.#database = database;
    this.#options = options;
    this.#leaderOnly = options.leaderOnly ?? true;
    this.#remotes = remotes;
    this.#judge = new ServerJudge({ database, leaderOnly: this.#leaderOnly, clusterId }, options.logger);
    // Clients that can use any member spread out over them.
    this.#turn = this.#leaderOnly ? 0 : Math.floor(Math.random() * remotes.length);
  }

  first(): Promise<Session> {
    return this.#find(this.#options.retry ?? false, this.#options.signal);
  }

  /** Finds the next session after one was lost. Only the signal ends the search. */
  async after(loss: ConnectionError, signal: AbortSignal): Promise<Session> {
    this.#report(loss);
    // A server that keeps accepting and then dropping us is backed off from like one that refuses.
    const wasStable = performance.now() - this.#connectedAt > this.#setting('maxBackoffMs');
    if (wasStable || loss.reason === 'not-leader') this.#pauses = 0;
    if (loss.reason !== 'not-leader') await this.#pause(signal);
    return this.#find(true, signal);
  }

  async #find(forEver: boolean, signal: AbortSignal | undefined): Promise<Session> {
    const startedAt = performance.now();
    for (;;) {
      const failures: ConnectionError[] = [];
      while (failures.length < this.#remotes.length) {
        const outcome = await this.#attempt(this.#remotes[this.#turn++ % this.#remotes.length]!, signal);
        if (!(outcome instanceof ConnectionError)) return outcome;
        failures.push(outcome);
        this.#report(outcome);
      }
      if (!forEver && !this.#isHopeful(failures, performance.now() - startedAt))
        throw this.#summary(failures);
      await this.#pause(signal);
    }
  }

  /** Whether another round is worth its time: an election may end, or a busy server may get to us. */
  #isHopeful(failures: readonly ConnectionError[], elapsedMs: number): boolean {
    const connectTimeoutMs = this.#setting('connectTimeoutMs');
    const mayBeElecting = failures.some(({ reason }) => reason === 'not-leader' || reason === 'unavailable');
    if (mayBeElecting && elapsedMs < connectTimeoutMs) return true;
    const nextRoundMs = [...this.#patience.values()].reduce((sum, each) => sum + each * connectTimeoutMs, 0);
    return nextRoundMs > 0 && elapsedMs + nextRoundMs <= this.#setting('timeoutMs');
  }

  async #attempt(remote: Remote, signal: AbortSignal | undefined): Promise<Session | ConnectionError> {
    const patience = this.#patience.get(remote) ?? 1;
    this.#patience.delete(remote);
    const timeoutMs = patience * this.#setting('connectTimeoutMs');
    const progress = { accepted: false };
    let connection: Connection | undefined;
    try {
      return await withDeadline(remote.text, { signal, timeoutMs }, async (deadline) => {
        const socket = await dial(remote, this.#options.tls, deadline, progress);
        connection = new Connection(socket, remote, this.#limits());
        return abortable(this.#greet(connection), deadline);
      });
    } catch (cause) {
      connection?.close('closed', 'given up');
      signal?.throwIfAborted();
      if (cause instanceof ConnectionError) return cause;
      if (cause instanceof TimeoutError) {
        if (progress.accepted) this.#patience.set(remote, Math.min(2 * patience, MOST_PATIENCE));
        return new ConnectionError('unreachable', `${remote.text}: no answer within ${timeoutMs} ms`);
      }
      return new ConnectionError(reasonFor(cause), `${remote.text}: ${messageOf(cause)}`, { cause });
    }
  }

  // The server is not told that we are aware of database changes. It therefore hangs up after a schema
  // conversion, and the one path that mends a connection also loads the new schema.
  async #greet(connection: Connection): Promise<Session> {
    const { standalone } = await this.#judge.watch(connection);
    const schema = parseSchema(await connection.request('get_schema', [this.#database]));
    if (connection.error) throw connection.error;
    this.#connectedAt = performance.now();
    this.#patience.clear();
    this.#options.logger?.info(
      { database: this.#database, remote: connection.remote.text },
      'Connected to OVSDB',
    );
    return { connection, schema, locksExclude: standalone || this.#leaderOnly };
  }

  async #pause(signal: AbortSignal | undefined): Promise<void> {
    const ceiling = Math.min(FIRST_BACKOFF_MS * 2 ** this.#pauses++, this.#setting('maxBackoffMs'));
    await delay(ceiling * (0.5 + Math.random() / 2), undefined, { signal }).catch(() =>
      signal?.throwIfAborted(),
    );
  }

  #report(error: ConnectionError): void {
    const { logger, onConnectionError } = this.#options;
    // Looking for the leader among the followers is routine, unless it goes on.
    const level = error.reason === 'not-leader' && this.#pauses < 5 ? 'debug' : 'warn';
    logger?.[level](
      { database: this.#database, reason: error.reason, error: error.message },
      'OVSDB connection failed',
    );
    try {
      onConnectionError?.(error);
    } catch (err) {
      logger?.error({ database: this.#database, err }, 'An OVSDB listener threw');
    }
  }

  #summary(failures: ConnectionError[]): ConnectionError {
    const reason = MOST_TELLING.find((telling) => failures.some((failure) => failure.reason === telling));
    const causes = failures.map(({ message }) => message).join('; ');
    return new ConnectionError(reason ?? 'unreachable', `cannot connect to ${this.#database}: ${causes}`);
  }

  #limits(): ConnectionLimits {
    const wanted = this.#setting('probeIntervalMs');
    return {
      probeIntervalMs: wanted > 0 ? Math.min(Math.max(wanted, SHORTEST_PROBE_MS), LONGEST_TIMER_MS) : 0,
      maxValueBytes: this.#setting('maxValueBytes'),
    };
  }

  #setting(name: keyof typeof DEFAULTS): number {
    return this.#options[name] ?? DEFAULTS[name];
  }
}

function reasonFor(error: unknown): ConnectionFailure {
  if (!(error instanceof RefusedError)) return 'protocol';
  return error.code === 'unknown database' ? 'wrong-database' : 'unavailable';
}
