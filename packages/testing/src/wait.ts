import { setTimeout as delay } from 'node:timers/promises';

const TIMEOUT_MS = 60_000;

type Truthy<T> = Exclude<T, false | 0 | '' | null | undefined>;

/** Polls until `probe` returns something truthy. A probe that throws counts as "not yet". */
export async function waitFor<T>(
  what: string,
  probe: () => T | Promise<T>,
  timeoutMs = TIMEOUT_MS,
): Promise<Truthy<T>> {
  const deadline = Date.now() + timeoutMs;
  let cause: unknown;
  for (let pause = 5; Date.now() < deadline; pause = Math.min(pause * 2, 200)) {
    try {
      const result = await probe();
      if (result) return result as Truthy<T>;
    } catch (error) {
      cause = error;
    }
    await delay(pause);
  }
  throw new Error(`timed out waiting for ${what}`, { cause });
}

/** Waits until a manager has nothing left to do. Unlike a bare `idle()`, it fails a test rather than hang it. */
export async function waitUntilIdle(
  manager: { idle(): Promise<unknown> },
  timeoutMs = TIMEOUT_MS,
): Promise<void> {
  const idle = manager.idle();
  const finished = new AbortController();
  const timeout = delay(timeoutMs, undefined, { signal: finished.signal }).then(() => {
    throw new Error('timed out waiting for the manager to be idle');
  });
  try {
    await Promise.race([timeout, idle]);
  } finally {
    finished.abort();
  }
}
