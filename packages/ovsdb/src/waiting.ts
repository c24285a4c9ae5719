import { setTimeout as delay } from 'node:timers/promises';
import type { WaitOptions } from './rows.js';
import { TimeoutError } from './errors.js';

/** Node fires a longer timer at once. */
export const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** Runs `work` with a signal that aborts when the caller's does, or with a `TimeoutError`. */
export async function withDeadline<T>(
  what: string,
  { signal, timeoutMs = Infinity }: WaitOptions,
  work: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  signal?.throwIfAborted();
  const deadline = new AbortController();
  const expire = (): void =>
    deadline.abort(new TimeoutError(`timed out after ${timeoutMs} ms waiting for ${what}`));
  const timer = timeoutMs > LONGEST_TIMER_MS ? undefined : setTimeout(expire, timeoutMs);
  const unlink = onAbort(signal, () => deadline.abort(signal?.reason));
  try {
    return await work(deadline.signal);
  } finally {
    clearTimeout(timer);
    unlink();
  }
}

/** Waits between half of the time and all of it, so that rivals fall out of step. */
export async function backOff(longestMs: number, signal: AbortSignal | undefined): Promise<void> {
  await delay(longestMs * (0.5 + Math.random() / 2), undefined, { signal }).catch(() =>
    signal?.throwIfAborted(),
  );
}

// One listener for each signal. Node 20 warns of a leak at the eleventh, and a daemon shares its signal widely.
const abortActions = new WeakMap<AbortSignal, Set<() => void>>();

/** Calls `action` once the signal has aborted, and returns the way to call that off. */
export function onAbort(signal: AbortSignal | undefined, action: () => void): () => void {
  if (signal?.aborted) action();
  if (!signal || signal.aborted) return () => {};
  const actions = abortActions.get(signal) ?? new Set();
  const runAll = (): void => actions.forEach((run) => run());
  if (!abortActions.has(signal)) signal.addEventListener('abort', runAll, { once: true });
  abortActions.set(signal, actions.add(action));
  return () => actions.delete(action);
}

/** Stops waiting for a promise when the signal aborts. */
export function abortable<T>(promise: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const unlink = onAbort(signal, () => reject(signal.reason));
    void promise.then(resolve, reject).finally(unlink);
  });
}

/** Lets callers wait for a condition on some state, whose owner calls `notify` after each change. */
export class Waiters<Hint = never> {
  readonly #checks = new Set<(hint?: Hint) => void>();

  notify(hint?: Hint): void {
    for (const check of this.#checks) check(hint);
  }

  /** Resolves with the first truthy result of `probe`, and rejects if it throws. */
  until<T>(probe: (hint?: Hint) => T | false | undefined, signal: AbortSignal | undefined): Promise<T> {
    return new Promise((resolve, reject) => {
      const check = (hint?: Hint): void => {
        try {
          signal?.throwIfAborted();
          const result = probe(hint);
          if (!result) return;
          resolve(result);
        } catch (error) {
          reject(error);
        }
        this.#checks.delete(check);
        unlink();
      };
      signal?.throwIfAborted();
      const unlink = onAbort(signal, check);
      this.#checks.add(check);
      check();
    });
  }
}
