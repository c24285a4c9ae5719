import { randomUUID } from 'node:crypto';
import { sql } from 'kysely';
import { toJsonColumn } from '../db/json-column.js';
import type { Database } from '../db/tables/index.js';
import { inTransaction } from '../db/transactions.js';
import { isHeartbeatFresh } from '../resources/sql-agents.js';
import type { Settings } from '../settings/index.js';

/** @internal */
export interface AgentReport {
  agent_type: string;
  host: string;
  binary: string;
  topic: string;
  availability_zone?: string | null | undefined;
  configurations: Record<string, unknown>;
  resource_versions?: Record<string, string> | null | undefined;
  /** Set on the first report after the agent has started. */
  start_flag?: boolean | null | undefined;
}

/** The columns that a report sets. */
interface Reported {
  binary: string;
  topic: string;
  configurations: string;
  availability_zone?: string | null;
  resource_versions?: string | null;
}

export interface StoredAgent extends Reported {
  id: string;
  heartbeat_timestamp: Date;
  resources_synced: number | null;
}

/** @internal */
export interface Recorded {
  status: 'new' | 'alive' | 'revived';
  /** The row as it was before the report. */
  previous: StoredAgent | undefined;
}

interface Write {
  id: string;
  report: AgentReport;
  reported: Reported;
}

/** Writes reports to the `agents` table in one transaction, and gives the outcome of each. A bad one fails alone. @internal */
export async function recordReports(
  db: Database,
  settings: Settings,
  reports: readonly AgentReport[],
): Promise<PromiseSettledResult<Recorded>[]> {
  const agents = await readAgents(db, reports);
  const record = async (batch: readonly AgentReport[]): Promise<PromiseSettledResult<Recorded>[]> => {
    try {
      return (await recordTogether(db, settings, agents, batch)).map((value) => ({
        status: 'fulfilled',
        value,
      }));
    } catch (reason) {
      if (batch.length === 1) return [{ status: 'rejected', reason }];
      const outcomes: PromiseSettledResult<Recorded>[] = [];
      for (const report of batch) outcomes.push(...(await record([report])));
      return outcomes;
    }
  };
  return record(reports);
}

/** Updates `agents` once the reports are committed. */
async function recordTogether(
  db: Database,
  settings: Settings,
  agents: Map<string, StoredAgent>,
  reports: readonly AgentReport[],
): Promise<Recorded[]> {
  // MySQL would round a fraction up, into the future.
  const now = new Date(Math.floor(Date.now() / 1000) * 1000);
  const updated = new Map<string, StoredAgent>();
  const unchangedIds: string[] = [];
  const writes: Write[] = [];

  const outcomes = reports.map((report): Recorded => {
    const previous = updated.get(keyOf(report)) ?? agents.get(keyOf(report));
    const reported = reportedColumns(report);
    const id = previous?.id ?? randomUUID();
    if (previous && !report.start_flag && holds(previous, reported)) unchangedIds.push(id);
    else writes.push({ id, report, reported });
    updated.set(keyOf(report), {
      resources_synced: null,
      ...previous,
      ...reported,
      id,
      heartbeat_timestamp: now,
    });
    const revived = previous && !isHeartbeatFresh(previous.heartbeat_timestamp, settings);
    return { status: revived ? 'revived' : previous ? 'alive' : 'new', previous };
  });

  await inTransaction(db, async (transaction) => {
    for (const run of runsOfOneShape(writes)) await upsert(transaction, settings, run, now);
    if (unchangedIds.length === 0) return;
    await transaction
      .updateTable('agents')
      .set({ heartbeat_timestamp: now })
      .where('id', 'in', unchangedIds)
      .execute();
  });
  for (const [key, agent] of updated) agents.set(key, agent);
  return outcomes;
}

async function readAgents(db: Database, reports: readonly AgentReport[]): Promise<Map<string, StoredAgent>> {
  // Other characters do not fit the column, and one such name would fail the whole query.
  const hosts = reports.map(({ host }) => host.replace(/[\ud800-\udfff]/g, '?'));
  const rows = await db
    .selectFrom('agents')
    .select(['id', 'agent_type', 'host', 'binary', 'topic', 'availability_zone', 'configurations'])
    .select(['resource_versions', 'heartbeat_timestamp', 'resources_synced'])
    .where('host', 'in', hosts)
    .execute();
  return new Map(rows.map((row) => [keyOf(row), row]));
}

// The table's unique key ignores case.
function keyOf({ agent_type, host }: { agent_type: string; host: string }): string {
  return `${agent_type}\n${host}`.toLowerCase();
}

function reportedColumns(report: AgentReport): Reported {
  const { binary, topic, availability_zone, configurations, resource_versions } = report;
  const versions = dictColumn(resource_versions ?? {});
  return {
    binary,
    topic,
    configurations: dictColumn(configurations),
    ...(availability_zone !== undefined && { availability_zone }),
    // An agent sends its versions only once, and they stand until it sends others.
    ...(versions && { resource_versions: versions }),
  };
}

/** Exactly the text of upstream's `create_or_update_agent`, so that servers of both kinds agree on what is a change. */
function dictColumn(dict: Record<string, unknown>): string {
  const sorted = Object.entries(dict).sort(([a], [b]) => (a < b ? -1 : 1));
  // The one float that agents report would otherwise come back from the API as an integer.
  return toJsonColumn(Object.fromEntries(sorted)).replace(/(?<=[{ ]"allocation_ratio": \d+)(?=[,}])/g, '.0');
}

function holds(stored: StoredAgent, reported: Reported): boolean {
  return Object.entries(reported).every(([column, value]) => stored[column as keyof Reported] === value);
}

/** The columns that a write replaces in a row that exists. */
function replacedColumns({ report, reported }: Write): string[] {
  return [
    ...Object.keys(reported),
    'host',
    'heartbeat_timestamp',
    ...(report.start_flag ? ['started_at'] : []),
  ];
}

/** Neighbours that replace the same columns can share a statement, and the order of reports is kept. */
function runsOfOneShape(writes: readonly Write[]): [Write, ...Write[]][] {
  const runs: [Write, ...Write[]][] = [];
  for (const write of writes) {
    const run = runs.at(-1);
    if (run && replacedColumns(run[0]).join() === replacedColumns(write).join()) run.push(write);
    else runs.push([write]);
  }
  return runs;
}

/** Another server may insert the same agent at the same moment. */
async function upsert(db: Database, settings: Settings, run: [Write, ...Write[]], now: Date): Promise<void> {
  const rows = run.map(({ id, report, reported }) => ({
    ...reported,
    id,
    agent_type: report.agent_type,
    host: report.host,
    admin_state_up: Number(settings.DEFAULT.enable_new_agents),
    created_at: now,
    started_at: now,
    heartbeat_timestamp: now,
  }));
  const replaced = replacedColumns(run[0]).map(
    (column) => [column, sql`values(${sql.ref(column)})`] as const,
  );
  await db.insertInto('agents').values(rows).onDuplicateKeyUpdate(Object.fromEntries(replaced)).execute();
}
