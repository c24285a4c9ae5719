// What a port's rows depend on, beyond the port itself. A query is made only if some port needs it.
import { groupBy, narrowed, rowsWhere, type Selection } from '../../db/bulk.js';
import type { Database } from '../../db/tables/index.js';
import type { Source } from '../../extension/extension.js';
import type { Port } from '../../resources/records.js';
import type { DhcpFacts } from './dhcp-options.js';
import type { ExtraDhcpOption } from './extra-dhcp-options.js';
import { loadMetadataAddresses } from '../../resources/metadata-addresses.js';
import { routerOwners } from '../../resources/port-kinds.js';
import { loadQosPolicies, type QosPolicy } from './qos.js';
import { guessResolvers } from './resolvers.js';
import { hasSwitchPerSegment } from '../../resources/switch-layout.js';
import type { Claim } from './virtual-ports.js';

export interface AddressPair {
  mac: string;
  /** An address or a prefix. */
  address: string;
}

export interface RouterAttachment {
  routerId: string;
  /** A flavoured router is some other driver's. */
  flavorId: string | null;
}

export interface FloatingIp {
  id: string;
  address: string;
  fixedAddress: string | null;
}

/** Maps are by port id, unless they say otherwise. */
export interface PortFacts extends DhcpFacts {
  addressPairs: ReadonlyMap<string, readonly AddressPair[]>;
  claims: ReadonlyMap<string, readonly Claim[]>;
  extraDhcpOptions: ReadonlyMap<string, readonly ExtraDhcpOption[]>;
  floatingIps: ReadonlyMap<string, readonly FloatingIp[]>;
  routers: ReadonlyMap<string, RouterAttachment>;
  /** Only on networks with a switch for each segment. */
  boundSegments: ReadonlyMap<string, string>;
  /** By policy id. */
  qosPolicies: ReadonlyMap<string, QosPolicy>;
}

export async function loadPortFacts(
  ids: Selection,
  ports: readonly Port[],
  source: Source,
): Promise<PortFacts> {
  const { sql, resources, settings } = source;
  const those = (test: (port: Port) => boolean): Selection =>
    narrowed(ids, () => ports.filter(test).map((port) => port.id));
  const existing = those(() => true);

  const extraDhcpOptions = await loadExtraDhcpOptions(sql, existing);
  const withOwnDhcp = ports.filter((port) => extraDhcpOptions.has(port.id));
  const policyIds = narrowed(ids, () =>
    ports.map((port) => port.qosPolicyId ?? resources.network(port.networkId).qosPolicyId),
  );
  const onSegments = settings.ovn.logical_switch_per_vlan_segment
    ? those((port) => hasSwitchPerSegment(resources.network(port.networkId), settings))
    : [];
  const routers = await loadRouters(
    sql,
    those((port) => routerOwners.includes(port.deviceOwner)),
  );
  return {
    ...source,
    extraDhcpOptions,
    metadataAddresses: await loadMetadataAddresses(
      withOwnDhcp.map((port) => port.networkId),
      source,
    ),
    guessedResolvers: await guessResolvers(
      withOwnDhcp.flatMap((port) =>
        port.fixedIps.flatMap(({ subnetId }) => resources.subnets.get(subnetId) ?? []),
      ),
      source,
    ),
    addressPairs: await loadAddressPairs(sql, existing),
    claims: await loadClaims(
      sql,
      those((port) => routers.get(port.id)?.flavorId !== null),
    ),
    floatingIps: await loadFloatingIps(sql, existing),
    routers,
    boundSegments: await loadBoundSegments(sql, onSegments),
    qosPolicies: await loadQosPolicies(sql, policyIds),
  };
}

function byPort<Row extends { portId: string | null }>(rows: Row[]): Map<string, Row[]> {
  return groupBy(rows, (row) => row.portId ?? '');
}

async function loadAddressPairs(sql: Database, ids: Selection): Promise<Map<string, AddressPair[]>> {
  const query = sql
    .selectFrom('allowedaddresspairs')
    .select(['port_id as portId', 'mac_address as mac', 'ip_address as address'])
    .orderBy('ip_address');
  return byPort(await rowsWhere(query, 'port_id', ids));
}

async function loadClaims(sql: Database, ids: Selection): Promise<Map<string, Claim[]>> {
  const query = sql
    .selectFrom('ipallocations as claimed')
    .innerJoin('ports as parent', 'parent.network_id', 'claimed.network_id')
    .innerJoin('allowedaddresspairs as pair', (join) =>
      join.onRef('pair.port_id', '=', 'parent.id').onRef('pair.ip_address', '=', 'claimed.ip_address'),
    )
    .leftJoin('ipallocations as own', (join) =>
      join.onRef('own.port_id', '=', 'parent.id').onRef('own.subnet_id', '=', 'claimed.subnet_id'),
    )
    .select(['claimed.port_id as portId', 'claimed.ip_address as address', 'parent.id as parentId'])
    .select('own.subnet_id as sharedSubnetId')
    .distinct()
    .orderBy('address')
    .orderBy('parentId');
  const rows = await rowsWhere(query, 'claimed.port_id', ids);
  return byPort(
    rows.map(({ sharedSubnetId, ...claim }) => ({ ...claim, sharesSubnet: sharedSubnetId !== null })),
  );
}

async function loadExtraDhcpOptions(sql: Database, ids: Selection): Promise<Map<string, ExtraDhcpOption[]>> {
  const query = sql
    .selectFrom('extradhcpopts')
    .select(['port_id as portId', 'opt_name as name', 'opt_value as value', 'ip_version as ipVersion'])
    .orderBy('opt_name');
  return byPort(await rowsWhere(query, 'port_id', ids));
}

async function loadFloatingIps(sql: Database, ids: Selection): Promise<Map<string, FloatingIp[]>> {
  const query = sql
    .selectFrom('floatingips')
    .innerJoin('routers', 'routers.id', 'floatingips.router_id')
    .select(['fixed_port_id as portId', 'floatingips.id', 'floating_ip_address as address'])
    .select('fixed_ip_address as fixedAddress')
    .where('flavor_id', 'is', null)
    .orderBy('floatingips.standard_attr_id', 'desc');
  return byPort(await rowsWhere(query, 'fixed_port_id', ids));
}

async function loadRouters(sql: Database, ids: Selection): Promise<Map<string, RouterAttachment>> {
  const query = sql
    .selectFrom('routerports')
    .innerJoin('routers', 'routers.id', 'routerports.router_id')
    .select(['port_id', 'router_id as routerId', 'flavor_id as flavorId'])
    .where('port_type', 'in', routerOwners);
  return new Map((await rowsWhere(query, 'port_id', ids)).map((row) => [row.port_id, row]));
}

export async function loadBoundSegments(sql: Database, ids: Selection): Promise<Map<string, string>> {
  const query = sql
    .selectFrom('ml2_port_binding_levels as level')
    .innerJoin('ml2_port_bindings as binding', (join) =>
      join.onRef('binding.port_id', '=', 'level.port_id').onRef('binding.host', '=', 'level.host'),
    )
    .select(['level.port_id as portId', 'segment_id'])
    .where('binding.status', '=', 'ACTIVE');
  const segments = new Map<string, string>();
  // Neutron makes no switch port for a binding with several levels.
  for (const [portId, [level, ...deeper]] of byPort(await rowsWhere(query, 'level.port_id', ids)))
    if (level?.segment_id && deeper.length === 0) segments.set(portId, level.segment_id);
  return segments;
}
