import { secondsAgo } from '../db/conditions.js';
import type { Database } from '../db/tables/index.js';
import { inTransaction } from '../db/transactions.js';

/** Upstream: `DbQuotaNoLockDriver._remove_expired_reservations`. Returns how many there were. @internal */
export async function deleteExpiredReservations(db: Database, graceSeconds: number): Promise<number> {
  // Deleting by key locks no range of a table that every API request inserts into.
  const expired = await db
    .selectFrom('reservations')
    .select('id')
    .where('expiration', '<', secondsAgo(graceSeconds))
    .execute();
  for (const { id } of expired)
    await inTransaction(db, (tx) => tx.deleteFrom('reservations').where('id', '=', id).execute());
  return expired.length;
}

/** Upstream: `cleanup_old_hash_ring_nodes`. Returns how many there were. @internal */
export async function deleteIdleRingRows(db: Database, idleSeconds: number): Promise<number> {
  const isIdle = ['updated_at', '<', secondsAgo(idleSeconds)] as const;
  const idle = await db
    .selectFrom('ovn_hash_ring')
    .select('node_uuid')
    .where(...isIdle)
    .execute();
  if (idle.length > 0)
    await inTransaction(db, (tx) =>
      tx
        .deleteFrom('ovn_hash_ring')
        .where(...isIdle)
        .execute(),
    );
  return idle.length;
}
