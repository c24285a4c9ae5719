// The DNS servers that a subnet's DHCP row offers.
//
// Where nothing configures them, `get_system_dns_resolvers` takes them from resolv.conf on the API's host. That file may not be
// this host's, so an existing row is believed, and a guess is made only for a row that cannot tell.
import { isIP } from 'node:net';
import type { nb } from '@ovnkeeper/ovn';
import type { Facts, Source } from '../../extension/extension.js';
import type { Subnet } from '../../resources/records.js';
import { dhcpKey, servesDhcp, unbraced } from './dhcp-syntax.js';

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
  { id, ipVersion }: Pick<Subnet, 'id' | 'ipVersion'>,
  { observed }: Pick<Facts, 'observed'>,
): string[] | undefined {
  const options = observed.find<nb.DHCPOptions>('DHCP_Options', dhcpKey(id))?.row.options;
  if (!options?.server_id) return undefined;
  const servers = options.dns_server === undefined ? [] : unbraced(options.dns_server);
  return ofVersion(ipVersion, servers).length === servers.length ? servers : undefined;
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
    .select(['id', 'ip_version as ipVersion'])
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
