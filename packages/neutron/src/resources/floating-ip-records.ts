import { groupBy, revisionColumns, rowsWhere, type Selection } from '../db/bulk.js';
import type { Database } from '../db/tables/index.js';
import type { Resource } from './records.js';

export interface Forwarding {
  protocol: string;
  internal_ip_address: string;
  internal_port_start: number;
  internal_port_end: number;
  external_port_start: number;
  external_port_end: number;
}

export interface FloatingIp extends Resource {
  address: string;
  networkId: string;
  /** Of its own port on the external network. */
  mac: string;
  /** Set while it is associated or forwards ports. */
  routerId: string | null;
  portId: string | null;
  fixedAddress: string | null;
  /** Its own policy, or else its network's. */
  qosPolicyId: string | null;
  ownQosPolicyId: string | null;
  forwardings: readonly Forwarding[];
}

export async function loadFloatingIpRecords(sql: Database, ids: Selection): Promise<Map<string, FloatingIp>> {
  const query = sql
    .selectFrom('floatingips')
    .innerJoin('standardattributes', 'standardattributes.id', 'floatingips.standard_attr_id')
    .innerJoin('ports', 'ports.id', 'floating_port_id')
    .leftJoin('qos_fip_policy_bindings as own', 'own.fip_id', 'floatingips.id')
    .leftJoin('qos_network_policy_bindings as inherited', 'inherited.network_id', 'floating_network_id')
    .select((column) => [
      'floatingips.id',
      'floating_ip_address as address',
      'floating_network_id as networkId',
      'mac_address as mac',
      'router_id as routerId',
      'fixed_port_id as portId',
      'fixed_ip_address as fixedAddress',
      column.fn.coalesce('own.policy_id', 'inherited.policy_id').as('qosPolicyId'),
      'own.policy_id as ownQosPolicyId',
      ...revisionColumns,
    ]);
  const rows = await rowsWhere(query, 'floatingips.id', ids);
  const forwardings = await rowsWhere(sql.selectFrom('portforwardings').selectAll(), 'floatingip_id', ids);
  const forwardingsOf = groupBy(forwardings, (forwarding) => forwarding.floatingip_id);
  return new Map(rows.map((row) => [row.id, { ...row, forwardings: forwardingsOf.get(row.id) ?? [] }]));
}
