// The resources that several projections read, as plain data.

export interface Resource {
  id: string;
  revision: number;
  /** In ms, by the database's clock. */
  changedAt: number;
}

export function latestChange(parts: readonly Pick<Resource, 'changedAt'>[]): number {
  return parts.reduce((latest, { changedAt }) => Math.max(latest, changedAt), 0);
}

export interface Network extends Resource {
  name: string;
  projectId: string;
  mtu: number;
  external: boolean;
  vlanTransparent: boolean;
  qinq: boolean;
  pvlan: boolean;
  zoneHints: string[];
  dnsDomain: string;
  qosPolicyId: string | undefined;
  /** By index, dynamic ones too. */
  segments: Segment[];
  subnets: Subnet[];
}

export interface Segment extends Resource {
  networkId: string;
  /** `geneve`, `vxlan`, `vlan`, `flat` or `local`. */
  type: string;
  physicalNetwork: string | undefined;
  segmentationId: number | undefined;
  isDynamic: boolean;
  /** Counts from 0 in the order of creation. */
  index: number;
}

export type Ipv6Mode = 'slaac' | 'dhcpv6-stateful' | 'dhcpv6-stateless';

export interface Route {
  destination: string;
  nexthop: string;
}

export interface Subnet extends Resource {
  name: string;
  networkId: string;
  segmentId: string | undefined;
  ipVersion: number;
  cidr: string;
  gatewayIp: string | undefined;
  enableDhcp: boolean;
  ipv6RaMode: Ipv6Mode | undefined;
  ipv6AddressMode: Ipv6Mode | undefined;
  /** The address scope of the subnet's pool. */
  addressScopeId: string | undefined;
  dnsServers: string[];
  hostRoutes: Route[];
}

export interface FixedIp {
  address: string;
  subnetId: string;
}

export interface Port extends Resource {
  name: string;
  networkId: string;
  projectId: string;
  mac: string;
  adminStateUp: boolean;
  status: string;
  deviceId: string;
  deviceOwner: string;
  /** In the API's order: by the text of the address. */
  fixedIps: FixedIp[];
  /** As stored: undefined for a port that was made without the extension. */
  portSecurity: boolean | undefined;
  securityGroupIds: string[];
  /** From the active binding; empty for an unbound port. */
  host: string;
  /** The hosts of further ACTIVE bindings, which should not exist. */
  rivalHosts?: string[];
  vifType: string;
  vnicType: string;
  /** JSON, or empty. */
  bindingProfile: string;
  pvlanType: 'promiscuous' | 'isolated' | 'community' | undefined;
  pvlanCommunity: string | undefined;
  qosPolicyId: string | undefined;
}
