// Upstream's workers and ovnkeeper-server, each alone on a fresh copy of a cloud.
import {
  asCloud,
  startReference,
  usageOf,
  type OvsdbAccess,
  type ReferenceCloud,
  type Sandbox,
  TestServer,
} from '@ovnkeeper/testbed';
import { readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';

export interface Arena {
  sql: ReferenceCloud['sql'];
  nb: OvsdbAccess;
  configArgs: string[];
}

export interface Running {
  /** When its first process was started, by `Date.now()`. */
  startedAt: number;
  pids: () => number[];
}

/** Upstream's databases, so that both contenders get the same servers with the same tuning. */
export async function referenceArena(sandbox: Sandbox, folder: string): Promise<ReferenceCloud> {
  return asCloud(
    sandbox,
    await startReference(sandbox, { load: folder, switches: ['--no-api', '--no-northd'] }),
  );
}

export async function startUpstream(cloud: ReferenceCloud, switches: readonly string[]): Promise<Running> {
  await cloud.run('up', '--no-northd', ...switches);
  const idFile = (service: string): string => join(cloud.logDirectory, '..', 'run', `${service}.id`);
  const services = ['api', ...(switches.includes('--maintenance') ? ['maintenance'] : [])];
  return {
    startedAt: statSync(idFile('api')).mtimeMs,
    pids: () => services.map((service) => workerUnder(parseInt(readFileSync(idFile(service), 'utf8')))),
  };
}

/** The largest process of a service. Its master and its small helpers are not counted. */
function workerUnder(pid: number): number {
  const children = readFileSync(`/proc/${pid}/task/${pid}/children`, 'utf8').split(' ').filter(Boolean);
  const size = (each: number): number => usageOf(each).residentMegabytes;
  return children
    .map((child) => workerUnder(Number(child)))
    .reduce((largest, each) => (size(each) > size(largest) ? each : largest), pid);
}

/** With every default role, and a listener. */
export async function startOvnkeeper(
  sandbox: Sandbox,
  { configArgs }: Arena,
): Promise<Running & { server: TestServer }> {
  const startedAt = Date.now();
  const server = await TestServer.spawn(sandbox, configArgs);
  return { startedAt, server, pids: () => [server.process.pid] };
}

export function usage({ pids }: Running): { cpuSeconds: number; megabytes: number } {
  const each = pids().map(usageOf);
  return {
    cpuSeconds: each.reduce((sum, { cpuSeconds }) => sum + cpuSeconds, 0),
    megabytes: each.reduce((sum, { residentMegabytes }) => sum + residentMegabytes, 0),
  };
}
