import type { Desired } from '@ovnkeeper/revision-sync';
import { narrowed, rowsWhere, type Selection } from '../../db/bulk.js';
import { nothing, type Source, type Units } from '../../extension/extension.js';
import type { Subnet } from '../../resources/records.js';
import { subnetDhcpRow, subnetDhcpWarnings, type DhcpFacts } from './dhcp-options.js';
import { servesDhcp } from './dhcp-syntax.js';
import { loadMetadataAddresses } from '../../resources/metadata-addresses.js';
import { loadSubnetRelations } from './relations.js';
import { guessResolvers, knownResolvers, ofVersion } from './resolvers.js';

export async function loadSubnetUnits(ids: Selection, source: Source): Promise<Units> {
  const { sql, resources } = source;
  const owners = await rowsWhere(
    sql.selectFrom('subnets').select('network_id'),
    'id',
    ids === 'all' ? [] : ids,
  );
  const networkIds = narrowed(ids, () => owners.map((row) => row.network_id));
  await resources.loadNetworks(networkIds);
  const subnets =
    ids === 'all' ? [...resources.subnets.values()] : ids.flatMap((id) => resources.subnets.get(id) ?? []);
  const facts = {
    ...source,
    metadataAddresses: await loadMetadataAddresses(networkIds, source),
    guessedResolvers: await guessResolvers(subnets, source),
  };
  const relatedTo = await loadSubnetRelations(ids === 'all' ? [] : ids, source);
  return {
    ids: () => resources.subnets.keys(),
    project(id) {
      const subnet = resources.subnets.get(id);
      return { ...(subnet ? projectSubnet(subnet, facts) : nothing), related: () => relatedTo(id) };
    },
  };
}

export function projectSubnet(subnet: Subnet, facts: DhcpFacts): Desired {
  const { name, changedAt } = subnet;
  if (!servesDhcp(subnet)) return { name, rows: [] };
  return {
    name,
    changedAt,
    rows: [subnetDhcpRow(subnet, facts)],
    warnings: [...subnetDhcpWarnings(subnet), ...resolverWarnings(subnet, facts)],
  };
}

function resolverWarnings(subnet: Subnet, facts: DhcpFacts): string[] {
  const { servers, isLocal } = facts.guessedResolvers;
  if (!isLocal || subnet.ipVersion !== 4 || knownResolvers(subnet, facts)) return [];
  const hasEmptyRow = !subnet.gatewayIp && !facts.metadataAddresses.has(subnet.id);
  if (hasEmptyRow) return [];
  return [
    `nothing names its DNS servers, so it gets those of this host (${ofVersion(4, servers).join(', ') || 'none'}); ` +
      'to choose others, set [ovnkeeper] fallback_dns_servers',
  ];
}
