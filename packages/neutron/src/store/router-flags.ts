import type { Database } from '../db/tables/index.js';
import { inTransaction } from '../db/transactions.js';

/** Upstream: `update_router_distributed_flag`. Only API users read the column. Says whether any was wrong. @internal */
export async function setRoutersDistributed(db: Database, isDistributed: boolean): Promise<boolean> {
  const distributed = Number(isDistributed);
  const isWrong = ['distributed', '!=', distributed] as const;
  const wrong = await db
    .selectFrom('router_extra_attributes')
    .select('router_id')
    .where(...isWrong)
    .limit(1)
    .execute();
  if (wrong.length === 0) return false;
  await inTransaction(db, (tx) =>
    tx
      .updateTable('router_extra_attributes')
      .set({ distributed })
      .where(...isWrong)
      .execute(),
  );
  return true;
}
