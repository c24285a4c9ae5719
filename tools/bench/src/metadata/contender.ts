import {
  isolate,
  Sandbox,
  spawnUpstreamAgent,
  usageOf,
  type AgentHost,
  type Overrides,
} from '@ovnkeeper/testbed';
import { readdirSync, readFileSync } from 'node:fs';

/** `ovnkeeper`, `upstream`, or the path of another checkout that is built. */
export type Contender = string;

export const PATIENCE_MS = 300_000;
const AGENT = 'apps/metadata-agent/bin/ovnkeeper-metadata-agent.js';
const TICKS_PER_SECOND = 100;

/** Runs a scenario in an isolated network, and prints its figures for main.ts. */
export async function runScenario(
  scenario: (sandbox: Sandbox, contender: Contender) => Promise<object>,
): Promise<never> {
  const obstacle = isolate();
  if (obstacle) throw new Error(obstacle);
  const sandbox = new Sandbox();
  try {
    console.log(JSON.stringify(await scenario(sandbox, process.argv[2] ?? '')));
  } finally {
    await sandbox.stop();
  }
  process.exit(0);
}

export interface Meter {
  /** Of the agent and everything that it started, haproxy and ended processes included. */
  cpuSeconds(): number;
  /** Resident, summed over the agent and its helpers, but not haproxy. Pages that they share count for each. */
  megabytes(): number;
}

/** In a PID namespace of its own, every process that appears from now on is the agent's. */
export async function startContender(
  sandbox: Sandbox,
  contender: Contender,
  host: AgentHost,
  settings: Overrides = {},
): Promise<Meter> {
  const others = new Set(processes());
  const own = (): number[] => processes().filter((pid) => !others.has(pid));
  if (contender === 'ovnkeeper') host.spawnAgent(settings);
  else if (contender === 'upstream')
    await spawnUpstreamAgent(sandbox, 'neutron-ovn-metadata-agent', host.configArgs(settings));
  else sandbox.spawn(process.execPath, [`${contender}/${AGENT}`, ...host.configArgs(settings)]);

  // The first process reaps daemons that have detached, and so inherits their time.
  const cpuSeconds = (): number => sum([1, ...own()], cpuWithReapedChildren);
  const atStart = cpuWithReapedChildren(1);
  const isHaproxy = (pid: number): boolean => readFileSync(`/proc/${pid}/comm`, 'utf8') === 'haproxy\n';
  return {
    cpuSeconds: () => cpuSeconds() - atStart,
    megabytes: () => sum(own(), (pid) => (isHaproxy(pid) ? 0 : usageOf(pid).residentMegabytes || 0)),
  };
}

function processes(): number[] {
  return readdirSync('/proc').map(Number).filter(Number.isInteger);
}

function cpuWithReapedChildren(pid: number): number {
  const fields = readFileSync(`/proc/${pid}/stat`, 'utf8')
    .replace(/^.*\) /s, '')
    .split(' ');
  return fields.slice(11, 15).reduce((total, ticks) => total + Number(ticks), 0) / TICKS_PER_SECOND;
}

function sum(pids: readonly number[], measure: (pid: number) => number): number {
  let total = 0;
  for (const pid of pids) {
    try {
      total += measure(pid);
    } catch {
      // It has just ended.
    }
  }
  return total;
}
