import type { ConnectOptions } from '../api/client.js';
import { ConnectionError, messageOf, RefusedError, TimeoutError, type ConnectionFailure } from '../errors.js';
import { parseSchema, type DatabaseSchema } from '../schema.js';
import { abortable, backOff, LONGEST_TIMER_MS, onAbort, withDeadline } from '../waiting.js';
import { Connection, type ConnectionLimits, type LiveCounters } from './connection.js';
import { dial, missingCertificates } from './dial.js';
import { parseRemotes, type Remote, type RemoteList } from './remote.js';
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
const LARGEST_TIMEOUT_FACTOR = 16;

/** When remotes fail in different ways, the first of these that occurred names the whole failure. */
const MOST_TELLING: ConnectionFailure[] = ['wrong-database', 'tls', 'protocol', 'not-leader', 'unavailable'];

/** Goes round the remotes, pausing longer after each round, until it finds a server that is fit for use. */
export class Dialer {
  readonly counters: LiveCounters = {
    connections: 0,
    connectionErrors: 0,
    transactions: 0,
    conflicts: 0,
    transactionErrors: 0,
    updates: 0,
    bytesReceived: 0,
  };

  readonly #database: string;
  readonly #options: ConnectOptions;
  readonly #leaderOnly: boolean;
  readonly #judge: ServerJudge;
  /** By remote, the multiple of `connectTimeoutMs` that the next attempt gets, where that is not 1. */
  readonly #timeoutFactors = new Map<Remote, number>();
  #list: RemoteList;
  /** The latest connection that was found fit. */
  #connection: Connection | undefined;
  /** Aborts the search after a loss, for it to start again with other remotes. */
  #search: AbortController | undefined;
  #turn: number;
  #pauses = 0;
  #connectedAt = 0;

  constructor(database: string, options: ConnectOptions) {
    this.#database = database;
    this.#options = options;
    this.#leaderOnly = options.leaderOnly ?? true;
    this.#list = this.#parse(options.remotes);
    this.#judge = new ServerJudge({ database, leaderOnly: this.#leaderOnly }, options.logger);
    // Clients that can use any member spread out over them.
    this.#turn = this.#leaderOnly ? 0 : Math.floor(Math.random() * this.#list.remotes.length);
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
    for (let pause = loss.reason !== 'not-leader'; ; pause = false) {
      const search = (this.#search = new AbortController());
      const unlink = onAbort(signal, () => search.abort(signal.reason));
      try {
        if (pause) await this.#pause(search.signal);
        return await this.#find(true, search.signal);
      } catch (error) {
        if (signal.aborted || !search.signal.aborted) throw error;
      } finally {
        unlink();
      }
    }
  }

  setRemotes(remotes: ConnectOptions['remotes']): void {
    const [before, list] = [this.#list, this.#parse(remotes)];
    const sameCluster = list.clusterId === before.clusterId;
    const namesIn = (some: RemoteList): string[] => some.remotes.map(({ text }) => text).sort();
    // A caller that polls some registry must not defeat the backoff.
    if (sameCluster && namesIn(list).join() === namesIn(before).join()) return;
    this.#list = list;
    this.#timeoutFactors.clear();
    this.#pauses = 0;
    this.#search?.abort();
    if (this.#connection && !(sameCluster && namesIn(list).includes(this.#connection.remote.text)))
      this.#connection.close('closed', 'the remotes have changed');
  }

  #parse(remotes: ConnectOptions['remotes']): RemoteList {
    const list = parseRemotes(remotes);
    const secure = list.remotes.find(({ scheme }) => scheme === 'ssl');
    const { keyFile, certFile, caFile } = this.#options.tls ?? {};
    if (secure && !(keyFile && certFile && caFile)) throw missingCertificates(secure);
    return list;
  }

  async #find(forEver: boolean, signal: AbortSignal | undefined): Promise<Session> {
    const startedAt = performance.now();
    const { remotes } = this.#list;
    for (;;) {
      const failures: ConnectionError[] = [];
      while (failures.length < remotes.length) {
        const outcome = await this.#attempt(remotes[this.#turn++ % remotes.length]!, signal);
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
    const nextRoundMs = [...this.#timeoutFactors.values()].reduce(
      (sum, each) => sum + each * connectTimeoutMs,
      0,
    );
    return nextRoundMs > 0 && elapsedMs + nextRoundMs <= this.#setting('timeoutMs');
  }

  async #attempt(remote: Remote, signal: AbortSignal | undefined): Promise<Session | ConnectionError> {
    const factor = this.#timeoutFactors.get(remote) ?? 1;
    this.#timeoutFactors.delete(remote);
    const timeoutMs = factor * this.#setting('connectTimeoutMs');
    const progress = { accepted: false };
    let connection: Connection | undefined;
    try {
      return await withDeadline(remote.text, { signal, timeoutMs }, async (deadline) => {
        const socket = await dial(remote, this.#options.tls, deadline, progress);
        connection = new Connection(socket, remote, this.#limits(), this.counters);
        return abortable(this.#greet(connection), deadline);
      });
    } catch (cause) {
      connection?.close('closed', 'given up');
      signal?.throwIfAborted();
      if (cause instanceof ConnectionError) return cause;
      if (cause instanceof TimeoutError) {
        if (progress.accepted) this.#timeoutFactors.set(remote, Math.min(2 * factor, LARGEST_TIMEOUT_FACTOR));
        return new ConnectionError('unreachable', `${remote.text}: no answer within ${timeoutMs} ms`);
      }
      return new ConnectionError(reasonFor(cause), `${remote.text}: ${messageOf(cause)}`, { cause });
    }
  }

  // The server is not told that we are aware of database changes. It therefore hangs up after a schema
  // conversion, and the one path that mends a connection also loads the new schema.
  async #greet(connection: Connection): Promise<Session> {
    const { standalone } = await this.#judge.watch(connection, this.#list.clusterId);
    const schema = parseSchema(await connection.request('get_schema', [this.#database]));
    if (connection.error) throw connection.error;
    this.#connection = connection;
    this.counters.connections++;
    this.#connectedAt = performance.now();
    this.#timeoutFactors.clear();
    this.#options.logger?.info(
      { database: this.#database, remote: connection.remote.text },
      'Connected to OVSDB',
    );
    return { connection, schema, locksExclude: standalone || this.#leaderOnly };
  }

  #pause(signal: AbortSignal | undefined): Promise<void> {
    return backOff(Math.min(FIRST_BACKOFF_MS * 2 ** this.#pauses++, this.#setting('maxBackoffMs')), signal);
  }

  #report(error: ConnectionError): void {
    const { logger, onConnectionError } = this.#options;
    this.counters.connectionErrors++;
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
