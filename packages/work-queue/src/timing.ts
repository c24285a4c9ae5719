import { once } from 'node:events';
import { setTimeout as delay } from 'node:timers/promises';

const FIRST_RETRY_MS = 100;
const LONGEST_RETRY_MS = 30_000;
const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** Node fires a timer of over 24 days at once. This one waits that long at most, and for `Infinity` for ever. @internal */
export function startTimer(onTime: () => void, ms: number): NodeJS.Timeout | undefined {
  return ms === Infinity ? undefined : setTimeout(onTime, Math.min(Math.max(ms, 0), LONGEST_TIMER_MS));
}

/** Ends early, and quietly, when the signal aborts. @internal */
export async function pause(ms: number, signal: AbortSignal): Promise<void> {
  await delay(Math.min(ms, LONGEST_TIMER_MS), undefined, { signal }).catch(() => {});
}

/** @internal */
export async function untilAborted(signal: AbortSignal): Promise<void> {
  if (!signal.aborted) await once(signal, 'abort');
}

/** Waits for `work`, but no longer than `ms`. Returns whether it ended in time. @internal */
export async function endsWithin(ms: number, work: Promise<unknown>): Promise<boolean> {
  let timer: NodeJS.Timeout | undefined;
  const late = new Promise<false>((resolve) => (timer = startTimer(() => resolve(false), ms)));
  try {
    return await Promise.race([work.then(() => true), late]);
  } finally {
    clearTimeout(timer);
  }
}

/** Waits until `isDone` holds, but no longer than `limitMs`. Returns whether it does. @internal */
export async function pollUntil(isDone: () => boolean, limitMs: number): Promise<boolean> {
  const deadline = performance.now() + limitMs;
  while (!isDone() && performance.now() < deadline) await delay(10);
  return isDone();
}

/** Stops waiting when the signal aborts, and rejects with its reason. The work itself goes on. @internal */
export function abortable<T>(work: Promise<T>, signal: AbortSignal | undefined): Promise<T> {
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(signal?.reason);
    if (signal?.aborted) abort();
    else signal?.addEventListener('abort', abort, { once: true });
    void work.then(resolve, reject).finally(() => signal?.removeEventListener('abort', abort));
  });
}

/** @internal */
export interface Deadline {
  ms: number;
  parent: AbortSignal | undefined;
  timeoutError: () => Error;
}

/** Runs `work`, and waits for it, until `parent` aborts or `ms` have passed. Then its signal aborts. @internal */
export async function withDeadline<T>(
  { ms, parent, timeoutError }: Deadline,
  work: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  parent?.throwIfAborted();
  // AbortSignal.any would keep every one of these reachable from a long-lived parent.
  const deadline = new AbortController();
  const follow = (): void => deadline.abort(parent?.reason);
  const timer = startTimer(() => deadline.abort(timeoutError()), ms);
  parent?.addEventListener('abort', follow);
  try {
    return await abortable(work(deadline.signal), deadline.signal);
  } finally {
    clearTimeout(timer);
    parent?.removeEventListener('abort', follow);
  }
}

/** The pause after this many failures in a row. @internal */
export function backoffMs(failures: number, firstMs = FIRST_RETRY_MS, longestMs = LONGEST_RETRY_MS): number {
  return Math.min(firstMs * 2 ** (failures - 1), longestMs);
}

/** Calls `work` until it succeeds or the signal aborts. @internal */
export async function keepTrying(
  work: () => Promise<void>,
  signal: AbortSignal,
  onError: (error: unknown) => void,
): Promise<void> {
  for (let failures = 1; !signal.aborted; failures++) {
    const startedAt = performance.now();
    try {
      return await work();
    } catch (error) {
      if (signal.aborted) return;
      // Work that ran well for a long time starts its backoff afresh.
      if (performance.now() - startedAt > 2 * LONGEST_RETRY_MS) failures = 1;
      onError(error);
      await pause(backoffMs(failures), signal);
    }
  }
}
