import { randomUUID } from 'node:crypto';
import {
  fromJsonColumn,
  inTransaction,
  isHeartbeatFresh,
  toJsonColumn,
  type Database,
  type Settings,
} from '@ovnkeeper/neutron';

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

export interface Recorded {
  status: 'new' | 'alive' | 'revived';
  /** The row as it was before the report. */
  previous: StoredAgent | undefined;
}

/**
 * Writes reports to the `agents` table, and gives the outcome of each. Those that only say "still
 * here" share one statement. The others have their own, so that a bad one fails alone.
 */
export async function recordReports(
  db: Database,
  settings: Settings,
  reports: readonly AgentReport[],
): Promise<PromiseSettledResult<Recorded>[]> {
  // MySQL would round a fraction up, into the future.
  const now = new Date(Math.floor(Date.now() / 1000) * 1000);
  const agents = await readAgents(db, reports);
  const unchangedIds: string[] = [];
  const outcomes: PromiseSettledResult<Recorded>[] = [];

  for (const report of reports) {
    try {
      const previous = agents.get(keyOf(report));
      const reported = reportedColumns(report);
      const id = previous?.id ?? randomUUID();
      if (previous && !report.start_flag && holds(previous, reported)) unchangedIds.push(id);
      else await upsert(db, settings, { id, report, reported, now });

      agents.set(keyOf(report), {
        resources_synced: null,
        ...previous,
        ...reported,
        id,
        heartbeat_timestamp: now,
      });
      const revived = previous && !isHeartbeatFresh(previous.heartbeat_timestamp, settings);
      const status = revived ? 'revived' : previous ? 'alive' : 'new';
      outcomes.push({ status: 'fulfilled', value: { status, previous } });
    } catch (reason) {
      outcomes.push({ status: 'rejected', reason });
    }
  }

  if (unchangedIds.length > 0) {
    await inTransaction(db, (transaction) =>
      transaction
        .updateTable('agents')
        .set({ heartbeat_timestamp: now })
        .where('id', 'in', unchangedIds)
        .execute(),
    );
  }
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

/** Exactly the text that Python would write, so that servers of both kinds agree on what is a change. */
function dictColumn(dict: Record<string, unknown>): string {
  const sorted = Object.entries(dict).sort(([a], [b]) => (a < b ? -1 : 1));
  // The one float that agents report would otherwise come back from the API as an integer.
  return toJsonColumn(Object.fromEntries(sorted)).replace(/(?<=[{ ]"allocation_ratio": \d+)(?=[,}])/g, '.0');
}

function holds(stored: StoredAgent, reported: Reported): boolean {
  return Object.entries(reported).every(([column, value]) => stored[column as keyof Reported] === value);
}

/** Another server may insert the same agent at the same moment. */
async function upsert(
  db: Database,
  settings: Settings,
  { id, report, reported, now }: { id: string; report: AgentReport; reported: Reported; now: Date },
): Promise<void> {
  const changes = { ...reported, host: report.host, heartbeat_timestamp: now };
  const firstValues = {
    id,
    agent_type: report.agent_type,
    admin_state_up: Number(settings.DEFAULT.enable_new_agents),
    created_at: now,
    started_at: now,
  };
  await inTransaction(db, (transaction) =>
    transaction
      .insertInto('agents')
      .values({ ...firstValues, ...changes })
      .onDuplicateKeyUpdate({ ...changes, ...(report.start_flag && { started_at: now }) })
      .execute(),
  );
}

/** The `configurations` of a host's agent, if it has one of this type. */
export async function readAgent(
  db: Database,
  agentType: string,
  host: string,
): Promise<{ id: string; heartbeat: Date; configurations: Readonly<Record<string, unknown>> } | undefined> {
  const row = await db
    .selectFrom('agents')
    .select(['id', 'heartbeat_timestamp as heartbeat', 'configurations'])
    .where('agent_type', '=', agentType)
    .where('host', '=', host)
    .executeTakeFirst();
  return row && { ...row, configurations: fromJsonColumn(row.configurations) };
}
