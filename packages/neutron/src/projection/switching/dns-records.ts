import type { DnsName } from '../../resources/dns-names.js';
import { parsePrefix } from '../../resources/addresses.js';
import type { Network, Port } from '../../resources/records.js';
import type { Settings } from '../../settings/index.js';

/** A name and its addresses, or a reverse name and the full name. */
export type DnsRecord = [name: string, value: string];

export function dnsRecordsOf(port: Port, dns: DnsName, network: Network, settings: Settings): DnsRecord[] {
  const cloudDomain = withoutFinalDot(settings.DEFAULT.dns_domain);
  const addresses = port.fixedIps.map(({ address }) => address);
  if (addresses.length === 0) return [];
  if (cloudDomain !== '' && cloudDomain !== 'openstacklocal')
    return hostRecords(dns.name, dns.publishedDomain || cloudDomain, addresses, network);
  // Under the default domain `_get_request_dns_name` ignores the names that ports were given.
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
