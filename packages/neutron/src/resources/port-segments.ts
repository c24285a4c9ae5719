import { groupBy, rowsWhere } from '../db/bulk.js';
import type { Database } from '../db/tables/index.js';

export interface PortSegment {
  id: string;
  network_type: string;
  physical_network: string | null;
  segmentation_id: number | null;
}

/**
 * By port id, the segments that each port can be bound to, in the order in which ML2 tries them. On a
 * routed network those are the segments of its subnets.
 */
export async function segmentsOfPorts(
  db: Database,
  portIds: readonly string[],
): Promise<ReadonlyMap<string, readonly PortSegment[]>> {
  const query = db
    .selectFrom('ports')
    .innerJoin('networksegments as segment', 'segment.network_id', 'ports.network_id')
    .leftJoin('ipallocations', 'ipallocations.port_id', 'ports.id')
    .leftJoin('subnets', 'subnets.id', 'ipallocations.subnet_id')
    .select(['ports.id as portId', 'segment.id', 'network_type', 'physical_network', 'segmentation_id'])
    .select('segment_index')
    .distinct()
    .where('is_dynamic', '=', 0)
    .where((eb) =>
      eb.or([eb('subnets.segment_id', 'is', null), eb('subnets.segment_id', '=', eb.ref('segment.id'))]),
    )
    .orderBy('segment_index');
  return groupBy(await rowsWhere(query, 'ports.id', portIds), (row) => row.portId);
}
