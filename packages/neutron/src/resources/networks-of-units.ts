import type { UnitKey } from '@ovnkeeper/revision-sync';
import { rowsWhere } from '../db/bulk.js';
import type { Database } from '../db/tables/index.js';
import { idsOfKind, unitKey } from './names.js';

/** The id of the network of each of these units that is a network, a segment's switch or a subnet. @internal */
export async function networksOfUnits(
  db: Database,
  units: readonly UnitKey[],
): Promise<Map<UnitKey, string>> {
  const switchIds = idsOfKind(units, 'network');
  const networks = await rowsWhere(
    db.selectFrom('networks').select(['id', 'id as network_id']),
    'id',
    switchIds,
  );
  const segments = await rowsWhere(
    db.selectFrom('networksegments').select(['id', 'network_id']),
    'id',
    switchIds,
  );
  const subnets = await rowsWhere(
    db.selectFrom('subnets').select(['id', 'network_id']),
    'id',
    idsOfKind(units, 'subnet'),
  );
  return new Map([
    ...[...networks, ...segments].map((row) => [unitKey('network', row.id), row.network_id] as const),
    ...subnets.map((row) => [unitKey('subnet', row.id), row.network_id ?? ''] as const),
  ]);
}
