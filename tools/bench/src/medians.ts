// Every published figure is a median.
import { Sandbox } from '@ovnkeeper/testbed';

/** The flags that say how often each side is measured. One run of upstream can take a quarter of an hour. */
export const runFlags = {
  runs: { type: 'string', default: '3' },
  'upstream-runs': { type: 'string', default: '3' },
} as const;

export function median(values: readonly number[]): number {
  return values.toSorted((left, right) => left - right)[values.length >> 1] ?? NaN;
}

export function mediansOf<Figures extends Record<keyof Figures, number>>(runs: readonly Figures[]): Figures {
  const names = Object.keys(runs[0] ?? {}) as (keyof Figures)[];
  return Object.fromEntries(names.map((name) => [name, median(runs.map((run) => run[name]))])) as Figures;
}

export async function repeated<Result>(runs: string, measure: () => Promise<Result>): Promise<Result[]> {
  if (!/^[1-9]\d*$/.test(runs)) throw new Error(`"${runs}" is not a number of runs`);
  const results: Result[] = [];
  while (results.length < Number(runs)) results.push(await measure());
  return results;
}

/** The median of each figure over that many runs, each of which has a new sandbox. */
export async function measured<Figures extends Record<keyof Figures, number>>(
  runs: string,
  measure: (sandbox: Sandbox) => Promise<Figures>,
): Promise<Figures> {
  const once = (): Promise<Figures> => {
    const sandbox = new Sandbox();
    return measure(sandbox).finally(() => sandbox.stop());
  };
  return mediansOf(await repeated(runs, once));
}

/** The run with the median CPU time. */
export function medianRun<Run extends { cpuSeconds: number }>(runs: readonly Run[]): Run {
  const cpuSeconds = median(runs.map((run) => run.cpuSeconds));
  return runs.find((run) => run.cpuSeconds === cpuSeconds) as Run;
}
