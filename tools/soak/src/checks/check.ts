import { setTimeout as delay } from 'node:timers/promises';

/** Room for a sweep, a grace period and the longest pause between retries, one after another. */
const SETTLE_LIMIT_MS = 180_000;
const POLL_MS = 2000;

export interface Check {
  name: string;
  /** What is wrong now. */
  find(): Promise<string[]>;
  /** Does real damage of the kind that the check is for, and returns what the findings must then say. */
  sabotage(): Promise<string[]>;
}

export interface Outcome {
  findings: string[];
  seconds: number;
  /** The last finding to go. */
  slowest: string | undefined;
}

export async function findAll(checks: readonly Check[]): Promise<string[]> {
  const findings: string[] = [];
  for (const check of checks) {
    const found = await check.find().catch((error: unknown) => [String(error)]);
    findings.push(...found.map((finding) => `${check.name}: ${finding}`));
  }
  return findings;
}

/** Waits until one pass finds every check right. A pass ends at the first that is not, so put costly ones last. */
export async function untilRight(checks: readonly Check[]): Promise<Outcome> {
  const startedAt = performance.now();
  let slowest: string | undefined;
  for (;;) {
    const elapsedMs = performance.now() - startedAt;
    const outcome = { seconds: elapsedMs / 1000, slowest };
    if (elapsedMs > SETTLE_LIMIT_MS) return { ...outcome, findings: await findAll(checks) };
    slowest = await firstWrong(checks);
    if (!slowest) return { ...outcome, findings: [] };
    await delay(Math.max(POLL_MS, elapsedMs / 10));
  }
}

async function firstWrong(checks: readonly Check[]): Promise<string | undefined> {
  for (const check of checks) {
    const [finding] = await findAll([check]);
    if (finding) return finding;
  }
  return undefined;
}

/** Shows that the checks can fail. The cloud is of no use afterwards. */
export async function unnoticedSabotage(checks: readonly Check[]): Promise<string[]> {
  const unnoticed: string[] = [];
  for (const check of checks) {
    const expected = await check.sabotage();
    const found = (await check.find()).join('\n');
    unnoticed.push(
      ...expected.filter((text) => !found.includes(text)).map((text) => `${check.name} missed: ${text}`),
    );
  }
  return unnoticed;
}
