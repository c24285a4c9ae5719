import { OvsdbError, type ConnectionError } from './errors.js';
import type { Session } from './net/dialer.js';
import { abortable, onAbort, Waiters } from './waiting.js';

/** One attempt to get a lock on one connection. It is never revived once lost. */
class Claim {
  readonly lost = new AbortController();
  state:
    | 'asked' // Notices that arrive now belong to an earlier claim.
    | 'queued'
    | 'granted' = 'asked';

  get held(): boolean {
    return this.state === 'granted' && !this.lost.signal.aborted;
  }
}

export function checkLockName(name: string): string {
  if (/^[A-Za-z_]\w*$/.test(name)) return name;
  throw new OvsdbError(`${JSON.stringify(name)} is not a valid lock name: use letters, digits and "_"`);
}

/** A client's locks. A lock belongs to one connection, so all of them end with it. */
export class Locks {
  readonly #session: (signal: AbortSignal | undefined) => Promise<Session>;
  readonly #inUse = new Set<string>();
  readonly #claims = new Map<unknown, Claim>();
  readonly #waiters = new Waiters();

  constructor(session: (signal: AbortSignal | undefined) => Promise<Session>) {
    this.#session = session;
  }

  holds(name: string): boolean {
    return this.#claims.get(name)?.held ?? false;
  }

  async whileLocked<T>(
    name: string,
    work: (lost: AbortSignal) => Promise<T>,
    signal?: AbortSignal,
  ): Promise<T> {
    checkLockName(name);
    // The server knows one claim for each connection, so callers in this process take turns.
    await this.#waiters.until(() => !this.#inUse.has(name) && this.#inUse.add(name), signal);
    try {
      for (;;) {
        const outcome = await this.#contend(await this.#session(signal), name, work, signal);
        if (outcome) return outcome.result;
      }
    } finally {
      this.#inUse.delete(name);
      this.#waiters.notify();
    }
  }

  noticed(name: unknown, granted: boolean): void {
    const claim = this.#claims.get(name);
    if (!claim || claim.state === 'asked') return;
    if (granted) claim.state = 'granted';
    else claim.lost.abort(new OvsdbError(`the lock ${String(name)} was stolen`));
    this.#waiters.notify();
  }

  disconnected(error: ConnectionError): void {
    for (const claim of this.#claims.values()) claim.lost.abort(error);
    this.#waiters.notify();
  }

  /** Undefined if the claim was lost before the work began. */
  async #contend<T>(
    { connection, locksExclude }: Session,
    name: string,
    work: (lost: AbortSignal) => Promise<T>,
    signal: AbortSignal | undefined,
  ): Promise<{ result: T } | undefined> {
    if (!locksExclude)
      throw new OvsdbError('each member of a cluster grants its own locks: connect with leaderOnly');
    if (connection.error) return undefined;
    const claim = new Claim();
    this.#claims.set(name, claim);
    const stop = new AbortController();
    const unlink = onAbort(signal, () => stop.abort(signal?.reason));
    onAbort(claim.lost.signal, () => stop.abort(claim.lost.signal.reason));
    try {
      const onResult = (result: unknown): void => {
        claim.state = (result as { locked?: unknown }).locked === true ? 'granted' : 'queued';
      };
      await abortable(connection.request('lock', [name], { onResult }), stop.signal).catch(
        (error: unknown) => {
          if (!stop.signal.aborted) throw error;
        },
      );
      await this.#waiters.until(() => claim.held || stop.signal.aborted, signal);
      return stop.signal.aborted ? undefined : { result: await work(stop.signal) };
    } finally {
      unlink();
      this.#claims.delete(name);
      connection.tell('unlock', [name]);
    }
  }
}
