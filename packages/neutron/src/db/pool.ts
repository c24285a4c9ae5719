import type { Driver, TransactionSettings } from 'kysely';
import { isServerFull } from './errors.js';
import { SqlSession, type SessionOptions } from './session.js';

export interface PoolLimits {
  /** Sessions kept for later use. */
  idle: number;
  /** Sessions in use at once. */
  busy: number;
  /** An older session is not lent again. */
  ageMs: number;
}

const RETRY_FULL_SERVER_MS = 1000;

/** Lends sessions to kysely. Unlike mysql2's pool, it prepares each new session and drops a silent one. */
export class Pool implements Driver {
  readonly #options: SessionOptions;
  readonly #limits: PoolLimits;
  readonly #idle: SqlSession[] = [];
  readonly #waiting: (() => void)[] = [];
  /** Callers with a place in the pool, for whom the server had no connection left. */
  readonly #turnedAway = new Set<(session?: SqlSession) => void>();
  #unfitServerAt = -Infinity;
  #busy = 0;
  #destroyed = false;

  constructor(options: SessionOptions, limits: PoolLimits) {
    this.#options = options;
    this.#limits = limits;
  }

  async init(): Promise<void> {}

  async acquireConnection(): Promise<SqlSession> {
    if (this.#busy < this.#limits.busy) this.#busy++;
    else await new Promise<void>((resolve) => this.#waiting.push(resolve));
    try {
      return await this.#obtain();
    } catch (error) {
      this.#passOn();
      throw error;
    }
  }

  async releaseConnection(session: SqlSession): Promise<void> {
    if (session.hasUnfitServer) this.#unfitServerAt = performance.now();
    const isWanted = this.#waiting.length > 0 || this.#idle.length < this.#limits.idle;
    if (this.#destroyed || !this.#isUsable(session)) session.close();
    else if (this.#turnedAway.size > 0) return this.#passOn(session);
    else if (isWanted) this.#idle.push(session);
    else session.close();
    this.#passOn();
  }

  beginTransaction(session: SqlSession, settings: TransactionSettings): Promise<void> {
    return session.begin(settings);
  }

  commitTransaction(session: SqlSession): Promise<void> {
    return session.end('commit');
  }

  async rollbackTransaction(session: SqlSession): Promise<void> {
    // The server has rolled back a lost session, and the error that ended it is the one to report.
    if (!session.isBroken) await session.end('rollback');
  }

  async destroy(): Promise<void> {
    this.#destroyed = true;
    for (const session of this.#idle.splice(0)) session.close();
  }

  /** While the server is full, callers take turns with the sessions that the pool has. */
  async #obtain(): Promise<SqlSession> {
    const deadline = performance.now() + this.#options.silenceLimitMs;
    for (;;) {
      try {
        return this.#takeIdle() ?? (await SqlSession.open(this.#options));
      } catch (error) {
        if (!isServerFull(error) || performance.now() > deadline) throw error;
        if (this.#idle.length > 0) continue;
        const othersAtWork = this.#busy - this.#turnedAway.size - 1;
        if (othersAtWork === 0) throw error;
        const session = await this.#nextReleased();
        if (session) return session;
      }
    }
  }

  #nextReleased(): Promise<SqlSession | undefined> {
    return new Promise((resolve) => {
      const wake = (session?: SqlSession): void => {
        clearTimeout(timer);
        this.#turnedAway.delete(wake);
        resolve(session);
      };
      const timer = setTimeout(wake, RETRY_FULL_SERVER_MS);
      this.#turnedAway.add(wake);
    });
  }

  #takeIdle(): SqlSession | undefined {
    for (let session = this.#idle.pop(); session; session = this.#idle.pop()) {
      if (this.#isUsable(session)) return session;
      session.close();
    }
    return undefined;
  }

  /** Behind a balancer, only a new connection finds the node that is now in charge. */
  #isUsable({ isBroken, openedAt }: SqlSession): boolean {
    return !isBroken && openedAt > Math.max(this.#unfitServerAt, performance.now() - this.#limits.ageMs);
  }

  /** Gives a freed place, and its session if any, to the next in line. */
  #passOn(session?: SqlSession): void {
    const [turnedAway] = this.#turnedAway;
    turnedAway?.(session);
    const next = this.#waiting.shift();
    if (next) next();
    else this.#busy--;
  }
}
