import { COMPUTE_HOSTS } from '../hosts.js';
import type { Resource } from '../neutron-api.js';
import type { Action, FixedIp, Tenant } from '../tenant.js';

const DHCP_OPTIONS = [
  { opt_name: 'tftp-server', opt_value: '192.0.2.69' },
  { opt_name: 'bootfile-name', opt_value: 'boot/pxe.0' },
  { opt_name: '26', opt_value: '1234' },
  { opt_name: 'dns-server', opt_value: '192.0.2.7,192.0.2.8' },
  { opt_name: 'domain-search', opt_value: 'a.example.org,b.example.org' },
  { opt_name: 'classless-static-route', opt_value: '{172.30.0.0/16,10.0.0.9}' },
  { opt_name: 'wpad', opt_value: 'http://wpad.example.org/proxy.pac' },
  { opt_name: 'unknown-to-ovn', opt_value: 'x' },
  { opt_name: 'dhcp_disabled', opt_value: 'True' },
  { opt_name: 'dns-server', opt_value: '2001:db8::7', ip_version: 6 },
  { opt_name: 'domain-search', opt_value: 'six.example.org', ip_version: 6 },
];

const ADDRESS_PAIRS = [
  { ip_address: '172.21.0.0/24' },
  { ip_address: '172.21.1.1' },
  { ip_address: '2001:db8:aaaa::/64' },
  { ip_address: '172.21.2.1', mac_address: '00:00:5e:00:01:11' },
];

const isSecured = (item: Resource): boolean => item.port_security_enabled === true;
const isBound = (port: Resource): boolean => port['binding:vif_type'] === 'ovs';
const isFree = (port: Resource): boolean => !port.device_owner && !port['binding:host_id'];

function someGroups(tenant: Tenant): object {
  return { security_groups: tenant.dice.some(tenant.all('security-groups'), 3).map(({ id }) => id) };
}

function pvlanRole({ dice }: Tenant): object {
  const community = { pvlan_type: 'community', pvlan_community: dice.pick(['red', 'Red', 'a.b_1']) };
  return dice.pick([{ pvlan_type: 'isolated' }, { pvlan_type: 'promiscuous' }, community, community]);
}

export function createPort(tenant: Tenant, network: Resource, fields: object = {}): Promise<Resource> {
  const { dice } = tenant;
  const security = dice.pick([
    {},
    someGroups(tenant),
    someGroups(tenant),
    { ...someGroups(tenant), allowed_address_pairs: dice.some(ADDRESS_PAIRS, 3) },
    network.pvlan ? {} : { port_security_enabled: false },
  ]);
  return tenant.create('ports', {
    network_id: network.id,
    name: dice.name(),
    ...(isSecured(network) ? security : {}),
    ...(network.pvlan ? pvlanRole(tenant) : {}),
    ...dice.maybe(40, { dns_name: `${dice.pick(['vm', 'Host'])}-${dice.hex(4)}` }),
    ...dice.maybe(20, { extra_dhcp_opts: dice.some(DHCP_OPTIONS, 3) }),
    ...dice.maybe(25, { qos_policy_id: tenant.idOrNull('qos/policies') }),
    ...dice.maybe(8, { admin_state_up: false }),
    ...fields,
  });
}

function serverOn({ dice }: Tenant): object {
  return { device_owner: 'compute:az1', device_id: dice.uuid(), 'binding:host_id': dice.pick(COMPUTE_HOSTS) };
}

export async function bootServer(tenant: Tenant, network: Resource): Promise<Resource> {
  await tenant.hosts.heartbeat();
  const port = await createPort(tenant, network, serverOn(tenant));
  if (isBound(port) && tenant.dice.chance(75)) await tenant.hosts.plug(port.id, port['binding:host_id']);
  return port;
}

function createOddPort(tenant: Tenant): Promise<Resource> {
  const { dice } = tenant;
  const kind = dice.pick([
    { fixed_ips: [] },
    { 'binding:vnic_type': dice.pick(['direct', 'direct-physical', 'macvtap', 'baremetal']) },
    { 'binding:vnic_type': 'direct', 'binding:profile': { capabilities: ['switchdev'] } },
    { 'binding:profile': { 'vtep-physical-switch': 'tor1', 'vtep-logical-switch': 'ls1' } },
    { ...serverOn(tenant), 'binding:host_id': 'no-such-host' },
    // With a whole id, the sync would look for Octavia's load balancer.
    { name: `ovn-lb-vip-${dice.uuid().slice(0, 8)}` },
    { device_owner: 'ovn-lb-hm:distributed', device_id: `ovn-lb-hm-${dice.uuid()}` },
    { device_owner: dice.pick(['network:dhcp', 'Octavia', 'manila:share']), device_id: dice.uuid() },
  ]);
  return createPort(tenant, tenant.pick('networks'), kind);
}

/** An unbound port becomes virtual when another port on its network may use its address. */
async function shareAddress(tenant: Tenant): Promise<void> {
  const parent = tenant.pick('ports', (port) => isSecured(port) && isBound(port));
  const onNetwork = (port: Resource): boolean => port.network_id === parent.network_id && isFree(port);
  const address =
    tenant.all('ports', onNetwork)[0] ?? (await tenant.create('ports', { network_id: parent.network_id }));
  const pairs = tenant.dice.some(address.fixed_ips as FixedIp[], 2).map(({ ip_address }) => ({ ip_address }));
  await tenant.update('ports', parent, { allowed_address_pairs: pairs });
}

async function updatePort(tenant: Tenant): Promise<void> {
  const { dice } = tenant;
  const port = tenant.pick('ports');
  const subnets = tenant.all('subnets', (subnet) => subnet.network_id === port.network_id);
  const change = dice.pick([
    { name: dice.name() },
    { admin_state_up: !port.admin_state_up },
    { port_security_enabled: true, ...someGroups(tenant) },
    { port_security_enabled: true, ...someGroups(tenant) },
    { port_security_enabled: false, security_groups: [], allowed_address_pairs: [] },
    { allowed_address_pairs: dice.some(ADDRESS_PAIRS, 3) },
    { fixed_ips: dice.some(subnets, 3).map(({ id }) => ({ subnet_id: id })) },
    { dns_name: dice.pick(['', `renamed-${dice.hex(4)}`]) },
    { extra_dhcp_opts: dice.some(DHCP_OPTIONS, 2) },
    { extra_dhcp_opts: (port.extra_dhcp_opts as object[]).map((option) => ({ ...option, opt_value: null })) },
    { qos_policy_id: tenant.idOrNull('qos/policies') },
  ]);
  await tenant.update('ports', port, change);
}

async function moveServer(tenant: Tenant): Promise<void> {
  const port = tenant.pick('ports', isBound);
  const target = COMPUTE_HOSTS.find((host) => host !== port['binding:host_id']);
  await tenant.hosts.heartbeat();
  await tenant.update('ports', port, { 'binding:profile': { migrating_to: target } });
  if (tenant.dice.chance(30)) return;
  await tenant.hosts.plug(port.id, target);
  await tenant.update('ports', port, { 'binding:host_id': target, 'binding:profile': {} });
}

async function detachServer(tenant: Tenant): Promise<void> {
  const port = tenant.pick('ports', isBound);
  await tenant.hosts.plug(port.id);
  if (tenant.dice.chance(50)) return;
  await tenant.update('ports', port, { device_owner: '', device_id: '', 'binding:host_id': '' });
}

async function createSubport(tenant: Tenant, parentId: string): Promise<object> {
  const parent = tenant.pick('ports', ({ id }) => id === parentId);
  const { mtu } = tenant.pick('networks', ({ id }) => id === parent.network_id);
  const port = await createPort(
    tenant,
    tenant.pick('networks', (network) => network.mtu <= mtu),
  );
  tenant.remember('ports', { ...port, device_owner: 'trunk:subport' });
  return { port_id: port.id, segmentation_type: 'vlan', segmentation_id: tenant.dice.between(1, 4094) };
}

async function createTrunk(tenant: Tenant): Promise<void> {
  const parent = await createPort(tenant, tenant.pick('networks'));
  await tenant.create('trunks', { port_id: parent.id, sub_ports: [await createSubport(tenant, parent.id)] });
  if (tenant.dice.chance(60)) await tenant.update('ports', parent, serverOn(tenant));
}

async function changeSubports(tenant: Tenant): Promise<void> {
  const trunk = tenant.pick('trunks');
  const [verb, subport] = tenant.dice.chance(50)
    ? ['add', await createSubport(tenant, trunk.port_id)]
    : ['remove', tenant.dice.pick(trunk.sub_ports as object[])];
  const path = `trunks/${trunk.id}/${verb}_subports`;
  tenant.remember('trunks', await tenant.api.request('PUT', path, { sub_ports: [subport] }));
}

export const portActions: Action[] = [
  { weight: 7, run: (tenant) => bootServer(tenant, tenant.pick('networks')) },
  { weight: 2, run: (tenant) => createPort(tenant, tenant.pick('networks')) },
  { weight: 3, run: createOddPort },
  { weight: 2, run: shareAddress },
  { weight: 8, run: updatePort },
  { weight: 1, run: moveServer },
  { weight: 1, run: detachServer },
  { weight: 1, run: (tenant) => tenant.update('ports', tenant.pick('ports', isFree), serverOn(tenant)) },
  {
    weight: 1,
    run: (tenant) =>
      tenant.update(
        'ports',
        tenant.pick('ports', (port) => port.pvlan_type),
        pvlanRole(tenant),
      ),
  },
  { weight: 4, run: (tenant) => tenant.delete('ports', tenant.pick('ports')) },
  { weight: 1, run: createTrunk },
  { weight: 1, run: changeSubports },
  { weight: 0.5, run: (tenant) => tenant.delete('trunks', tenant.pick('trunks')) },
];
