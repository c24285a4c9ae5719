import { setTimeout as delay } from 'node:timers/promises';

type Truthy<T> = Exclude<T, false | 0 | '' | null | undefined>;

/** Polls until `probe` returns something truthy. A probe that throws counts as "not yet". */
export async function waitFor<T>(
  what: string,
  probe: () => T | Promise<T>,
  timeoutMs = 60_000,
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
