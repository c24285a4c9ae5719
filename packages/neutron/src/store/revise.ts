import { sql } from 'kysely';
import { chunks, rowsWhere } from '../db/bulk.js';
import type { Database } from '../db/tables/index.js';

/** Python's ORM does this for every change, and a racing Python writer retries because of it. */
export async function raiseRevisions(
  transaction: Database,
  standardAttrIds: readonly number[],
): Promise<void> {
  for (const ids of chunks(standardAttrIds)) {
    await transaction
      .updateTable('standardattributes')
      .set({ revision_number: sql`revision_number + 1`, updated_at: sql`utc_timestamp()` })
      .where('id', 'in', ids)
      .execute();
  }
}

/** Records that these ports have changed. */
export async function revisePorts(tx: Database, ids: readonly string[]): Promise<void> {
  const ports = await rowsWhere(tx.selectFrom('ports').select('standard_attr_id'), 'id', ids);
  await raiseRevisions(
    tx,
    ports.map((port) => port.standard_attr_id),
  );
}
