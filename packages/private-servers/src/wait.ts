import { setTimeout as delay } from 'node:timers/promises';
import type { Process } from './processes.js';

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

/** Long enough for a southbound database of gigabytes. */
const LONGEST_START_MS = 900_000;

/** Waits until `probe` resolves. If the server ends first, the error has its last words. */
export async function waitForServer(
  name: string,
  server: Process,
  probe: () => Promise<unknown>,
): Promise<void> {
  const isDecided = (): true | Promise<boolean> => !server.running || probe().then(() => true);
  await waitFor(`${name} to start`, isDecided, LONGEST_START_MS);
  if (server.running) return;
  const { stderr } = await server.finished;
  throw new Error(`${name} did not start: ${stderr.trim().split('\n').slice(-3).join('; ')}`);
}
