// The DNS servers that a subnet's DHCP row offers.
//
// Where nothing configures them, `get_system_dns_resolvers` takes them from resolv.conf on the API's host. That file may not be
// this host's, so an existing row is believed, and a guess is made only for a row that cannot tell.
import { isIP } from 'node:net';
import type { Facts, Source } from '../../extension/extension.js';
import type { Subnet } from '../../resources/records.js';
import { servesDhcp, unbraced } from './dhcp-syntax.js';
import { presentDhcpRow } from './present-dhcp.js';

export interface GuessedResolvers {
  /** Of both IP versions. */
  servers: readonly string[];
  /** They are this host's own, which the API's hosts need not share. */
  isLocal: boolean;
}

/** Undefined where only a guess can help. */
export function knownResolvers(
  subnet: Subnet,
  facts: Pick<Facts, 'settings' | 'observed'>,
): readonly string[] | undefined {
  if (subnet.dnsServers.length > 0) return subnet.dnsServers;
  const configured = ofVersion(subnet.ipVersion, facts.settings.ovn.dns_servers);
  return configured.length > 0 ? configured : presentResolvers(subnet, facts);
}

function presentResolvers(
  subnet: Pick<Subnet, 'id' | 'ipVersion' | 'cidr' | 'networkId'>,
  facts: Pick<Facts, 'observed'>,
): string[] | undefined {
  const options = presentDhcpRow(subnet, facts)?.row.options;
  if (!options?.server_id) return undefined;
  const servers = options.dns_server === undefined ? [] : unbraced(options.dns_server);
  return ofVersion(subnet.ipVersion, servers).length === servers.length ? servers : undefined;
}

export function ofVersion(ipVersion: number, addresses: readonly string[]): string[] {
  return addresses.filter((address) => isIP(address) === ipVersion);
}

/** How many other subnets are asked. */
const SAMPLE = 50;

/** The operator's word, else what like subnets have, else this host's resolvers. */
export async function guessResolvers(subnets: readonly Subnet[], source: Source): Promise<GuessedResolvers> {
  const servers = source.settings.ovnkeeper.fallback_dns_servers;
  const isNeeded = subnets.some((subnet) => servesDhcp(subnet) && !knownResolvers(subnet, source));
  if (servers.length > 0 || !isNeeded) return { servers, isLocal: false };

  const alike = await source.sql
    .selectFrom('subnets')
    .leftJoin('dnsnameservers', 'dnsnameservers.subnet_id', 'subnets.id')
    .select(['id', 'ip_version as ipVersion', 'cidr', 'network_id as networkId'])
    .where('address', 'is', null)
    .where('enable_dhcp', '=', 1)
    .orderBy('standard_attr_id', 'desc')
    .limit(SAMPLE)
    .execute();
  const [ipv4, ipv6] = [4, 6].map((version) =>
    alike
      .filter(({ ipVersion }) => ipVersion === version)
      .map((subnet) => presentResolvers(subnet, source))
      .find((found) => found !== undefined),
  );
  if (ipv4 || ipv6) return { servers: [...(ipv4 ?? []), ...(ipv6 ?? [])], isLocal: false };
  return { servers: await source.hostResolvers(), isLocal: true };
}
