import { rowsWhere, type Selection } from '../db/bulk.js';
import type { Database } from '../db/tables/index.js';
import { parsePrefix } from '../model/addresses.js';
import type { Network, Port } from '../model/records.js';
import type { Settings } from '../settings/index.js';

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

/** Names with their addresses, and reverse names with their full name. */
export function dnsRecordsOf(
  port: Port,
  dns: DnsName,
  network: Network,
  settings: Settings,
): Map<string, string> {
  const records = new Map<string, string>();
  const networkDomain = withoutFinalDots(network.dnsDomain);
  for (const { address } of port.fixedIps) {
    const { hostname, fullName } = namesOf(address, dns, withoutFinalDots(settings.DEFAULT.dns_domain));
    for (const name of new Set([
      hostname,
      fullName,
      networkDomain ? `${hostname}.${networkDomain}` : hostname,
    ]))
      records.set(name, records.has(name) ? `${records.get(name)} ${address}` : address);
    records.set(reverseName(address), fullName);
  }
  return records;
}

function namesOf(address: string, dns: DnsName, cloudDomain: string): { hostname: string; fullName: string } {
  // Under the default domain Neutron ignores the names that ports were given.
  if (cloudDomain === '' || cloudDomain === 'openstacklocal') {
    const hostname = `host-${address.replace(/[.:]/g, '-')}`;
    return { hostname, fullName: withoutFinalDots(`${hostname}.${cloudDomain}`) };
  }
  const fullName = dns.name.endsWith('.') ? dns.name : `${dns.name}.${dns.publishedDomain || cloudDomain}`;
  return { hostname: dns.name, fullName: withoutFinalDots(fullName) };
}

export function reverseName(address: string): string {
  if (!address.includes(':')) return `${address.split('.').reverse().join('.')}.in-addr.arpa`;
  const digits = parsePrefix(address).value.toString(16).padStart(32, '0').split('');
  return `${digits.reverse().join('.')}.ip6.arpa`;
}

function withoutFinalDots(name: string): string {
  return name.replace(/\.+$/, '');
}
