// How Neutron names its resources in OVN, and how units are named.
import type { UnitKey } from '@ovnkeeper/revision-sync';

/** Keys of `external_ids`. */
export const externalId = {
  addressGroupId: 'neutron:address_group_id',
  addressScope4: 'neutron:subnet_pool_addr_scope4',
  addressScope6: 'neutron:subnet_pool_addr_scope6',
  cidrs: 'neutron:cidrs',
  deviceId: 'neutron:device_id',
  deviceOwner: 'neutron:device_owner',
  fipDistributed: 'neutron:fip-distributed',
  fipExternalMac: 'neutron:fip_external_mac',
  fipId: 'neutron:fip_id',
  fipNetworkId: 'neutron:fip_network_id',
  fipPortId: 'neutron:fip_port_id',
  gatewayNetworkId: 'neutron:gw_network_id',
  gatewayPortId: 'neutron:gw_port_id',
  hostId: 'neutron:host_id',
  isExternalGateway: 'neutron:is_ext_gw',
  isStaticRoute: 'neutron:is_static_route',
  mtu: 'neutron:mtu',
  networkId: 'neutron:network_id',
  networkName: 'neutron:network_name',
  networkType: 'neutron:provnet-network-type',
  parentHostname: 'neutron:parent_hostname',
  physicalNetwork: 'neutron:provnet-physical-network',
  portCapabilities: 'neutron:port_capabilities',
  portFip: 'neutron:port_fip',
  portId: 'neutron:port_id',
  portName: 'neutron:port_name',
  portSegmentId: 'neutron:port_segment_id',
  projectId: 'neutron:project_id',
  revision: 'neutron:revision_number',
  routerId: 'neutron:router_id',
  routerName: 'neutron:router_name',
  securityGroupId: 'neutron:security_group_id',
  securityGroupIds: 'neutron:security_group_ids',
  securityGroupRuleId: 'neutron:security_group_rule_id',
  subnetId: 'neutron:subnet_id',
  subnetIds: 'neutron:subnet_ids',
  vnicType: 'neutron:vnic_type',
  zoneHints: 'neutron:availability_zone_hints',
} as const;

export const deviceOwner = {
  dhcp: 'network:dhcp',
  /** Metadata ports, and the ports of Octavia's health monitors. */
  distributed: 'network:distributed',
  floatingIp: 'network:floatingip',
  routerGateway: 'network:router_gateway',
  routerInterface: 'network:router_interface',
} as const;

/** The name of a network's switch or of a router. It is also the row's natural key. */
export function ovnName(id: string): string {
  return `neutron-${id}`;
}

export function idOfOvnName(name: string): string | undefined {
  return withoutPrefix(name, 'neutron-');
}

export function routerPortName(portId: string): string {
  return `lrp-${portId}`;
}

export function localnetPortName(segmentId: string): string {
  return `provnet-${segmentId}`;
}

export function withoutPrefix(text: string, prefix: string): string | undefined {
  return text.startsWith(prefix) ? text.slice(prefix.length) : undefined;
}

/** Neutron's own kinds. */
export type UnitKind =
  | 'global'
  | 'network'
  | 'addressGroup'
  | 'securityGroup'
  | 'pvlan'
  | 'subnet'
  | 'port'
  | 'dns'
  | 'router'
  | 'floatingIp';

export function unitKey(kind: UnitKind, id: string): UnitKey {
  return kind === 'global' ? kind : `${kind}:${id}`;
}

/** The id of `global` is empty. */
export function splitUnitKey(unit: UnitKey): { kind: string; id: string } {
  const colon = unit.indexOf(':');
  return colon < 0 ? { kind: unit, id: '' } : { kind: unit.slice(0, colon), id: unit.slice(colon + 1) };
}

export function idsOfKind(scope: readonly UnitKey[] | 'all', kind: string): string[] | 'all' {
  if (scope === 'all') return scope;
  return scope.map(splitUnitKey).flatMap((unit) => (unit.kind === kind ? unit.id : []));
}

/** A `normalize` function for lists whose order means nothing. */
export function sortedBy(separator: string): (text: string) => string {
  return (text) => text.split(separator).sort().join(separator);
}

export const sortedWords = sortedBy(' ');
