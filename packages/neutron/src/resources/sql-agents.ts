import type { NeutronAgent } from '@ovnkeeper/ovn';
import type { Selectable } from 'kysely';
import { rowsLike, secondsAgo, type Filters } from '../db/conditions.js';
import type { Database, Tables } from '../db/tables/index.js';
import { fromJsonColumn } from '../db/json-column.js';
import { savedOf } from '../settings/as-saved.js';
import type { Settings } from '../settings/settings.js';

/** An agent that reports over RPC, such as a DHCP or SR-IOV agent, as Neutron's API shows it. */
interface SqlAgent extends NeutronAgent {
  readonly created_at: string;
  readonly started_at: string;
  readonly ha_chassis_priority: null;
}

/** Whether an agent that last reported then counts as alive. */
export function isHeartbeatFresh(heartbeat: Date, settings: Settings): boolean {
  return (
    (savedOf(settings)?.sqlAt ?? Date.now()) - heartbeat.getTime() <= settings.DEFAULT.agent_down_time * 1000
  );
}

export async function listSqlAgents(db: Database, settings: Settings): Promise<SqlAgent[]> {
  const rows = await db.selectFrom('agents').selectAll().orderBy('host').orderBy('agent_type').execute();
  return rows.map((row) => ({
    id: row.id,
    agent_type: row.agent_type,
    binary: row.binary,
    topic: row.topic,
    host: row.host,
    admin_state_up: Boolean(row.admin_state_up),
    alive: isHeartbeatFresh(row.heartbeat_timestamp, settings),
    created_at: apiTime(row.created_at),
    started_at: apiTime(row.started_at),
    heartbeat_timestamp: apiTime(row.heartbeat_timestamp),
    availability_zone: row.availability_zone,
    description: row.description,
    configurations: fromJsonColumn(row.configurations),
    ha_chassis_priority: null,
  }));
}

function apiTime(date: Date): string {
  return date.toISOString().slice(0, 19).replace('T', ' ');
}

/** The `configurations` of a host's agent, if it has one of this type. @internal */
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

/** @internal */
export function findAgents(db: Database, filters: Filters): Promise<Selectable<Tables['agents']>[]> {
  return rowsLike(db.selectFrom('agents').selectAll(), 'agents', filters);
}

/** Each type of agent in the table, with one of its hosts. @internal */
export function listAgentTypes(db: Database): Promise<{ agent_type: string; host: string }[]> {
  return db
    .selectFrom('agents')
    .select(({ fn }) => ['agent_type', fn.min('host').as('host')])
    .groupBy('agent_type')
    .orderBy('agent_type')
    .execute();
}

/** Those that are enabled, as in upstream's `agent_health_check`. @internal */
export function listDeadAgents(
  db: Database,
  settings: Settings,
): Promise<{ type: string; host: string; lastHeartbeat: Date }[]> {
  return db
    .selectFrom('agents')
    .select(['agent_type as type', 'host', 'heartbeat_timestamp as lastHeartbeat'])
    .where('admin_state_up', '=', 1)
    .where('heartbeat_timestamp', '<', secondsAgo(settings.DEFAULT.agent_down_time))
    .orderBy('host')
    .execute();
}
