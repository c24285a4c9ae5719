// Which rows of the routing tables are Neutron's, and which of their fields.
import type { nb } from '@ovnkeeper/ovn';
import type { Entry } from '@ovnkeeper/revision-sync';
import { externalId, idOfOvnName, ovnName, sortedBy, unitKey } from '../../resources/names.js';
import { ownTable } from '../../extension/table.js';
import { byKind, marked, named, underParent, withUuids } from '../../extension/places.js';

interface RouteIdentity {
  ip_prefix: string;
  nexthop: string;
  output_port?: string | undefined;
}

export function routeKey(routerName: string, route: RouteIdentity, viaGateway: boolean): string {
  const port = route.output_port ? ` on ${route.output_port}` : '';
  return `${routerName} ${viaGateway ? 'gateway ' : ''}${route.ip_prefix} via ${route.nexthop}${port}`;
}

export function bfdKey(session: { logical_port: string; dst_ip: string }): string {
  return `${session.logical_port} ${session.dst_ip}`;
}

export function sourceNatKey(routerName: string, nat: { logical_ip: string; external_ip: string }): string {
  return `${routerName} snat ${nat.logical_ip} to ${nat.external_ip}`;
}

export const FORWARDING_OWNER = 'port_forwarding_plugin';

const lowerCase = (text: string): string => text.toLowerCase();

export const routerTable = ownTable('Logical_Router', {
  key: (row) => row.name,
  unit: ({ name, external_ids }) =>
    externalId.routerName in external_ids ? unitKey('router', idOfOvnName(name) ?? name) : undefined,
  placesOfKey: named,
  placesOfUnit: byKind({ router: (id) => named(ovnName(id), id) }),
  columns: ['name', 'enabled'],
  keys: {
    external_ids: [
      externalId.routerName,
      externalId.zoneHints,
      externalId.gatewayPortId,
      externalId.gatewayNetworkId,
    ],
    options: [
      'always_learn_from_arp_request',
      'dynamic_neigh_routers',
      'mac_binding_age_threshold',
      'chassis',
    ],
  },
  normalize: { [`external_ids:${externalId.zoneHints}`]: sortedBy(',') },
  lookup: ['name'],
});

export const routerPortTable = ownTable('Logical_Router_Port', {
  parent: { table: 'Logical_Router', column: 'ports' },
  key: (row) => row.name,
  unit: (row, parent) => (externalId.routerName in row.external_ids ? parent?.unit : undefined),
  ...underParent,
  placesOfKey: named,
  columns: ['name', 'mac', 'networks', 'ha_chassis_group'],
  keys: {
    ipv6_ra_configs: ['address_mode', 'send_periodic', 'mtu', 'route_info'],
    options: ['reside-on-redirect-chassis', 'gateway_mtu', 'redirect-type'],
    external_ids: [
      externalId.subnetIds,
      externalId.networkName,
      externalId.isExternalGateway,
      externalId.routerName,
    ],
  },
  normalize: {
    [`external_ids:${externalId.subnetIds}`]: sortedBy(' '),
    [`external_ids:${externalId.isExternalGateway}`]: lowerCase,
  },
});

export function isMarked(row: nb.LogicalRouterStaticRoute, marker: string): boolean {
  return row.external_ids[marker]?.toLowerCase() === 'true';
}

function hasMarker(row: nb.LogicalRouterStaticRoute): boolean {
  return isMarked(row, externalId.isStaticRoute) || isMarked(row, externalId.isExternalGateway);
}

/** Older releases wrote these for a subnet without a gateway. */
function leadsNowhere(row: nb.LogicalRouterStaticRoute): boolean {
  return row.nexthop === '' && (row.ip_prefix === '0.0.0.0/0' || row.ip_prefix === '::/0');
}

export const routeTable = ownTable('Logical_Router_Static_Route', {
  parent: { table: 'Logical_Router', column: 'static_routes' },
  key(row, parent) {
    // Another owner's route by source, or in another table, does not do the work of ours.
    if (!hasMarker(row) && (row.policy === 'src-ip' || row.route_table)) return undefined;
    return parent?.key && routeKey(parent.key, row, isMarked(row, externalId.isExternalGateway));
  },
  unit: (row, parent) => (hasMarker(row) || leadsNowhere(row) ? parent?.unit : undefined),
  ...underParent,
  columns: ['ip_prefix', 'nexthop', 'output_port'],
  keys: { external_ids: [externalId.isStaticRoute, externalId.isExternalGateway, externalId.subnetId] },
  reads: ['policy', 'route_table', 'bfd'],
  normalize: {
    [`external_ids:${externalId.isStaticRoute}`]: lowerCase,
    [`external_ids:${externalId.isExternalGateway}`]: lowerCase,
  },
  lacksMarker: (row) => !hasMarker(row),
});

export const bfdTable = ownTable('BFD', {
  parent: { table: 'Logical_Router_Static_Route', column: 'bfd' },
  key: bfdKey,
  unit(_row, parent) {
    const user = parent as Entry<nb.LogicalRouterStaticRoute> | undefined;
    return user && isMarked(user.row, externalId.isExternalGateway) ? user.unit : undefined;
  },
  ...underParent,
  placesOfKey: (key) => [[['logical_port', '==', key.split(' ', 1).join()]]],
  columns: ['logical_port', 'dst_ip'],
});

const ofFloatingIp = byKind({ floatingIp: (id) => [marked(externalId.fipId, id)] });

export const natTable = ownTable('NAT', {
  parent: { table: 'Logical_Router', column: 'nat' },
  key(row, parent) {
    const floatingIpId = row.external_ids[externalId.fipId];
    if (floatingIpId) return floatingIpId;
    if (row.match) return undefined;
    // A floating IP's row that lost its marker is still known by its UUID.
    const isSource = row.type === 'snat' || row.logical_ip.includes('/');
    return isSource ? parent?.key && sourceNatKey(parent.key, row) : row._uuid;
  },
  unit(row, parent) {
    const floatingIpId = row.external_ids[externalId.fipId];
    if (floatingIpId) return unitKey('floatingIp', floatingIpId);
    // Neutron writes no conditions on source NAT, so a row with one is another's.
    const isAnothers = row.match || row.allowed_ext_ips || row.exempted_ext_ips;
    return row.type === 'snat' && !isAnothers ? parent?.unit : undefined;
  },
  placesOfKey: (key) => [
    marked(externalId.fipId, key),
    ...(key.includes(' snat ') ? underParent.placesOfKey(key) : withUuids([key])),
  ],
  placesOfUnit: (unit) => [...ofFloatingIp(unit), { parentUnit: unit }],
  columns: ['type', 'logical_ip', 'external_ip', 'logical_port', 'external_mac', 'gateway_port'],
  keys: {
    options: ['stateless'],
    external_ids: [
      externalId.fipId,
      externalId.fipPortId,
      externalId.routerName,
      externalId.fipExternalMac,
      externalId.fipNetworkId,
    ],
  },
  reads: ['match', 'allowed_ext_ips', 'exempted_ext_ips'],
  lacksMarker: (row) => !row.external_ids[externalId.fipId],
});

export const balancerTable = ownTable('Load_Balancer', {
  key: (row) => row.name,
  unit({ external_ids }) {
    const floatingIpId = external_ids[externalId.fipId];
    const isOurs = floatingIpId && external_ids[externalId.deviceOwner] === FORWARDING_OWNER;
    return isOurs ? unitKey('floatingIp', floatingIpId) : undefined;
  },
  placesOfKey: named,
  placesOfUnit: ofFloatingIp,
  columns: ['name', 'protocol', 'vips'],
  keys: { external_ids: [externalId.deviceOwner, externalId.fipId, externalId.routerName] },
  lookup: ['name'],
});

export const routingTables = [routerTable, routerPortTable, routeTable, bfdTable, natTable, balancerTable];
