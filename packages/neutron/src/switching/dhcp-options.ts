// The DHCP_Options row of a subnet. A port with options of its own has a copy with those added.
import { createHash } from 'node:crypto';
import { isIP } from 'node:net';
import type { nb } from '@ovnkeeper/ovn';
import type { DesiredRow } from '@ovnkeeper/revision-sync';
import type { Facts } from '../model/area.js';
import { externalId } from '../model/names.js';
import type { Subnet } from '../model/records.js';
import type { Settings } from '../settings/index.js';

export type DhcpOptions = Record<string, string>;

export interface DhcpFacts extends Facts {
  metadataAddresses: ReadonlyMap<string, readonly string[]>;
}

export function dhcpKey(subnetId: string, portId?: string): string {
  return portId ? `${subnetId} for port ${portId}` : subnetId;
}

export function servesDhcp(subnet: Subnet): boolean {
  return subnet.enableDhcp && subnet.ipv6AddressMode !== 'slaac';
}

export function subnetDhcpRow(subnet: Subnet, facts: DhcpFacts): DesiredRow {
  return {
    table: 'DHCP_Options',
    key: dhcpKey(subnet.id),
    revision: subnet.revision,
    values: {
      cidr: subnet.cidr,
      options: subnetDhcpOptions(subnet, facts),
      external_ids: { subnet_id: subnet.id, [externalId.networkId]: subnet.networkId },
    },
  };
}

export function subnetDhcpOptions(subnet: Subnet, facts: DhcpFacts): DhcpOptions {
  const present = facts.observed.find<nb.DHCPOptions>('DHCP_Options', dhcpKey(subnet.id))?.row.options;
  return subnet.ipVersion === 4
    ? ipv4Options(subnet, present, facts)
    : ipv6Options(subnet, present, facts.settings);
}

type Present = Readonly<DhcpOptions> | undefined;

function ipv4Options(subnet: Subnet, present: Present, facts: DhcpFacts): DhcpOptions {
  const { settings, inventory, metadataAddresses } = facts;
  const metadataAddress = chooseMetadataAddress(metadataAddresses.get(subnet.id) ?? [], present);
  const serverAddress = subnet.gatewayIp ?? metadataAddress;
  // Without an address to answer from, the row exists but is empty.
  if (!serverAddress) return {};

  const options: DhcpOptions = {
    server_id: serverAddress,
    server_mac: serverMac(subnet, present?.server_mac, settings),
    lease_time: String(settings.ovn.dhcp_default_lease_time),
    mtu: String(inventory.network(subnet.networkId).mtu),
    ...dnsOption(subnet, present, settings),
  };
  const domain = settings.DEFAULT.dns_domain;
  if (domain && domain !== 'openstacklocal') options.domain_name = `"${domain}"`;
  if (subnet.gatewayIp) options.router = subnet.gatewayIp;

  const routes = subnet.hostRoutes.map(({ destination, nexthop }) => `${destination},${nexthop}`);
  if (metadataAddress) routes.unshift(metadataRoute(metadataAddress));
  // A client that is given routes ignores `router` (RFC 3442).
  if (routes.length > 0 && subnet.gatewayIp) routes.push(`0.0.0.0/0,${subnet.gatewayIp}`);
  if (routes.length > 0) options.classless_static_route = braced(routes);
  return withGlobalOptions(options, settings.ovn.ovn_dhcp4_global_options, NEVER_GLOBAL_IN_IPV4);
}

function ipv6Options(subnet: Subnet, present: Present, settings: Settings): DhcpOptions {
  const options: DhcpOptions = {
    server_id: serverMac(subnet, present?.server_id, settings),
    ...dnsOption(subnet, present, settings),
  };
  if (subnet.ipv6AddressMode === 'dhcpv6-stateless') options.dhcpv6_stateless = 'true';
  return withGlobalOptions(options, settings.ovn.ovn_dhcp6_global_options, NEVER_GLOBAL_IN_IPV6);
}

function metadataRoute(address: string): string {
  return `169.254.169.254/32,${address}`;
}

function chooseMetadataAddress(addresses: readonly string[], present: Present): string | undefined {
  if (addresses.length < 2) return addresses[0];
  const routes = unbraced(present?.classless_static_route ?? '');
  return addresses.find((address) => routes.includes(metadataRoute(address))) ?? addresses[0];
}

const UNICAST_MAC = /^[0-9a-f][02468ace](:[0-9a-f]{2}){5}$/i;

/** Neutron picks one at random. A new one comes from the subnet's id, so that plans repeat. */
function serverMac(subnet: Subnet, present: string | undefined, settings: Settings): string {
  if (present && UNICAST_MAC.test(present)) return present;
  return macUnder(settings.DEFAULT.base_mac, createHash('sha256').update(subnet.id).digest());
}

/** Three octets of `baseMac` are kept, and the fourth unless it is 00. */
export function macUnder(baseMac: string, entropy: Buffer): string {
  const octets = baseMac.toLowerCase().split(':');
  const prefix = octets.slice(0, octets[3] === '00' ? 3 : 4);
  const rest = entropy.toString('hex', 0, 6 - prefix.length).match(/../g) ?? [];
  return [...prefix, ...rest].join(':');
}

function dnsOption(subnet: Subnet, present: Present, settings: Settings): DhcpOptions {
  const servers = dnsServers(subnet, present, settings);
  const isTurnedOff = servers.length === 1 && (servers[0] === '0.0.0.0' || servers[0] === '::');
  return servers.length === 0 || isTurnedOff ? {} : { dns_server: braced(servers) };
}

function dnsServers(subnet: Subnet, present: Present, settings: Settings): readonly string[] {
  if (subnet.dnsServers.length > 0) return subnet.dnsServers;
  const isOfSubnetsVersion = (address: string): boolean => isIP(address) === subnet.ipVersion;
  const configured = settings.ovn.dns_servers.filter(isOfSubnetsVersion);
  if (configured.length > 0) return configured;

  // Neutron now turns to the resolv.conf of the API's host. Only the row can tell what that says.
  if (present?.server_id) {
    const servers = present.dns_server === undefined ? [] : unbraced(present.dns_server);
    if (servers.every(isOfSubnetsVersion)) return servers;
  }
  return settings.ovnkeeper.fallback_dns_servers.filter(isOfSubnetsVersion);
}

const NEVER_GLOBAL_IN_IPV4 = [
  'classless_static_route',
  'dns_server',
  'lease_time',
  'mtu',
  'router',
  'server_id',
  'server_mac',
];
const NEVER_GLOBAL_IN_IPV6 = ['dhcpv6_stateless', 'dns_server', 'server_id'];

function withGlobalOptions(
  options: DhcpOptions,
  globalOptions: Readonly<DhcpOptions>,
  ignored: readonly string[],
): DhcpOptions {
  for (const [name, value] of Object.entries(globalOptions)) {
    if (ignored.includes(name)) continue;
    if (value === '') delete options[name];
    else options[name] = value.includes(';') ? braced(value.split(';')) : value;
  }
  return options;
}

export function braced(items: readonly string[]): string {
  return `{${items.join(', ')}}`;
}

export function unbraced(text: string): string[] {
  return (/^\{(.*)\}$/s.exec(text)?.[1] ?? text).split(', ');
}
