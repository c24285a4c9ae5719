// What other tables say about ports, by port id.
import { groupBy, revisionColumns, rowsWhere, type Selection } from '../db/bulk.js';
import type { Database } from '../db/tables/index.js';
import { routerOwners } from './port-kinds.js';
import type { Port } from './records.js';
import type { Trunk } from './binding-profile.js';
import type { Reader } from './resources.js';
import { sameText } from '../db/same-text.js';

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

export interface FloatingAddress {
  id: string;
  address: string;
  fixedAddress: string | null;
}

/** Another port lists `address`, which is one of this port's. */
export interface Claim {
  address: string;
  parentId: string;
  /** The parent has an address of its own in the same subnet. */
  sharesSubnet: boolean;
}

export interface ExtraDhcpOption {
  name: string;
  value: string;
  ipVersion: number;
}

function byPort<Row extends { portId: string | null }>(rows: Row[]): Map<string, Row[]> {
  return groupBy(rows, (row) => row.portId ?? '');
}

export async function loadAddressPairs(sql: Database, ids: Selection): Promise<Map<string, AddressPair[]>> {
  const query = sql
    .selectFrom('allowedaddresspairs')
    .select(['port_id as portId', 'mac_address as mac', 'ip_address as address'])
    .orderBy('ip_address');
  return byPort(await rowsWhere(query, 'port_id', ids));
}

export async function loadClaims(sql: Database, ids: Selection): Promise<Map<string, Claim[]>> {
  const query = sql
    .selectFrom('ipallocations as claimed')
    .innerJoin('ports as parent', 'parent.network_id', 'claimed.network_id')
    .innerJoin('allowedaddresspairs as pair', (join) =>
      join.onRef('pair.port_id', '=', 'parent.id').on(sameText('pair.ip_address', 'claimed.ip_address')),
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

export async function loadExtraDhcpOptions(
  sql: Database,
  ids: Selection,
): Promise<Map<string, ExtraDhcpOption[]>> {
  const query = sql
    .selectFrom('extradhcpopts')
    .select(['port_id as portId', 'opt_name as name', 'opt_value as value', 'ip_version as ipVersion'])
    .orderBy('opt_name');
  return byPort(await rowsWhere(query, 'port_id', ids));
}

export async function loadFloatingAddresses(
  sql: Database,
  ids: Selection,
): Promise<Map<string, FloatingAddress[]>> {
  const query = sql
    .selectFrom('floatingips')
    .innerJoin('routers', 'routers.id', 'floatingips.router_id')
    .select(['fixed_port_id as portId', 'floatingips.id', 'floating_ip_address as address'])
    .select('fixed_ip_address as fixedAddress')
    .where('flavor_id', 'is', null)
    .orderBy('floatingips.standard_attr_id', 'desc');
  return byPort(await rowsWhere(query, 'fixed_port_id', ids));
}

export async function loadRouterAttachments(
  sql: Database,
  ids: Selection,
): Promise<Map<string, RouterAttachment>> {
  const query = sql
    .selectFrom('routerports')
    .innerJoin('routers', 'routers.id', 'routerports.router_id')
    .select(['port_id', 'router_id as routerId', 'flavor_id as flavorId'])
    .where('port_type', 'in', routerOwners);
  return new Map((await rowsWhere(query, 'port_id', ids)).map((row) => [row.port_id, row]));
}

/** The ports must be among the resources. */
export async function loadBoundSegments(
  ids: Selection,
  { sql, resources }: Reader,
): Promise<Map<string, string>> {
  const query = sql.selectFrom('ml2_port_binding_levels').select(['port_id as portId', 'host', 'segment_id']);
  const levels = (await rowsWhere(query, 'port_id', ids)).filter(
    ({ portId, host }) => host.toLowerCase() === resources.ports.get(portId)?.host.toLowerCase(),
  );
  const segments = new Map<string, string>();
  // `_extract_vlan_segment_from_binding_levels` finds none for a binding with several levels.
  for (const [portId, [level, ...deeper]] of byPort(levels))
    if (level?.segment_id && deeper.length === 0) segments.set(portId, level.segment_id);
  return segments;
}

export async function loadTrunksOfSubports(sql: Database, ids: Selection): Promise<Map<string, Trunk>> {
  const query = sql
    .selectFrom('subports')
    .innerJoin('trunks', 'trunks.id', 'subports.trunk_id')
    .select(['subports.port_id as portId', 'trunks.port_id as parentId', 'segmentation_id as tag']);
  return new Map((await rowsWhere(query, 'subports.port_id', ids)).map((row) => [row.portId, row]));
}

export async function loadClaimedPorts(
  sql: Database,
  parents: readonly Port[],
): Promise<Map<string, { claimedId: string | null }[]>> {
  const query = sql
    .selectFrom('allowedaddresspairs as pair')
    .innerJoin('ports as parent', 'parent.id', 'pair.port_id')
    .innerJoin('subnets', 'subnets.network_id', 'parent.network_id')
    .innerJoin('ipallocations as claimed', (join) =>
      join
        .on(sameText('claimed.ip_address', 'pair.ip_address'))
        .onRef('claimed.subnet_id', '=', 'subnets.id'),
    )
    .select(['pair.port_id', 'claimed.port_id as claimedId']);
  const rows = await rowsWhere(
    query,
    'pair.port_id',
    parents.map((port) => port.id),
  );
  return groupBy(rows, (row) => row.port_id);
}

export interface PvlanMember {
  portId: string;
  type: string;
  community: string | null;
  changedAt: number;
}

/** By network id. */
export async function loadPvlanMembers(
  sql: Database,
  networkIds: Selection,
): Promise<Map<string, PvlanMember[]>> {
  const query = sql
    .selectFrom('portpvlan')
    .innerJoin('ports', 'ports.id', 'port_id')
    .innerJoin('standardattributes', 'standardattributes.id', 'standard_attr_id')
    .select([
      'port_id as portId',
      'network_id',
      'pvlan_type as type',
      'pvlan_community as community',
      ...revisionColumns,
    ]);
  return groupBy(await rowsWhere(query, 'network_id', networkIds), (row) => row.network_id);
}
