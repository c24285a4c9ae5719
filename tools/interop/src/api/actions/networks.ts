import type { Resource } from '../neutron-api.js';
import { addressIn, type Action, type Tenant } from '../tenant.js';

export function createNetwork(tenant: Tenant, fields: object = networkKind(tenant)): Promise<Resource> {
  const { dice } = tenant;
  return tenant.create('networks', {
    name: dice.name(),
    ...dice.maybe(30, { mtu: dice.between(1280, 1440) }),
    ...dice.maybe(30, { dns_domain: `${dice.pick(['One', 'two', 'cloud'])}.example.org.` }),
    ...dice.maybe(15, { availability_zone_hints: dice.some(['az2', 'az1'], 2) }),
    ...dice.maybe(25, { qos_policy_id: tenant.idOrNull('qos/policies') }),
    ...fields,
  });
}

function networkKind({ dice }: Tenant): object {
  const vlan = {
    'provider:network_type': 'vlan',
    'provider:physical_network': dice.pick(['physnet1', 'physnet2']),
  };
  return dice.pick([
    {},
    {},
    vlan,
    vlan,
    { ...vlan, ...dice.pick([{ qinq: true }, { vlan_transparent: true }]) },
    { 'provider:network_type': 'vxlan' },
    {
      segments: dice.pick([
        [vlan, { 'provider:network_type': 'geneve' }],
        [{ 'provider:network_type': 'geneve' }, vlan],
      ]),
    },
    { port_security_enabled: false },
    { admin_state_up: false },
    { pvlan: true },
  ]);
}

export function createSubnet(
  tenant: Tenant,
  network: Resource,
  version: 4 | 6,
  fields = {},
): Promise<Resource> {
  const { dice } = tenant;
  const cidr = version === 4 ? `10.0.${tenant.serial()}.0/24` : `2001:db8:${tenant.serial()}::/64`;
  const range = { id: '', cidr, ip_version: version };
  const mode = version === 6 && dice.pick(['slaac', 'dhcpv6-stateful', 'dhcpv6-stateless', '']);
  return tenant.create('subnets', {
    network_id: network.id,
    name: dice.name(),
    ip_version: version,
    cidr,
    ...(mode ? { ipv6_address_mode: mode, ...dice.maybe(80, { ipv6_ra_mode: mode }) } : {}),
    ...dice.maybe(mode ? 0 : 15, { enable_dhcp: false }),
    ...dice.maybe(10, { gateway_ip: null }),
    // This leaves room for the gateway to move.
    allocation_pools: [{ start: addressIn(range, 10), end: addressIn(range, 200) }],
    ...dice.maybe(40, dhcpFields(tenant, range)),
    ...fields,
  });
}

function dhcpFields({ dice }: Tenant, subnet: Resource): object {
  const [servers, destinations] =
    subnet.ip_version === 4
      ? [
          ['192.0.2.9', '192.0.2.1', '0.0.0.0'],
          ['172.20.0.0/16', '0.0.0.0/0', '172.19.1.0/24'],
        ]
      : [['2001:db8::9', '2001:db8::1', '::'], ['2001:db8:ffff::/48']];
  return {
    dns_nameservers: dice.some(servers, 2),
    host_routes: dice
      .some(destinations, 2)
      .map((destination) => ({ destination, nexthop: addressIn(subnet, 250) })),
  };
}

/** Unlike the common external networks, it is open to all the changes that other networks get. */
async function createExternalNetwork(tenant: Tenant): Promise<void> {
  const network = await createNetwork(tenant, { ...networkKind(tenant), 'router:external': true });
  const subnet = await createSubnet(tenant, network, 4);
  tenant.remember('networks', { ...network, subnets: [subnet.id] });
}

async function createRoutedNetwork(tenant: Tenant): Promise<void> {
  const onRack = (rack: string, prefix = ''): object => ({
    [`${prefix}network_type`]: 'vlan',
    [`${prefix}physical_network`]: rack,
  });
  const network = await createNetwork(tenant, onRack('rack1', 'provider:'));
  await tenant.create('segments', { network_id: network.id, ...onRack('rack2') });
  const segments = await tenant.api.list(
    'segments',
    `network_id=${network.id}&sort_key=physical_network&sort_dir=asc`,
  );
  for (const segment of segments) await createSubnet(tenant, network, 4, { segment_id: segment.id });
}

async function createSubnetFromPool(tenant: Tenant): Promise<void> {
  const network = await createNetwork(tenant);
  const scope = await tenant.create('address-scopes', { name: 'scope', ip_version: 4 });
  const pool = await tenant.create('subnetpools', {
    name: 'pool',
    prefixes: ['10.0.0.0/16'],
    address_scope_id: tenant.dice.pick([scope.id, scope.id, null]),
  });
  await createSubnet(tenant, network, 4, { subnetpool_id: pool.id });
}

async function deleteNetwork(tenant: Tenant): Promise<void> {
  const attached = new Set(tenant.all('interfaces').map((each) => each.network_id as string));
  const network = tenant.pick('networks', ({ id }) => !attached.has(id));
  const onNetwork = (item: Resource): boolean => item.network_id === network.id;
  for (const port of tenant.all('ports', onNetwork)) await tenant.delete('ports', port);
  await tenant.delete('networks', network);
  for (const collection of ['subnets', 'segments']) {
    for (const item of tenant.all(collection, onNetwork)) tenant.forget(collection, item);
  }
}

export const networkActions: Action[] = [
  { weight: 4, run: async (tenant) => createSubnet(tenant, await createNetwork(tenant), 4) },
  { weight: 1, run: (tenant) => createNetwork(tenant) },
  { weight: 1, run: createExternalNetwork },
  { weight: 0.5, run: createRoutedNetwork },
  { weight: 0.5, run: createSubnetFromPool },
  { weight: 4, run: (tenant) => createSubnet(tenant, tenant.pick('networks'), tenant.dice.pick([4, 6, 6])) },
  {
    weight: 3,
    run: (tenant) => {
      const { dice } = tenant;
      const change = dice.pick([
        { name: dice.name() },
        { mtu: dice.between(1280, 1440) },
        { qos_policy_id: tenant.idOrNull('qos/policies') },
        { dns_domain: dice.pick(['', 'changed.example.org.']) },
        { admin_state_up: dice.chance(50) },
        { pvlan: dice.chance(50) },
      ]);
      return tenant.update('networks', tenant.pick('networks'), change);
    },
  },
  {
    weight: 3,
    run: (tenant) => {
      const { dice } = tenant;
      const subnet = tenant.pick('subnets');
      const change = dice.pick([
        { enable_dhcp: !subnet.enable_dhcp },
        { gateway_ip: null },
        { gateway_ip: addressIn(subnet, dice.between(2, 9)) },
        dhcpFields(tenant, subnet),
      ]);
      return tenant.update('subnets', subnet, change);
    },
  },
  {
    weight: 0.5,
    run: (tenant) =>
      tenant.create('segments', {
        network_id: tenant.pick('networks').id,
        network_type: 'vlan',
        physical_network: tenant.dice.pick(['physnet1', 'physnet2']),
      }),
  },
  { weight: 0.5, run: (tenant) => tenant.delete('segments', tenant.pick('segments')) },
  { weight: 1, run: (tenant) => tenant.delete('subnets', tenant.pick('subnets')) },
  { weight: 2, run: deleteNetwork },
];
