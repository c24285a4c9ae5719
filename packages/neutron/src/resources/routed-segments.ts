import type { Database } from '../db/tables/index.js';

/** A segment is routed when a subnet names it. @internal */
export async function hostsOfRoutedSegments(db: Database): Promise<Map<string, Set<string | null>>> {
  const rows = await db
    .selectFrom('subnets')
    .leftJoin('segmenthostmappings as mapping', 'mapping.segment_id', 'subnets.segment_id')
    .select(['subnets.segment_id', 'mapping.host'])
    .distinct()
    .where('subnets.segment_id', 'is not', null)
    .$narrowType<{ segment_id: string }>()
    .execute();
  const routed = new Map<string, Set<string | null>>();
  for (const { segment_id: id, host } of rows) routed.set(id, (routed.get(id) ?? new Set()).add(host));
  return routed;
}
