import { rowsWhere, type Selection } from '../db/bulk.js';
import type { Database } from '../db/tables/index.js';

export interface DnsName {
  name: string;
  /** The domain under which an external DNS service publishes the port, or empty. */
  publishedDomain: string;
}

/** By port id, for the ports that have a name. `column` says what `ids` are. */
export async function loadDnsNames(
  sql: Database,
  column: 'ports.id' | 'ports.network_id',
  ids: Selection,
): Promise<Map<string, DnsName>> {
  const query = sql
    .selectFrom('portdnses')
    .innerJoin('ports', 'ports.id', 'portdnses.port_id')
    .select(['port_id', 'dns_name as name', 'current_dns_domain as publishedDomain'])
    .where('dns_name', '!=', '')
    .where('device_id', '!=', '')
    .orderBy('standard_attr_id');
  return new Map((await rowsWhere(query, column, ids)).map((row) => [row.port_id, row]));
}
