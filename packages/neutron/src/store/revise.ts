import { rowsWhere } from '../db/bulk.js';
import type { Database } from '../db/tables/index.js';
import { raiseRevisions } from './write-ports.js';

/** Records that these ports have changed. */
export async function revisePorts(tx: Database, ids: readonly string[]): Promise<void> {
  const ports = await rowsWhere(tx.selectFrom('ports').select('standard_attr_id'), 'id', ids);
  await raiseRevisions(
    tx,
    ports.map((port) => port.standard_attr_id),
  );
}
