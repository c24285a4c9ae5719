import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { output, repositoryRoot, type Reference } from '@ovnkeeper/testbed';
import { queries, type Step } from './scenario.js';

export interface Played {
  answer: unknown;
  rows: Record<string, unknown>;
}

export function pythonSource(name: string): Promise<string> {
  return readFile(join(repositoryRoot, 'tools/interop/src/rpc', name), 'utf8');
}

/** Plays the steps with upstream's client classes, against whichever server is on the broker. */
export async function runAgent(reference: Reference, transportUrl: string, steps: Step[]): Promise<Played[]> {
  const args = [
    'exec',
    'python3',
    '-',
    transportUrl,
    reference.sqlUrl,
    JSON.stringify(steps),
    JSON.stringify(queries),
  ];
  const input = await pythonSource('agent.py');
  return JSON.parse(await output(reference.command, args, { env: reference.env, input })) as Played[];
}
