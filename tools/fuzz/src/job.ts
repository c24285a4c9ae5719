// What the supervisor and its workers share.
import { Random } from './random.js';
import type { Target } from './target.js';

export interface Job {
  /** The URL of a module, and its export. */
  module: string;
  name: string;
  seed: string;
  /** The cases to run, unless the time is up first. `to` is not included. */
  from: number;
  to: number;
  cpuMs: number;
  progressFile: string;
}

export interface Progress {
  /** The case that is running. */
  next: number;
  accepted: number;
  refused: number;
  /** The worker's total when that case began. */
  cpuMs: number;
}

export async function loadTarget({ module, name }: Pick<Job, 'module' | 'name'>): Promise<Target> {
  return ((await import(module)) as Record<string, Target>)[name]!;
}

export function caseOf(target: Target, { seed, name }: Pick<Job, 'seed' | 'name'>, index: number): Buffer {
  return target.generate(new Random(`${seed} ${name} ${index}`));
}
