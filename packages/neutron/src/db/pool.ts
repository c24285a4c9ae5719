import type { Driver, TransactionSettings } from 'kysely';
import { SqlSession, type SessionOptions } from './session.js';

export interface PoolLimits {
  /** Sessions kept for later use. */
  idle: number;
  /** Sessions in use at once. */
  busy: number;
  idleMs: number;
}

/** Lends sessions to kysely. Unlike mysql2's pool, it prepares each new session and drops a silent one. */
export class Pool implements Driver {
  readonly #options: SessionOptions;
  readonly #limits: PoolLimits;
  readonly #idle: { session: SqlSession; since: number }[] = [];
  readonly #waiting: (() => void)[] = [];
  #busy = 0;
  #destroyed = false;
  #tryTls = true;

  constructor(options: SessionOptions, limits: PoolLimits) {
    this.#options = options;
    this.#limits = limits;
  }

  async init(): Promise<void> {}

  async acquireConnection(): Promise<SqlSession> {
    if (this.#busy < this.#limits.busy) this.#busy++;
    else await new Promise<void>((resolve) => this.#waiting.push(resolve));
    try {
      return this.#takeIdle() ?? (await this.#open());
    } catch (error) {
      this.#passOn();
      throw error;
    }
  }

  async releaseConnection(session: SqlSession): Promise<void> {
    const isWanted = this.#waiting.length > 0 || this.#idle.length < this.#limits.idle;
    if (isWanted && !this.#destroyed) this.#idle.push({ session, since: performance.now() });
    else session.close();
    this.#passOn();
  }

  async beginTransaction(
    session: SqlSession,
    { isolationLevel, accessMode }: TransactionSettings,
  ): Promise<void> {
    if (isolationLevel) await session.run(`set transaction isolation level ${isolationLevel}`);
    await session.run(`start transaction ${accessMode ?? ''}`);
  }

  async commitTransaction(session: SqlSession): Promise<void> {
    await session.run('commit');
  }

  async rollbackTransaction(session: SqlSession): Promise<void> {
    // The server has rolled back a lost session, and the error that ended it is the one to report.
    if (!session.isBroken) await session.run('rollback');
  }

  async destroy(): Promise<void> {
    this.#destroyed = true;
    for (const { session } of this.#idle.splice(0)) session.close();
  }

  /** The server logs each abandoned handshake, so one that lacks TLS is asked again only after a failure. */
  async #open(): Promise<SqlSession> {
    try {
      const session = await SqlSession.open(this.#options, this.#tryTls);
      this.#tryTls = session.usesTls;
      return session;
    } catch (error) {
      this.#tryTls = true;
      throw error;
    }
  }

  #takeIdle(): SqlSession | undefined {
    for (let idle = this.#idle.pop(); idle; idle = this.#idle.pop()) {
      if (!idle.session.isBroken && performance.now() - idle.since < this.#limits.idleMs) return idle.session;
      idle.session.close();
    }
    return undefined;
  }

  /** Gives a freed place to the next in line. */
  #passOn(): void {
    const next = this.#waiting.shift();
    if (next) next();
    else this.#busy--;
  }
}
