import { groupBy, rowsWhere } from '../db/bulk.js';
import type { Database } from '../db/tables/index.js';
import { raiseRevisions } from './revise.js';

interface MappingChange {
  readonly kind: 'insert' | 'delete';
  readonly host: string;
  readonly segmentId: string;
}

/** Adds and removes rows of `segmenthostmappings`. Segments that have gone are passed over. */
export async function writeSegmentHosts(
  transaction: Database,
  changes: readonly MappingChange[],
): Promise<void> {
  // The lock also keeps the segments from being deleted meanwhile.
  const query = transaction.selectFrom('networksegments').select(['id', 'standard_attr_id']).forUpdate();
  const segments = await rowsWhere(query, 'id', changes.map((change) => change.segmentId).sort());
  const existing = new Set(segments.map((segment) => segment.id));
  const rowsOf = (kind: MappingChange['kind']): { segment_id: string; host: string }[] =>
    changes
      .filter((change) => change.kind === kind && existing.has(change.segmentId))
      .map(({ segmentId, host }) => ({ segment_id: segmentId, host }));

  const missing = rowsOf('insert');
  if (missing.length > 0)
    await transaction.insertInto('segmenthostmappings').ignore().values(missing).execute();
  for (const [host, stale] of groupBy(rowsOf('delete'), (row) => row.host)) {
    const segmentIds = stale.map((row) => row.segment_id);
    await transaction
      .deleteFrom('segmenthostmappings')
      .where('host', '=', host)
      .where('segment_id', 'in', segmentIds)
      .execute();
  }
  await raiseRevisions(
    transaction,
    segments.map((segment) => segment.standard_attr_id),
  );
}
