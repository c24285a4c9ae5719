// The DHCP_Options row of a subnet. A port with options of its own has a copy with those added.
import { createHash } from 'node:crypto';

import { running, since } from '../../releases/releases.js';
import type { DesiredRow } from '@ovnkeeper/revision-sync';
import type { Facts } from '../../extension/extension.js';
import type { Wanted } from '../../extension/table.js';
import { externalId } from '../../resources/names.js';
import type { Route, Subnet } from '../../resources/records.js';
import type { Settings } from '../../settings/index.js';
import { braced, dhcpKey, unbraced } from './dhcp-syntax.js';
import { knownResolvers, ofVersion, type GuessedResolvers } from './resolvers.js';
import { dhcpTable } from './tables.js';
import { macUnder } from '../../resources/addresses.js';
import { isAddress, isAddressOrPrefix } from './dhcp-values.js';
import { presentDhcpRow } from './present-dhcp.js';

export type DhcpOptions = Record<string, string>;

export interface DhcpFacts extends Facts {
  metadataAddresses: ReadonlyMap<string, readonly string[]>;
  guessedResolvers: GuessedResolvers;
}

export function subnetDhcpRow(subnet: Subnet, facts: DhcpFacts): DesiredRow {
  const present = presentDhcpRow(subnet, facts);
  return dhcpTable.row(
    dhcpKey(subnet.id),
    {
      cidr: subnet.cidr,
      options: subnetDhcpOptions(subnet, facts),
      external_ids: { subnet_id: subnet.id, [externalId.networkId]: networkKey(subnet, facts) },
    },
    { revision: subnet.revision, ...(present && !present.unit && { uuid: present.row._uuid }) },
  );
}

export function networkKey({ networkId }: Subnet, { releases }: Facts): Wanted<string> {
  return since(running(releases), 'dhcpNetworkKey', () => networkId);
}

export function subnetDhcpOptions(subnet: Subnet, facts: DhcpFacts): DhcpOptions {
  const present = presentDhcpRow(subnet, facts)?.row.options;
  return subnet.ipVersion === 4 ? ipv4Options(subnet, present, facts) : ipv6Options(subnet, present, facts);
}

type Present = Readonly<DhcpOptions> | undefined;

function ipv4Options(subnet: Subnet, present: Present, facts: DhcpFacts): DhcpOptions {
  const { settings, resources, metadataAddresses } = facts;
  const metadataAddress = chooseMetadataAddress(metadataAddresses.get(subnet.id) ?? [], present);
  const serverAddress = subnet.gatewayIp ?? metadataAddress;
  // Without an address to answer from, the row exists but is empty.
  if (!serverAddress) return {};

  const options: DhcpOptions = {
    server_id: serverAddress,
    server_mac: serverMac(subnet, present?.server_mac, settings),
    lease_time: String(settings.ovn.dhcp_default_lease_time),
    mtu: String(resources.network(subnet.networkId).mtu),
    ...dnsOption(subnet, facts),
  };
  const domain = settings.DEFAULT.dns_domain;
  if (domain && domain !== 'openstacklocal') options.domain_name = `"${domain}"`;
  if (subnet.gatewayIp) options.router = subnet.gatewayIp;

  const routes = subnet.hostRoutes
    .filter(isWritableRoute)
    .map(({ destination, nexthop }) => `${destination},${nexthop}`);
  if (metadataAddress) routes.unshift(metadataRoute(metadataAddress));
  // A client that is given routes ignores `router` (RFC 3442).
  if (routes.length > 0 && subnet.gatewayIp) routes.push(`0.0.0.0/0,${subnet.gatewayIp}`);
  if (routes.length > 0) options.classless_static_route = braced(routes);
  return withGlobalOptions(options, settings.ovn.ovn_dhcp4_global_options, NEVER_GLOBAL_IN_IPV4);
}

function ipv6Options(subnet: Subnet, present: Present, facts: DhcpFacts): DhcpOptions {
  const { settings } = facts;
  const options: DhcpOptions = {
    server_id: serverMac(subnet, present?.server_id, settings),
    ...dnsOption(subnet, facts),
  };
  if (subnet.ipv6AddressMode === 'dhcpv6-stateless') options.dhcpv6_stateless = 'true';
  return withGlobalOptions(options, settings.ovn.ovn_dhcp6_global_options, NEVER_GLOBAL_IN_IPV6);
}

function isWritableRoute({ destination, nexthop }: Route): boolean {
  return isAddressOrPrefix(destination) && isAddress(nexthop);
}

/** The API has not always insisted on addresses. */
export function subnetDhcpWarnings({ dnsServers, hostRoutes }: Subnet): string[] {
  return [
    ...dnsServers
      .filter((server) => !isAddress(server))
      .map((server) => `DNS server ${JSON.stringify(server)}`),
    ...hostRoutes
      .filter((route) => !isWritableRoute(route))
      .map(({ destination, nexthop }) => `route ${JSON.stringify(`${destination} via ${nexthop}`)}`),
  ].map((what) => `its ${what} is left out: OVN takes only addresses there`);
}

function metadataRoute(address: string): string {
  return `169.254.169.254/32,${address}`;
}

function chooseMetadataAddress(addresses: readonly string[], present: Present): string | undefined {
  if (addresses.length < 2) return addresses[0];
  return addresses.find((address) => routesMetadataTo(address, present)) ?? addresses[0];
}

export function routesMetadataTo(address: string, options: Present): boolean {
  return unbraced(options?.classless_static_route ?? '').includes(metadataRoute(address));
}

const UNICAST_MAC = /^[0-9a-f][02468ace](:[0-9a-f]{2}){5}$/i;

/** `_get_ovn_dhcpv4_opts` picks one at random. A new one comes from the subnet's id, so that plans repeat. */
function serverMac(subnet: Subnet, present: string | undefined, settings: Settings): string {
  if (present && UNICAST_MAC.test(present)) return present;
  return macUnder(settings.DEFAULT.base_mac, createHash('sha256').update(subnet.id).digest());
}

function dnsOption(subnet: Subnet, facts: DhcpFacts): DhcpOptions {
  const known = knownResolvers(subnet, facts) ?? ofVersion(subnet.ipVersion, facts.guessedResolvers.servers);
  const servers = known.filter(isAddress);
  const isTurnedOff = servers.length === 1 && (servers[0] === '0.0.0.0' || servers[0] === '::');
  return servers.length === 0 || isTurnedOff ? {} : { dns_server: braced(servers) };
}

/** What `_process_global_dhcp_opts` ignores. */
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
