// Rare ports, subnets and segments, made and changed through upstream's API, are no drift.
import { loadSettings, openCloud } from '@ovnkeeper/neutron';
import { Sandbox, startReference, waitFor, wire, withoutReference } from '@ovnkeeper/testbed';
import t from 'tap';
import { Dice } from '../api/dice.js';
import { Hosts } from '../api/hosts.js';
import { NeutronApi, type Resource } from '../api/neutron-api.js';
import { describeChange } from '../api/upstream-faults.js';

t.setTimeout(3_600_000);

const project = { project_id: 'odd-project' };
const instance = { device_owner: 'compute:nova', device_id: 'a-server' };

class Tenant extends NeutronApi {
  async network(fields: object = {}, ...subnets: object[]): Promise<Resource> {
    const network = await this.create('networks', { ...project, ...fields });
    for (const subnet of subnets) network.subnets.push((await this.subnet(network, subnet)).id);
    return network;
  }

  subnet(network: Resource, fields: object): Promise<Resource> {
    return this.create('subnets', { ...project, network_id: network.id, ip_version: 4, ...fields });
  }

  port(network: Resource, fields: object = {}): Promise<Resource> {
    return this.create('ports', { ...project, network_id: network.id, ...fields });
  }
}

const at = (...addresses: string[]) => ({ fixed_ips: addresses.map((ip_address) => ({ ip_address })) });
const pairs = (...addresses: string[]) => ({
  allowed_address_pairs: addresses.map((ip_address) => ({ ip_address })),
});
const vlan = (physnet: string, id: number) => ({
  'provider:network_type': 'vlan',
  'provider:physical_network': physnet,
  'provider:segmentation_id': id,
});
const option = (opt_name: string, opt_value: string, ip_version = 4) => ({ opt_name, opt_value, ip_version });
const ipv6 = (cidr: string, mode?: string) => ({
  ip_version: 6,
  cidr,
  ...(mode && { ipv6_address_mode: mode, ipv6_ra_mode: mode }),
});

const cases: Record<string, (api: Tenant) => Promise<unknown>> = {
  async 'virtual ports, whichever came first'(api) {
    const network = await api.network(
      {},
      { cidr: '10.0.0.0/24' },
      { cidr: '10.0.1.0/24' },
      ipv6('2001:db8::/64'),
    );
    await api.port(network, { ...at('10.0.0.10'), port_security_enabled: false });
    await api.port(network, at('10.0.1.10'));
    await api.port(network, { ...at('10.0.0.11'), ...instance, 'binding:host_id': 'compute1' });
    await api.port(network, at('10.0.0.14', '2001:db8::14'));
    const claims = pairs(
      '10.0.0.10',
      '10.0.1.10',
      '10.0.0.11',
      '10.0.0.12',
      '10.0.1.12',
      '10.0.0.13/32',
      '10.0.0.14',
      '2001:db8::14',
    );
    await api.port(network, { ...at('10.0.0.20'), ...claims });
    const leaving = await api.port(network, { ...at('10.0.0.21'), ...pairs('10.0.0.10', '10.0.0.12') });
    await api.port(network, { ...at('10.0.0.12'), port_security_enabled: false });
    await api.port(network, at('10.0.1.12'));
    await api.port(network, at('10.0.0.13'));
    await api.delete('ports', leaving.id);
    const mutual = await api.port(network, at('10.0.0.30'));
    await api.port(network, { ...at('10.0.0.31'), ...pairs('10.0.0.30') });
    await api.update('ports', mutual.id, pairs('10.0.0.31'));
  },
  async 'a port that lists its own address, and pairs in other spellings'(api) {
    const network = await api.network({}, { cidr: '10.0.0.0/24' });
    await api.port(network, { ...at('10.0.0.5'), ...pairs('10.0.0.5') });
    await api.port(network, {
      mac_address: 'FA:16:3E:AA:BB:CC',
      ...pairs('2001:DB8:0:0::5', '10.9.0.7/16', '0.0.0.0/0'),
    });
    await api.port(network, {
      allowed_address_pairs: [{ ip_address: '10.0.0.99', mac_address: '00:00:5E:00:01:0A' }],
    });
  },
  async 'vtep, nested, load-balancer and agent ports'(api) {
    const network = await api.network({}, { cidr: '10.0.0.0/24' });
    const vtep = { 'binding:profile': { 'vtep-physical-switch': 'top', 'vtep-logical-switch': 'ls1' } };
    await api.port(network, { ...vtep, port_security_enabled: false, 'binding:host_id': 'compute1' });
    const parent = await api.port(network);
    await api.port(network, { 'binding:profile': { parent_name: parent.id, tag: 0 } });
    await api.port(network, { name: 'ovn-lb-vip-1' });
    await api.port(network, {
      device_owner: 'ovn-lb-hm:distributed',
      device_id: 'ovn-lb-hm-1',
      port_security_enabled: false,
    });
    await api.port(network, { device_owner: 'network:distributed', device_id: 'ovn-lb-hm-2' });
    for (const device_owner of ['network:dhcp', 'network:vpn_router_gateway', 'neutron:LOADBALANCERV2'])
      await api.port(network, { device_owner, name: 'a "name"\\ žluť' });
  },
  async 'SmartNIC, switchdev and bare-metal ports'(api) {
    const network = await api.network(
      vlan('physnet1', 1001),
      { cidr: '10.0.0.0/24' },
      ipv6('2001:db8::/64', 'dhcpv6-stateful'),
    );
    const card = { pci_vendor_info: '15b3:101e', pci_slot: '0000:03:00.2', physical_network: null };
    const representor = {
      ...card,
      card_serial_number: 'MT1',
      pf_mac_address: '00:53:00:00:00:42',
      vf_num: 0,
    };
    await api.port(network, {
      'binding:vnic_type': 'remote-managed',
      'binding:profile': representor,
      'binding:host_id': 'compute1',
    });
    await api.port(network, { 'binding:vnic_type': 'remote-managed', 'binding:host_id': 'compute1' });
    await api.port(network, {
      'binding:vnic_type': 'direct',
      'binding:profile': { ...card, capabilities: ['switchdev', 'x'] },
    });
    const ipxe = [
      option('tag:ipxe,67', 'http://boot/a'),
      option('tag:!ipxe,bootfile-name', '"b.efi"'),
      option('tag:ipxe6,59', 'c', 6),
    ];
    await api.port(network, { 'binding:vnic_type': 'baremetal', extra_dhcp_opts: ipxe });
  },
  async 'DHCP options by number, twice, unknown and removed'(api) {
    const routes = {
      host_routes: ['10.9.0.0/16', '10.10.0.0/16'].map((destination) => ({
        destination,
        nexthop: '10.0.0.9',
      })),
    };
    const network = await api.network(
      {},
      { cidr: '10.0.0.0/24', ...routes },
      { cidr: '10.0.1.0/24', gateway_ip: null, dns_nameservers: ['0.0.0.0'] },
      { ...ipv6('2001:db8:1::/64', 'dhcpv6-stateless'), dns_nameservers: ['2001:DB8::53', '2001:db8::2'] },
      ipv6('2001:db8:2::/64'),
    );
    const options = [
      option('121', '10.8.0.0/16,10.0.0.8'),
      option('67', 'a'),
      option('bootfile-name', 'b'),
      option('nonsense', '1'),
    ];
    await api.port(network, { ...at('10.0.1.9', '10.0.0.8', '2001:db8:2::8'), extra_dhcp_opts: options });
    await api.port(network, {
      port_security_enabled: false,
      extra_dhcp_opts: [option('dhcp_disabled', 'True'), option('23', '::1', 6)],
    });
    const { id } = await api.port(network, { extra_dhcp_opts: [option('mtu', '1200')] });
    await api.update('ports', id, { extra_dhcp_opts: [{ opt_name: 'mtu', opt_value: null }] });
  },
  async 'DHCP turned off, and an MTU changed, under a port'(api) {
    const network = await api.network({}, { cidr: '10.0.0.0/24' }, { cidr: '10.0.1.0/24', gateway_ip: null });
    await api.port(network, { ...at('10.0.0.9'), port_security_enabled: false });
    await api.update('subnets', network.subnets[0], { enable_dhcp: false });
    await api.update('networks', network.id, { mtu: 1300 });
  },
  async 'DNS names that are shared, full, renamed and left behind'(api) {
    const network = await api.network(
      { dns_domain: 'net.example.org.' },
      { cidr: '10.0.0.0/24' },
      ipv6('2001:db8::/64', 'slaac'),
    );
    for (const dns_name of ['twin', 'twin', 'Full.cloud.example.org.', 'constructor'])
      await api.port(network, { dns_name, ...instance });
    await api.port(network, { dns_name: 'own', dns_domain: 'port.example.org.', ...instance });
    await api.port(network, { dns_name: 'no-device' });
    const { id } = await api.port(network, { dns_name: 'before', ...instance });
    await api.update('ports', id, { dns_name: 'after' });
    const doomed = await api.network({}, { cidr: '10.0.0.0/24' });
    await api.delete('ports', (await api.port(doomed, { dns_name: 'last', ...instance })).id);
    await api.delete('networks', doomed.id);
  },
  async 'segments added and removed, and a network that is no longer external'(api) {
    const network = await api.network({ ...vlan('physnet1', 1002), mtu: 1400 });
    const [first] = await api.list('segments', `network_id=${network.id}`);
    await api.create('segments', { network_id: network.id, network_type: 'geneve' });
    await api.delete('segments', first?.id ?? '');
    const empty = await api.network(vlan('physnet1', 1003));
    await api.delete('segments', (await api.list('segments', `network_id=${empty.id}`))[0]?.id ?? '');
    await api.network({ segments: [{ 'provider:network_type': 'geneve' }, vlan('physnet2', 1004)] });
    await api.network({ 'provider:network_type': 'local' });
    const retagged = await api.network({ ...vlan('physnet2', 1005), 'router:external': true, qinq: true });
    await api.update('networks', retagged.id, { 'router:external': false, 'provider:segmentation_id': 1006 });
  },
  async 'a guarantee on a network that gains a segment'(api) {
    const policy = await api.create('qos/policies', project);
    await api.create(`qos/policies/${policy.id}/minimum_bandwidth_rules`, { min_kbps: 100 });
    await api.create(`qos/policies/${policy.id}/bandwidth_limit_rules`, {
      max_kbps: 900,
      max_burst_kbps: 90,
    });
    await api.create(`qos/policies/${policy.id}/dscp_marking_rules`, { dscp_mark: 0 });
    const network = await api.network(
      { ...vlan('physnet1', 1007), mtu: 1400, qos_policy_id: policy.id },
      { cidr: '10.0.0.0/24' },
    );
    await api.port(network);
    await api.create('segments', { network_id: network.id, network_type: 'geneve' });
    await api.port(network);
  },
  async 'an address scope, and two floating IPs of which one goes'(api) {
    const scope = await api.create('address-scopes', { ...project, ip_version: 4 });
    const pool = await api.create('subnetpools', {
      ...project,
      name: 'p',
      prefixes: ['10.0.0.0/16'],
      address_scope_id: scope.id,
    });
    const network = await api.network({}, { subnetpool_id: pool.id, cidr: '10.0.0.0/24' });
    const external = await api.network(
      { ...vlan('physnet1', 1008), 'router:external': true },
      { cidr: '192.0.2.0/24' },
    );
    const router = await api.create('routers', {
      ...project,
      external_gateway_info: { network_id: external.id },
    });
    const { id: port_id } = await api.port(network, {
      ...at('10.0.0.1'),
      extra_dhcp_opts: [option('mtu', '1200')],
    });
    await api.request('PUT', `routers/${router.id}/add_router_interface`, { port_id });
    const port = await api.port(network, at('10.0.0.8', '10.0.0.9'));
    const associate = (fixed_ip_address: string) =>
      api.create('floatingips', {
        ...project,
        floating_network_id: external.id,
        port_id: port.id,
        fixed_ip_address,
      });
    await associate('10.0.0.8');
    await api.delete('floatingips', (await associate('10.0.0.9')).id);
  },
};

await t.test('odd cases', { skip: withoutReference, timeout: 3_600_000 }, async (t) => {
  const sandbox = Sandbox.for(t);
  const reference = await startReference(sandbox);
  const api = new Tenant(reference.apiUrl);
  const hosts = new Hosts(reference.nb, reference.sb);
  await hosts.register(new Dice('odd'));
  const [card] = await reference.sb.rows('Chassis', { hostname: 'compute2' });
  await reference.sb.update('Chassis', card?._uuid ?? '', {
    other_config: wire.map({ ...card?.other_config, 'ovn-cms-options': 'card-serial-number=MT1' }),
  });
  await waitFor('the agents', async () => (await api.list('agents', 'host=compute2')).length);
  const cloud = await openCloud(await loadSettings(reference.configFiles));
  sandbox.defer(() => cloud.close());

  const reported = new Set<string>();
  for (const [name, act] of Object.entries(cases)) {
    await t.test(name, { timeout: 600_000 }, async (t) => {
      await hosts.heartbeat();
      await act(api);
      const { units } = await cloud.sync.plan('all');
      const found = units
        .filter(({ unit }) => /^(network|subnet|port|dns):/.test(unit))
        .flatMap(({ changes, blocked }) => blocked ?? changes.map(describeChange));
      t.strictSame(
        found.filter((line) => !reported.has(line)),
        [],
      );
      for (const line of found) reported.add(line);
    });
  }
});
