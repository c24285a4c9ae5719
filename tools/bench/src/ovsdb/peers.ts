import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import {
  installedSchemas,
  output,
  repositoryRoot,
  waitFor,
  type Process,
  type Sandbox,
} from '@ovnkeeper/testbed';
import { portUuid } from './workload.js';

export const PATIENCE_MS = 900_000;

/** A client whose first replica is complete. */
export interface Running {
  pid: number;
  /** Resolves once the client shows that it has applied every update. */
  confirmUpdates(): Promise<unknown>;
}

export interface Run {
  sandbox: Sandbox;
  remote: string;
  ports: number;
  updates: number;
}

/** The numbers on the line that starts with this word. */
export async function printed(child: Process, word: string): Promise<number[]> {
  const line = (): RegExpExecArray | null => new RegExp(`^${word}(.*)\n`, 'm').exec(child.stdout);
  await waitFor(`a client to be ${word}`, () => line() ?? !child.running, PATIENCE_MS);
  const numbers = line()?.[1];
  if (numbers === undefined) throw new Error(`a client ended early: ${child.stderr}`);
  return numbers.trim().split(' ').map(Number);
}

export function spawnOurs({ sandbox, remote, updates }: Run, ...flags: string[]): Process {
  const script = fileURLToPath(new URL('client.js', import.meta.url));
  return sandbox.spawn(process.execPath, [script, remote, String(updates), ...flags]);
}

async function whenReady(child: Process, { ports }: Run): Promise<Running> {
  const [rows] = await printed(child, 'ready');
  if (rows !== ports) throw new Error(`a client holds ${rows} ports of ${ports}`);
  return { pid: child.pid, confirmUpdates: () => printed(child, 'done') };
}

function startPython(kind: string, run: Run): Promise<Running> {
  const script = join(repositoryRoot, 'tools/bench/src/ovsdb/peer.py');
  const args = [script, kind, run.remote, installedSchemas.northbound, String(run.updates)];
  return whenReady(run.sandbox.spawn('/usr/bin/python3', args), run);
}

/** `--detach` returns once the daemon has its replica. */
async function startNbctl({ sandbox, remote, updates }: Run): Promise<Running> {
  const [pidFile, socket] = [sandbox.path('nbctl.pid'), sandbox.path('nbctl.ctl')];
  const env = { OVN_RUNDIR: sandbox.directory };
  await output(
    'ovn-nbctl',
    [`--db=${remote}`, '--detach', '--no-chdir', `--pidfile=${pidFile}`, '-u', socket],
    { env },
  );
  const pid = Number(await readFile(pidFile, 'utf8'));
  sandbox.defer(() => process.kill(pid, 'SIGKILL'));
  const lastPort = ['-u', socket, 'get', 'Logical_Switch_Port', portUuid(updates - 1), 'up'];
  const isUp = async (): Promise<boolean> => (await output('ovn-nbctl', lastPort, { env })).trim() === 'true';
  return { pid, confirmUpdates: () => waitFor('ovn-nbctl to apply the updates', isUp) };
}

export const CLIENTS: Record<string, (run: Run) => Promise<Running>> = {
  ovnkeeper: (run) => whenReady(spawnOurs(run), run),
  'c-idl': startNbctl,
  'python-ovs': (run) => startPython('python-ovs', run),
  ovsdbapp: (run) => startPython('ovsdbapp', run),
};
