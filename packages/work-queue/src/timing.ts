import { once } from 'node:events';
import { setTimeout as delay } from 'node:timers/promises';

const FIRST_RETRY_MS = 100;
const LONGEST_RETRY_MS = 30_000;
const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** Node fires a timer of over 24 days at once. This one waits that long at most, and for `Infinity` for ever. */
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

/** Waits until `isDone` holds, but no longer than `limitMs`. @internal */
export async function pollUntil(isDone: () => boolean, limitMs: number): Promise<void> {
  const deadline = performance.now() + limitMs;
  while (!isDone() && performance.now() < deadline) await delay(10);
}

/** The pause after this many failures in a row. @internal */
export function backoffMs(failures: number, firstMs = FIRST_RETRY_MS): number {
  return Math.min(firstMs * 2 ** (failures - 1), LONGEST_RETRY_MS);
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
