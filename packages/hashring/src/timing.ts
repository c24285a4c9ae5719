import { setTimeout as delay } from 'node:timers/promises';

const STORE_TIMEOUT_MS = 10_000;

/** Ends early, and without an error, when the signal aborts. */
export async function pause(ms: number, signal: AbortSignal | undefined): Promise<void> {
  await delay(ms, undefined, { signal }).catch(() => {});
}

/** A call that hangs on a dead connection must not hold up the next heartbeat for ever. */
export async function withinTimeout<T>(storeCall: Promise<T>): Promise<T> {
  let timer: NodeJS.Timeout | undefined;
  const timeout = new Promise<never>((_, reject) => {
    timer = setTimeout(
      () => reject(new Error(`the ring's store did not answer within ${STORE_TIMEOUT_MS} ms`)),
      STORE_TIMEOUT_MS,
    );
  });
  try {
    return await Promise.race([storeCall, timeout]);
  } finally {
    clearTimeout(timer);
  }
}

export function checkPeriod(name: string, ms: number): number {
  if (!(ms > 0 && ms < 2 ** 31)) throw new RangeError(`${name} must be a positive time, not ${ms}`);
  return ms;
}
