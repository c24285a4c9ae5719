// A floating IP is ACTIVE with a port or a port forwarding, and DOWN without. Upstream: `update_floatingip`,
// and the port forwarding driver's `_handle_notification`. Both set the status once OVN is written.
import { sql } from 'kysely';
import { revisionColumns, rowsWhere, type Selection } from '../db/bulk.js';
import type { Database } from '../db/tables/index.js';

export interface WrongStatus {
  id: string;
  address: string;
  wanted: string;
  revision: number;
  changedAt: number;
}

const wanted = sql<string>`if(fixed_port_id is not null
  or exists (select 1 from portforwardings where floatingip_id = floatingips.id), 'ACTIVE', 'DOWN')`;

export async function findWrongFloatingIpStatus(db: Database, ids: Selection): Promise<WrongStatus[]> {
  const query = db
    .selectFrom('floatingips')
    .innerJoin('standardattributes', 'standardattributes.id', 'floatingips.standard_attr_id')
    .leftJoin('routers', 'routers.id', 'floatingips.router_id')
    .select(['floatingips.id', 'floating_ip_address as address', wanted.as('wanted'), ...revisionColumns])
    // A router with a flavour belongs to another driver.
    .where('routers.flavor_id', 'is', null)
    .where(sql<boolean>`not floatingips.status <=> ${wanted}`);
  return rowsWhere(query, 'floatingips.id', ids);
}
