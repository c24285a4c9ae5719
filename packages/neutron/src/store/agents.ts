import type { Database } from '../db/tables/index.js';
import { inTransaction } from '../db/transactions.js';

/** The schema removes the agent's bindings to networks and routers with it. @internal */
export async function deleteSqlAgent(
  db: Database,
  agent: { id: string } | { agent_type: string; host: string },
): Promise<void> {
  await inTransaction(db, (tx) =>
    tx
      .deleteFrom('agents')
      .where((where) => where.and(agent))
      .execute(),
  );
}

/** Records whether Placement has all that the agent offers. @internal */
export async function setResourcesSynced(db: Database, id: string, synced: boolean): Promise<void> {
  await inTransaction(db, (tx) =>
    tx
      .updateTable('agents')
      .set({ resources_synced: Number(synced) })
      .where('id', '=', id)
      .execute(),
  );
}
