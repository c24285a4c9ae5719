import type { Database } from '../../../src/db/index.js';
import type { HaGroups } from '../../../src/projection/ha-groups/ha-groups.js';
import { newestRelease, releasesCalled } from '../../../src/releases/catalog.js';
import { inferReleases } from '../../../src/releases/infer.js';
import { Resources } from '../../../src/resources/resources.js';
import type { Network, Port, Segment, Subnet } from '../../../src/resources/records.js';
import { defaultSettings, type SettingsOverrides } from '../../../src/settings/index.js';
import type { PortFacts } from '../../../src/projection/switching/port-facts.js';
import { observe } from '../security/support.js';

export { accepted, valuesIn, written } from '../security/support.js';

const resource = { revision: 1, changedAt: 1000 };

export function segment(fields: Partial<Segment> = {}): Segment {
  const usual = {
    id: 'seg',
    networkId: 'net',
    type: 'geneve',
    segmentationId: 7,
    isDynamic: false,
    index: 0,
  };
  return { ...resource, ...usual, physicalNetwork: undefined, ...fields };
}

export const vlan = (fields: Partial<Segment> = {}) =>
  segment({ type: 'vlan', physicalNetwork: 'physnet1', ...fields });

export function subnet(fields: Partial<Subnet> = {}): Subnet {
  return {
    ...resource,
    id: 'sub',
    name: '',
    networkId: 'net',
    segmentId: undefined,
    addressScopeId: undefined,
    ipVersion: 4,
    cidr: '10.0.0.0/24',
    gatewayIp: '10.0.0.1',
    enableDhcp: true,
    ipv6RaMode: undefined,
    ipv6AddressMode: undefined,
    dnsServers: [],
    hostRoutes: [],
    ...fields,
  };
}

export function network(fields: Partial<Network> = {}): Network {
  return {
    ...resource,
    id: 'net',
    name: 'private',
    projectId: 'project',
    mtu: 1442,
    dnsDomain: '',
    zoneHints: [],
    external: false,
    vlanTransparent: false,
    qinq: false,
    pvlan: false,
    qosPolicyId: undefined,
    segments: [segment()],
    subnets: [subnet()],
    ...fields,
  };
}

export const MAC = 'fa:16:3e:00:00:01';

export function port(fields: Partial<Port> = {}): Port {
  return {
    ...resource,
    id: 'port',
    name: '',
    networkId: 'net',
    projectId: 'project',
    mac: MAC,
    adminStateUp: true,
    status: 'DOWN',
    deviceId: '',
    deviceOwner: '',
    host: '',
    vifType: 'unbound',
    vnicType: 'normal',
    bindingProfile: '',
    pvlanType: undefined,
    pvlanCommunity: undefined,
    qosPolicyId: undefined,
    fixedIps: [
      {
        address: '10.0.0.5',
        subnetId: 'sub',
      },
    ],
    portSecurity: true,
    securityGroupIds: [],
    ...fields,
  };
}

export interface Given extends Partial<Omit<PortFacts, 'settings'>> {
  network?: Network;
  settings?: SettingsOverrides;
  release?: string;
  /** Rows that OVN has. */
  rows?: Record<string, object[]>;
}

export function factsOf({
  network: only = network(),
  settings,
  release,
  rows,
  ...others
}: Given = {}): PortFacts {
  const resources = new Resources({} as Database);
  resources.networks.set(only.id, only);
  for (const each of only.subnets) resources.subnets.set(each.id, each);
  return {
    resources,
    settings: defaultSettings(settings),
    releases: inferReleases({
      schema: release ? releasesCalled(release)[0]! : newestRelease,
      settings: defaultSettings(settings),
    }),
    observed: observe(rows),
    chassis: [],
    haGroups: { groupOfSwitchPort: () => undefined } as unknown as HaGroups,
    guessedResolvers: {
      servers: [],
      isLocal: false,
    },
    metadataAddresses: new Map(),
    addressPairs: new Map(),
    trunks: new Map(),
    claims: new Map(),
    extraDhcpOptions: new Map(),
    floatingIps: new Map(),
    routers: new Map(),
    boundSegments: new Map(),
    qosPolicies: new Map(),
    ...others,
  };
}

/** A map with one entry, for the port of `port()`. */
export const ofPort = <Value>(value: Value) => new Map([['port', value]]);
