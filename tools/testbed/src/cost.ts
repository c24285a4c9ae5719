import { readdirSync, readFileSync } from 'node:fs';
import { run, type Finished, type SpawnOptions } from '@ovnkeeper/testing';

export interface Cost {
  cpuSeconds: number;
  wallSeconds: number;
  peakMegabytes: number;
}

/** Runs a command under GNU time. The cost covers the children that it waited for. */
export async function timed(
  command: string,
  args: readonly string[],
  options?: SpawnOptions,
): Promise<Finished & Cost> {
  const finished = await run('time', ['--quiet', '-f', 'cost %U %S %e %M', command, ...args], options);
  const match = /cost (\S+) (\S+) (\S+) (\d+)\n$/.exec(finished.stderr);
  if (!match) throw new Error(`GNU time reported no cost for ${command}: ${finished.stderr}`);
  return {
    ...finished,
    stderr: finished.stderr.slice(0, match.index),
    cpuSeconds: Number(match[1]) + Number(match[2]),
    wallSeconds: Number(match[3]),
    peakMegabytes: Number(match[4]) / 1024,
  };
}

const TICKS_PER_SECOND = 100;

/** What a running process has used so far. */
export function usageOf(pid: number): { cpuSeconds: number; residentMegabytes: number } {
  const fields = readFileSync(`/proc/${pid}/stat`, 'utf8')
    .replace(/^.*\) /s, '')
    .split(' ');
  const resident = /VmRSS:\s+(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1];
  return {
    cpuSeconds: (Number(fields[11]) + Number(fields[12])) / TICKS_PER_SECOND,
    residentMegabytes: Number(resident) / 1024,
  };
}

/** The CPU time of a running process and of its living descendants. */
export function cpuSecondsOfTree(pid: number): number {
  // Each thread has its own list.
  const children = readdirSync(`/proc/${pid}/task`).flatMap((thread) =>
    readFileSync(`/proc/${pid}/task/${thread}/children`, 'utf8').split(' ').filter(Boolean),
  );
  return children.reduce((sum, child) => sum + cpuSecondsOfTree(Number(child)), usageOf(pid).cpuSeconds);
}
