import { rowsWhere, type Selection } from '../../db/bulk.js';
import type { Database } from '../../db/tables/index.js';
import { parsePrefix } from '../../resources/addresses.js';
import type { Network, Port } from '../../resources/records.js';
import type { Settings } from '../../settings/index.js';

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

/** A name and its addresses, or a reverse name and the full name. */
export type DnsRecord = [name: string, value: string];

export function dnsRecordsOf(port: Port, dns: DnsName, network: Network, settings: Settings): DnsRecord[] {
  const cloudDomain = withoutFinalDot(settings.DEFAULT.dns_domain);
  const addresses = port.fixedIps.map(({ address }) => address);
  if (addresses.length === 0) return [];
  if (cloudDomain !== '' && cloudDomain !== 'openstacklocal')
    return hostRecords(dns.name, dns.publishedDomain || cloudDomain, addresses, network);
  // Under the default domain Neutron ignores the names that ports were given.
  return addresses.flatMap((address) =>
    hostRecords(`host-${address.replace(/[.:]/g, '-')}`, cloudDomain, [address], network),
  );
}

function hostRecords(
  hostname: string,
  domain: string,
  addresses: readonly string[],
  network: Network,
): DnsRecord[] {
  const value = addresses.join(' ');
  const fullName = withoutFinalDot(hostname.endsWith('.') ? hostname : `${hostname}.${domain}`);
  const records: DnsRecord[] = [[hostname, value]];
  if (fullName !== hostname) records.push([fullName, value]);
  const nameOnNetwork = network.dnsDomain && `${hostname}.${withoutFinalDot(network.dnsDomain)}`;
  if (nameOnNetwork && nameOnNetwork !== fullName) records.push([nameOnNetwork, value]);
  for (const address of addresses) records.push([reverseName(address), fullName]);
  return records;
}

export function reverseName(address: string): string {
  if (!address.includes(':')) return `${address.split('.').reverse().join('.')}.in-addr.arpa`;
  const digits = parsePrefix(address).value.toString(16).padStart(32, '0').split('');
  return `${digits.reverse().join('.')}.ip6.arpa`;
}

function withoutFinalDot(name: string): string {
  return name.endsWith('.') ? name.slice(0, -1) : name;
}
