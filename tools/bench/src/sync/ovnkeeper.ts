// Measures ovnkeeper-sync on one cloud. A run that does not do its job fails the benchmark.
import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { bin, call, timed, type Cloud, type Cost } from '@ovnkeeper/testbed';

export const OURS = bin('ovnkeeper-sync');
export const REPAIR = ['--ovn-neutron_sync_mode', 'repair'];

/** Always the same, so that one rebuild's transactions fit the next empty database. */
const GLOBAL_ROW = '00000000-0000-4000-8000-000000000001';

/** As ovn-northd leaves a new database: it always makes this one row. */
export async function emptyNorthbound({ nb }: Cloud): Promise<void> {
  await nb.wipe();
  await nb.transact({ op: 'insert', table: 'NB_Global', uuid: GLOBAL_ROW, row: {} });
}

export interface RebuildCost extends Cost {
  serverCpuSeconds: number;
  longestStall: Stall;
}

export async function repairFromEmpty(cloud: Cloud, program = OURS): Promise<RebuildCost> {
  await emptyNorthbound(cloud);
  return repair(cloud, program);
}

export async function repair(cloud: Cloud, program = OURS): Promise<RebuildCost> {
  const done = new AbortController();
  const stall = longestStall(cloud, done.signal);
  const before = serverCpuMs(cloud);
  const cost = await sync(cloud, REPAIR, program).finally(() => done.abort());
  return { ...cost, serverCpuSeconds: (serverCpuMs(cloud) - before) / 1000, longestStall: await stall };
}

interface Stall {
  wallMs: number;
  /** What the server itself used meanwhile, which other load on the machine does not inflate. */
  cpuMs: number;
}

export function serverCpuMs({ nb }: Cloud): number {
  return Number.parseInt(readFileSync(`/proc/${nb.process?.pid}/schedstat`, 'utf8')) / 1e6;
}

/** The longest that another client had to wait for ovsdb-server. */
async function longestStall(cloud: Cloud, signal: AbortSignal): Promise<Stall> {
  const longest = { wallMs: 0, cpuMs: 0 };
  while (!signal.aborted) {
    const start = { wallMs: performance.now(), cpuMs: serverCpuMs(cloud) };
    await call(cloud.nb.remote, 'echo', []);
    longest.wallMs = Math.max(longest.wallMs, performance.now() - start.wallMs);
    longest.cpuMs = Math.max(longest.cpuMs, serverCpuMs(cloud) - start.cpuMs);
    await sleep(20);
  }
  return longest;
}

/** The exit status proves that the cloud is in sync. */
export function logInSync(cloud: Cloud, program = OURS): Promise<Cost> {
  return sync(cloud, ['--detailed-exitcode'], program);
}

export interface UnitCost extends Cost {
  statements: number;
  rowsRead: number;
}

const NEWEST = {
  port: "SELECT id FROM ports WHERE device_owner LIKE 'compute:%' ORDER BY standard_attr_id DESC LIMIT 1",
  router: 'SELECT id FROM routers ORDER BY standard_attr_id DESC LIMIT 1',
};

export async function newestUnit(cloud: Cloud, kind: keyof typeof NEWEST): Promise<string | undefined> {
  const [row] = await cloud.sql.query<{ id: string }>(NEWEST[kind]);
  return row && `${kind}:${row.id}`;
}

export async function logOneUnit(cloud: Cloud, unit: string, program = OURS): Promise<UnitCost> {
  const before = await sqlWork(cloud);
  const cost = await sync(cloud, ['--detailed-exitcode', '--only', unit], program);
  const after = await sqlWork(cloud);
  return {
    ...cost,
    statements: after.statements - before.statements,
    rowsRead: after.rowsRead - before.rowsRead,
  };
}

async function sqlWork(cloud: Cloud): Promise<Omit<UnitCost, keyof Cost>> {
  const rows = await cloud.sql.query<{ Variable_name: string; Value: string }>(
    "SHOW GLOBAL STATUS WHERE Variable_name IN ('Com_select', 'Rows_read')",
  );
  const value = (name: string): number => Number(rows.find((row) => row.Variable_name === name)?.Value);
  return { statements: value('Com_select'), rowsRead: value('Rows_read') };
}

export async function sync(cloud: Cloud, flags: readonly string[], program = OURS): Promise<Cost> {
  const { status, stdout, stderr, ...cost } = await timed(program, [...cloud.configArgs, ...flags]);
  if (status !== 0)
    throw new Error(`${program} ${flags.join(' ')} exited ${status}: ${stderr}${stdout.slice(-2000)}`);
  return cost;
}
