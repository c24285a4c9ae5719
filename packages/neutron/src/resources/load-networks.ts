import { narrowed, revisionColumns, rowsWhere, type Selection } from '../db/bulk.js';
import { fromJsonColumn } from '../db/json-column.js';
import type { Database } from '../db/tables/index.js';
import type { Network, Segment, Subnet } from './records.js';
import type { Settings } from '../settings/index.js';
import { sameText } from '../db/same-text.js';

/** Networks with their segments and subnets. */
export async function loadNetworks(sql: Database, ids: Selection): Promise<Network[]> {
  const query = sql
    .selectFrom('networks')
    .innerJoin('standardattributes', 'standardattributes.id', 'networks.standard_attr_id')
    .leftJoin('externalnetworks as external', 'external.network_id', 'networks.id')
    .leftJoin('networkdnsdomains as dns', 'dns.network_id', 'networks.id')
    .leftJoin('networkpvlan', 'networkpvlan.network_id', 'networks.id')
    .leftJoin('qos_network_policy_bindings as qos', 'qos.network_id', 'networks.id')
    .select([
      'networks.id',
      'name',
      'project_id',
      'mtu',
      'vlan_transparent',
      'qinq',
      'availability_zone_hints',
    ])
    .select(['external.network_id as external', 'dns_domain', 'pvlan', 'policy_id', ...revisionColumns]);
  const networks = new Map<string, Network>();
  for (const row of await rowsWhere(query, 'networks.id', ids)) {
    networks.set(row.id, {
      id: row.id,
      revision: row.revision,
      changedAt: row.changedAt,
      name: row.name ?? '',
      projectId: row.project_id ?? '',
      mtu: row.mtu,
      external: row.external !== null,
      vlanTransparent: Boolean(row.vlan_transparent),
      qinq: Boolean(row.qinq),
      pvlan: Boolean(row.pvlan),
      zoneHints: parseZoneHints(row.availability_zone_hints),
      dnsDomain: row.dns_domain ?? '',
      qosPolicyId: row.policy_id ?? undefined,
      segments: [],
      subnets: [],
    });
  }
  const found = narrowed(ids, () => networks.keys());
  for (const segment of await loadSegments(sql, found))
    networks.get(segment.networkId)?.segments.push(segment);
  for (const subnet of await loadSubnets(sql, found)) networks.get(subnet.networkId)?.subnets.push(subnet);
  return [...networks.values()];
}

/** The column holds a JSON list. Anything else counts as no hints, so that it cannot fail a whole load. */
export function parseZoneHints(stored: string | null): string[] {
  const hints: unknown = fromJsonColumn(stored);
  return Array.isArray(hints) ? hints.map(String) : [];
}

/** The availability zones that a network or a router asks for. */
export function zonesOf(
  { zoneHints }: { zoneHints: readonly string[] },
  settings: Settings,
): readonly string[] {
  return zoneHints.length > 0 ? zoneHints.toSorted() : settings.DEFAULT.default_availability_zones;
}

async function loadSegments(sql: Database, networkIds: Selection): Promise<Segment[]> {
  const query = sql
    .selectFrom('networksegments as segments')
    .innerJoin('standardattributes', 'standardattributes.id', 'segments.standard_attr_id')
    .select([
      'segments.id',
      'network_id',
      'network_type',
      'physical_network',
      'segmentation_id',
      'is_dynamic',
    ])
    .select(['segment_index', ...revisionColumns])
    .orderBy('segment_index')
    .orderBy('standard_attr_id');
  return (await rowsWhere(query, 'network_id', networkIds)).map((row) => ({
    id: row.id,
    revision: row.revision,
    changedAt: row.changedAt,
    networkId: row.network_id,
    type: row.network_type,
    physicalNetwork: row.physical_network || undefined,
    segmentationId: row.segmentation_id ?? undefined,
    isDynamic: Boolean(row.is_dynamic),
    index: row.segment_index,
  }));
}

async function loadSubnets(sql: Database, networkIds: Selection): Promise<Iterable<Subnet>> {
  const query = sql
    .selectFrom('subnets')
    .innerJoin('standardattributes', 'standardattributes.id', 'subnets.standard_attr_id')
    .leftJoin('subnetpools', (join) => join.on(sameText('subnetpools.id', 'subnets.subnetpool_id')))
    .select([
      'subnets.id',
      'subnets.name',
      'network_id',
      'segment_id',
      'subnets.ip_version',
      'cidr',
      'gateway_ip',
    ])
    .select(['enable_dhcp', 'ipv6_ra_mode', 'ipv6_address_mode', 'address_scope_id', ...revisionColumns])
    .orderBy('subnets.standard_attr_id');
  const subnets = new Map<string, Subnet>();
  for (const row of await rowsWhere(query, 'network_id', networkIds)) {
    subnets.set(row.id, {
      id: row.id,
      revision: row.revision,
      changedAt: row.changedAt,
      name: row.name ?? '',
      networkId: row.network_id,
      segmentId: row.segment_id ?? undefined,
      ipVersion: row.ip_version,
      cidr: row.cidr,
      gatewayIp: row.gateway_ip ?? undefined,
      enableDhcp: Boolean(row.enable_dhcp),
      ipv6RaMode: row.ipv6_ra_mode ?? undefined,
      ipv6AddressMode: row.ipv6_address_mode ?? undefined,
      addressScopeId: row.address_scope_id ?? undefined,
      dnsServers: [],
      hostRoutes: [],
    });
  }

  const found = narrowed(networkIds, () => subnets.keys());
  const servers = sql.selectFrom('dnsnameservers').select(['subnet_id', 'address']).orderBy('order');
  for (const row of await rowsWhere(servers, 'subnet_id', found))
    subnets.get(row.subnet_id)?.dnsServers.push(row.address);
  const routes = sql.selectFrom('subnetroutes').selectAll().orderBy('destination').orderBy('nexthop');
  for (const { subnet_id, destination, nexthop } of await rowsWhere(routes, 'subnet_id', found))
    subnets.get(subnet_id)?.hostRoutes.push({ destination, nexthop });
  return subnets.values();
}
