import type { UnitKey } from '@ovnkeeper/revision-sync';
import type { Database } from '../db/tables/index.js';
import { unitKey, type UnitKind } from './names.js';

/** Nearly each of these has a row in OVN for as long as it exists. */
const KINDS: Readonly<Record<string, UnitKind>> = {
  networks: 'network',
  ports: 'port',
  routers: 'router',
  security_groups: 'securityGroup',
};

/**
 * Some of the units that Neutron records as written to OVN. Ids are random, so the first ones are a fair sample.
 * @internal
 */
export async function sampleDelivered(db: Database, size: number): Promise<UnitKey[]> {
  const rows = await db
    .selectFrom('ovn_revision_numbers')
    .select(['resource_type', 'resource_uuid'])
    .where('resource_type', 'in', Object.keys(KINDS))
    .where('standard_attr_id', 'is not', null)
    .where('revision_number', '>=', 0)
    .orderBy('resource_uuid')
    .limit(size)
    .execute();
  return rows.map((row) => unitKey(KINDS[row.resource_type] as UnitKind, row.resource_uuid));
}
