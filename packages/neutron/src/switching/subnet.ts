import type { Desired } from '@ovnkeeper/revision-sync';
import { narrowed, rowsWhere, type Selection } from '../db/bulk.js';
import { nothing, type Source, type Units } from '../model/area.js';
import type { Subnet } from '../model/records.js';
import { dhcpKey, servesDhcp, subnetDhcpOptions, subnetDhcpRow, type DhcpFacts } from './dhcp-options.js';
import { loadMetadataAddresses } from './metadata-addresses.js';
import { loadSubnetRelations } from './relations.js';

export async function loadSubnetUnits(ids: Selection, source: Source): Promise<Units> {
  const { sql, inventory } = source;
  const owners = await rowsWhere(
    sql.selectFrom('subnets').select('network_id'),
    'id',
    ids === 'all' ? [] : ids,
  );
  const networkIds = narrowed(ids, () => owners.map((row) => row.network_id));
  await inventory.loadNetworks(networkIds);
  const facts = { ...source, metadataAddresses: await loadMetadataAddresses(networkIds, source) };
  const relatedTo = await loadSubnetRelations(ids === 'all' ? [] : ids, source);
  return {
    ids: () => inventory.subnets.keys(),
    project(id) {
      const subnet = inventory.subnets.get(id);
      return { ...(subnet ? projectSubnet(subnet, facts) : nothing), related: () => relatedTo(id) };
    },
  };
}

export function projectSubnet(subnet: Subnet, facts: DhcpFacts): Desired {
  const { name, changedAt } = subnet;
  if (!servesDhcp(subnet)) return { name, rows: [] };
  return { name, changedAt, rows: [subnetDhcpRow(subnet, facts)], warnings: resolverWarnings(subnet, facts) };
}

function resolverWarnings(subnet: Subnet, facts: DhcpFacts): string[] {
  const isNew = !facts.observed.find('DHCP_Options', dhcpKey(subnet.id));
  if (!isNew || subnet.ipVersion !== 4 || subnet.dnsServers.length > 0) return [];
  if (facts.settings.ovn.dns_servers.includes('0.0.0.0')) return [];
  const { server_id, dns_server } = subnetDhcpOptions(subnet, facts);
  return server_id && !dns_server
    ? ['its new DHCP row names no DNS server; set [ovnkeeper] fallback_dns_servers to those of the API hosts']
    : [];
}
