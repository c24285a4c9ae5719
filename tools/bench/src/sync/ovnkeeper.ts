// Measures ovnkeeper-sync on one cloud. A run that does not do its job fails the benchmark.
import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { bin, call, timed, type Cloud, type Cost } from '@ovnkeeper/testbed';

/** As ovn-northd leaves a new database: it always makes this one row. */
export async function emptyNorthbound({ nb }: Cloud): Promise<void> {
  await nb.wipe();
  await nb.insert('NB_Global', {});
}

export async function repairFromEmpty(cloud: Cloud): Promise<Cost & { longestStall: Stall }> {
  await emptyNorthbound(cloud);
  const done = new AbortController();
  const stall = longestStall(cloud, done.signal);
  const cost = await sync(cloud, '--ovn-neutron_sync_mode', 'repair').finally(() => done.abort());
  return { ...cost, longestStall: await stall };
}

interface Stall {
  wallMs: number;
  /** What the server itself used meanwhile, which other load on the machine does not inflate. */
  cpuMs: number;
}

/** The longest that another client had to wait for ovsdb-server. */
async function longestStall({ nb }: Cloud, signal: AbortSignal): Promise<Stall> {
  const cpuMs = (): number =>
    Number.parseInt(readFileSync(`/proc/${nb.process?.pid}/schedstat`, 'utf8')) / 1e6;
  const longest = { wallMs: 0, cpuMs: 0 };
  while (!signal.aborted) {
    const start = { wallMs: performance.now(), cpuMs: cpuMs() };
    await call(nb.remote, 'echo', []);
    longest.wallMs = Math.max(longest.wallMs, performance.now() - start.wallMs);
    longest.cpuMs = Math.max(longest.cpuMs, cpuMs() - start.cpuMs);
    await sleep(20);
  }
  return longest;
}

export function repairGlobal(cloud: Cloud): Promise<Cost> {
  return sync(cloud, '--ovn-neutron_sync_mode', 'repair', '--only', 'global');
}

/** The run with the median CPU time. The exit status proves that the cloud is in sync. */
export async function logInSync(cloud: Cloud, runs: number): Promise<Cost> {
  const costs: Cost[] = [];
  do costs.push(await sync(cloud, '--detailed-exitcode'));
  while (costs.length < runs);
  return costs.sort((left, right) => left.cpuSeconds - right.cpuSeconds)[costs.length >> 1] as Cost;
}

export interface SqlWork {
  statements: number;
  rowsRead: number;
}

export async function oneRouter(cloud: Cloud): Promise<Cost & SqlWork> {
  const [router] = await cloud.sql.query<{ id: string }>(
    'SELECT id FROM routers ORDER BY standard_attr_id DESC LIMIT 1',
  );
  const before = await sqlWork(cloud);
  const cost = await sync(cloud, '--detailed-exitcode', '--only', `router:${router?.id}`);
  const after = await sqlWork(cloud);
  return {
    ...cost,
    statements: after.statements - before.statements,
    rowsRead: after.rowsRead - before.rowsRead,
  };
}

async function sqlWork(cloud: Cloud): Promise<SqlWork> {
  const rows = await cloud.sql.query<{ Variable_name: string; Value: string }>(
    "SHOW GLOBAL STATUS WHERE Variable_name IN ('Com_select', 'Rows_read')",
  );
  const value = (name: string): number => Number(rows.find((row) => row.Variable_name === name)?.Value);
  return { statements: value('Com_select'), rowsRead: value('Rows_read') };
}

async function sync(cloud: Cloud, ...flags: string[]): Promise<Cost> {
  const { status, stdout, stderr, ...cost } = await timed(bin('ovnkeeper-sync'), [
    ...cloud.configArgs,
    ...flags,
  ]);
  if (status !== 0)
    throw new Error(`ovnkeeper-sync ${flags.join(' ')} exited ${status}: ${stderr}${stdout.slice(-2000)}`);
  return cost;
}
