import { setTimeout as delay } from 'node:timers/promises';

const TIMEOUT_MS = 60_000;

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
