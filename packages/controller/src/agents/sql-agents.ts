import { inTransaction, type Database, type Settings } from '@ovnkeeper/neutron';
import type { NeutronAgent } from '@ovnkeeper/ovn';

/** An agent that reports over RPC, such as a DHCP or SR-IOV agent, as Neutron's API shows it. */
export interface SqlAgent extends NeutronAgent {
  readonly created_at: string;
  readonly started_at: string;
  readonly ha_chassis_priority: null;
}

export async function listSqlAgents(
  db: Database,
  settings: Settings,
  nowMs = Date.now(),
): Promise<SqlAgent[]> {
  const rows = await db.selectFrom('agents').selectAll().orderBy('host').orderBy('agent_type').execute();
  return rows.map((row) => ({
    id: row.id,
    agent_type: row.agent_type,
    binary: row.binary,
    topic: row.topic,
    host: row.host,
    admin_state_up: Boolean(row.admin_state_up),
    alive: nowMs - row.heartbeat_timestamp.getTime() <= settings.DEFAULT.agent_down_time * 1000,
    created_at: apiTime(row.created_at),
    started_at: apiTime(row.started_at),
    heartbeat_timestamp: apiTime(row.heartbeat_timestamp),
    availability_zone: row.availability_zone,
    description: row.description,
    configurations: parseConfigurations(row.configurations),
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

/** The column is short, so a long report may have been cut. One such agent must not fail the list. */
function parseConfigurations(json: string): NeutronAgent['configurations'] {
  try {
    return { ...(JSON.parse(json) as object) };
  } catch {
    return {};
  }
}
