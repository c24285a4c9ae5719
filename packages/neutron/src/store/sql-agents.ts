import type { NeutronAgent } from '@ovnkeeper/ovn';
import type { Database } from '../db/tables/index.js';
import { inTransaction } from '../db/transactions.js';
import { fromJsonColumn } from '../db/json-column.js';
import type { Settings } from '../settings/settings.js';

/** An agent that reports over RPC, such as a DHCP or SR-IOV agent, as Neutron's API shows it. */
interface SqlAgent extends NeutronAgent {
  readonly created_at: string;
  readonly started_at: string;
  readonly ha_chassis_priority: null;
}

/** Whether an agent that last reported then counts as alive. */
export function isHeartbeatFresh(heartbeat: Date, settings: Settings): boolean {
  return Date.now() - heartbeat.getTime() <= settings.DEFAULT.agent_down_time * 1000;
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

/** The schema removes the agent's bindings to networks and routers with it. */
export async function deleteSqlAgent(db: Database, id: string): Promise<void> {
  await inTransaction(db, (transaction) => transaction.deleteFrom('agents').where('id', '=', id).execute());
}

function apiTime(date: Date): string {
  return date.toISOString().slice(0, 19).replace('T', ' ');
}
