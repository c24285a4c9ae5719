import t from 'tap';
import type { RoutingFacts as Facts } from '../../../src/projection/routing/facts.js';
import type { Network, Port, Segment, Subnet } from '../../../src/resources/records.js';
import type { FloatingIp } from '../../../src/resources/floating-ip-records.js';
import { projectFloatingIp } from '../../../src/projection/routing/floating-ip.js';
import type { Forwarding } from '../../../src/resources/floating-ip-records.js';
import type { Router } from '../../../src/resources/router-records.js';
import { projectRouter } from '../../../src/projection/routing/router.js';
import { newestRelease } from '../../../src/releases/catalog.js';
import { inferReleases } from '../../../src/releases/infer.js';
import { defaultSettings, type SettingsOverrides } from '../../../src/settings/index.js';
import { observe, valuesIn } from '../security/support.js';

const network = (id: string, mtu: number, ...types: string[]) =>
  ({
    id,
    mtu,
    external: id.startsWith('public'),
    segments: types.map((type) => ({ type }) as Segment),
  }) as Network;
const networks = [
  network('public', 1500, 'flat'),
  network('public-tunnel', 1442, 'geneve'),
  network('tunnel', 1400, 'geneve'),
  network('vlan', 1450, 'vlan'),
  network('mixed', 1300, 'vlan', 'geneve'),
];
const subnet = (id: string, cidr: string, gatewayIp?: string, fields: Partial<Subnet> = {}) =>
  ({ id, cidr, gatewayIp, ipVersion: cidr.includes(':') ? 6 : 4, changedAt: 0, ...fields }) as Subnet;
const subnets = [
  subnet('out', '198.18.0.0/24', '198.18.0.1', { changedAt: 9 }),
  subnet('out6', '2001:db8::/64', '2001:db8::1', { ipv6AddressMode: 'dhcpv6-stateless' }),
  subnet('far', '198.18.1.0/24', '198.18.1.1'),
  subnet('closed', '198.18.2.0/24'),
  subnet('a1', '10.0.1.0/24'),
  subnet('a2', '10.0.2.0/24'),
];
const port = (id: string, networkId: string, addresses: Record<string, string>) =>
  ({
    id,
    networkId,
    mac: 'mac',
    status: 'DOWN',
    changedAt: 0,
    fixedIps: Object.entries(addresses).map(([address, subnetId]) => ({ address, subnetId })),
  }) as Port;
const gateway = port('gw', 'public', { '198.18.0.5': 'out', '2001:db8::5': 'out6' });
const second = port('gw2', 'public-tunnel', { '198.18.1.5': 'far' });
const onTunnel = port('i1', 'tunnel', { '10.0.1.1': 'a1' });
const onVlan = port('i2', 'vlan', { '10.0.2.1': 'a2' });
const server = port('vm', 'tunnel', { '10.0.1.7': 'a1' });

function facts(ovn: SettingsOverrides['ovn'] = {}, observed = observe()): Facts {
  const byId = (items: { id: string }[]) => (id: string) => items.find((item) => item.id === id);
  return {
    settings: defaultSettings({ ovn }),
    releases: inferReleases({ schema: newestRelease, settings: defaultSettings({ ovn }) }),
    observed,
    resources: { network: byId(networks), subnet: byId(subnets), port: () => server },
    haGroups: { groupOfRouterPort() {}, pinnedChassis() {}, isHosted: (id: string) => id === 'gw' },
  } as unknown as Facts;
}
const distributed = { enable_distributed_floating_ip: true };

function router(fields: Partial<Router> = {}): Router {
  const gateways = fields.gateways ?? [gateway];
  const defaults = {
    id: 'r',
    name: 'main',
    revision: 1,
    changedAt: 0,
    zoneHints: [],
    qosPolicyId: undefined,
  };
  const flags = { adminStateUp: true, snat: true, ecmp: false, bfd: false };
  return { ...defaults, ...flags, gateways, primary: gateways[0], interfaces: [onTunnel, onVlan], ...fields };
}
const project = (fields: Partial<Router>, given = facts()) =>
  projectRouter({ router: router(fields), routes: [], qosPolicy: undefined, floatingIpIds: [] }, given);
const keysIn = (table: string, { rows }: ReturnType<typeof project>) =>
  rows.filter((row) => row.table === table).map((row) => row.key.replace('neutron-r ', ''));

await t.test('default routes follow ECMP and BFD', async (t) => {
  const [four, six, far] = [
    'gateway 0.0.0.0/0 via 198.18.0.1',
    'gateway ::/0 via 2001:db8::1',
    'gateway 0.0.0.0/0 via 198.18.1.1',
  ];
  const cases: [Partial<Router>, string[], string[]][] = [
    [{ gateways: [] }, [], []],
    [{ gateways: [port('gw', 'public', { '198.18.2.5': 'closed' })], bfd: true }, [], []],
    [{ gateways: [gateway, second] }, [four, six], []],
    [{ gateways: [gateway, second], ecmp: true }, [four, six, far], []],
    [{ gateways: [second], bfd: true }, [`${far} on lrp-gw2`], ['lrp-gw2 198.18.1.1']],
  ];
  for (const [fields, routes, sessions] of cases) {
    t.strictSame(keysIn('Logical_Router_Static_Route', project(fields)), routes);
    t.strictSame(keysIn('BFD', project(fields)), sessions);
  }
});

await t.test('of two unmarked routes, the same one is adopted whichever came first', async (t) => {
  for (const uuids of [
    ['a', 'b'],
    ['b', 'a'],
  ]) {
    const observed = observe({
      Logical_Router: [{ name: 'neutron-r', static_routes: uuids, nat: [] }],
      Logical_Router_Static_Route: uuids.map((_uuid) => ({
        _uuid,
        ip_prefix: '0.0.0.0/0',
        nexthop: '198.18.1.1',
      })),
    });
    const { rows } = project({ gateways: [second] }, facts({}, observed));
    t.equal(rows.find((row) => row.table === 'Logical_Router_Static_Route')?.uuid, 'a');
  }
});

await t.test('two gateway addresses in one subnet allow two equal routes', async (t) => {
  const { rows } = project({
    gateways: [port('gw', 'public', { '198.18.0.5': 'out', '198.18.0.6': 'out' })],
  });
  t.strictSame(
    rows.filter((row) => row.table === 'Logical_Router_Static_Route').map((row) => row.copies),
    [2],
  );
});

await t.test('a router is as young as its gateway subnet', async (t) => {
  t.equal(project({}).changedAt, 9);
});

await t.test('source NAT covers everything, or each IPv4 subnet', async (t) => {
  t.strictSame(keysIn('NAT', project({ snat: false })), []);
  t.strictSame(keysIn('NAT', project({ gateways: [gateway, second] })), [
    'snat 0.0.0.0/0 to 198.18.0.5',
    'snat 0.0.0.0/0 to 198.18.1.5',
  ]);
  t.strictSame(keysIn('NAT', project({}, facts({ ovn_router_indirect_snat: false }))), [
    'snat 10.0.1.0/24 to 198.18.0.5',
    'snat 10.0.2.0/24 to 198.18.0.5',
  ]);
});

await t.test("a port's options depend on all the router's networks", async (t) => {
  const reside = (value: string) => ({ 'reside-on-redirect-chassis': value });
  const cases: [Port[], SettingsOverrides['ovn'], object[]][] = [
    [[onVlan], {}, [{ ...reside('true'), gateway_mtu: '1450' }, reside('true')]],
    [
      [onVlan],
      distributed,
      [{ ...reside('false'), gateway_mtu: '1450', 'redirect-type': 'bridged' }, reside('false')],
    ],
    [[onVlan, onTunnel], distributed, [{ ...reside('true'), gateway_mtu: '1400' }, reside('true'), {}]],
    [[], distributed, [{ ...reside('false'), gateway_mtu: '1500' }]],
    [[port('i3', 'mixed', {})], distributed, [{ ...reside('true'), gateway_mtu: '1300' }, reside('true')]],
  ];
  for (const [interfaces, ovn, options] of cases)
    t.strictSame(
      valuesIn('Logical_Router_Port', project({ interfaces }, facts(ovn))).map(
        (row) => row.options as object,
      ),
      options,
    );
});

await t.test('advertises IPv6 inwards only, with a route to the metadata service', async (t) => {
  const interfaces = [port('i6', 'vlan', { '2001:db8::1': 'out6' }), onTunnel];
  const common = { address_mode: 'dhcpv6_stateless', route_info: 'MEDIUM-fe80::a9fe:a9fe/128' };
  t.strictSame(
    valuesIn('Logical_Router_Port', project({ interfaces }, facts({ ovn_metadata_enabled: true }))).map(
      (row) => row.ipv6_ra_configs as object,
    ),
    [
      { ...common, send_periodic: 'false', mtu: '1500' },
      { ...common, send_periodic: 'true', mtu: '1450' },
      {},
    ],
  );
});

const associated: FloatingIp = {
  id: 'f',
  revision: 3,
  changedAt: 0,
  address: '198.18.0.9',
  networkId: 'public',
  mac: 'fip-mac',
  routerId: 'r',
  portId: 'vm',
  fixedAddress: '10.0.1.7',
  qosPolicyId: 'q',
  ownQosPolicyId: 'q',
  forwardings: [],
};
const limited = { egress: { maxKbps: 100 }, ingress: {} };
const projectFloating = (fields: Partial<FloatingIp>, given = facts(), on = router()) =>
  projectFloatingIp({ floatingIp: { ...associated, ...fields }, router: on, qosPolicy: limited }, given);

await t.test('a distributed floating IP gets its MAC when the port is up, and may keep it', async (t) => {
  const mac = (ovn: SettingsOverrides['ovn'], up: boolean, external_mac?: string) => {
    const NAT = [{ external_ids: { 'neutron:fip_id': associated.id }, external_mac }];
    const observed = observe({ Logical_Switch_Port: [{ name: 'vm', up }], NAT });
    return projectFloating({}, facts(ovn, observed)).rows[0]?.values.external_mac;
  };
  t.equal(mac({}, true, 'fip-mac'), undefined);
  t.equal(mac(distributed, true), 'fip-mac');
  t.equal(mac(distributed, true, 'other'), 'fip-mac');
  t.equal(mac(distributed, false), undefined);
  t.equal(mac(distributed, false, 'fip-mac'), 'fip-mac');
  t.equal(mac(distributed, false, 'other'), undefined);
});

await t.test('names the gateway port only if that is distributed', async (t) => {
  const gatewayPort = (given: Facts, on = router()) =>
    valuesIn('NAT', projectFloating({}, given, on))[0].gateway_port as unknown;
  t.equal(gatewayPort(facts()), undefined);
  t.equal(gatewayPort(facts(distributed)), 'lrp-gw');
  t.equal(gatewayPort(facts(distributed), router({ gateways: [second] })), undefined);
});

await t.test("a load balancer's member is not distributed", async (t) => {
  const nat = (ovn: SettingsOverrides['ovn'], member: string, load_balancer = ['Load_Balancer0']) => {
    const observed = observe({
      Logical_Switch: [{ name: 'neutron-tunnel', load_balancer }],
      Logical_Switch_Port: [{ name: 'vm', up: true }],
      Load_Balancer: [{ name: 'lb', external_ids: { pool_1: `member_0_10.0.1.9:80_a1,member_1_${member}` } }],
    });
    const [row] = valuesIn('NAT', projectFloating({}, facts(ovn, observed)));
    return [row.logical_port, row.external_mac] as unknown[];
  };
  t.strictSame(nat(distributed, '10.0.1.7:80_a1'), [undefined, undefined]);
  t.strictSame(nat(distributed, '110.0.1.7:80_a1'), ['vm', 'fip-mac'], 'a longer address');
  t.strictSame(nat(distributed, '10.0.1.7:80_a2'), ['vm', 'fip-mac'], 'another subnet');
  t.strictSame(nat(distributed, '10.0.1.7:80_a1', []), ['vm', 'fip-mac'], 'a balancer of another network');
  t.strictSame(nat({}, '10.0.1.7:80_a1'), ['vm', undefined], 'central');
});

await t.test('a member stays distributed while its balancer has no floating IP', async (t) => {
  const portOf = (balancerIds: object, vipIds = {}, present: object = { logical_port: 'vm' }) => {
    const observed = observe({
      Logical_Switch: [{ name: 'neutron-tunnel', load_balancer: ['Load_Balancer0'] }],
      Logical_Switch_Port: [{ name: 'vip', external_ids: vipIds }],
      Logical_Router: [{ name: 'neutron-r', nat: ['NAT0'] }],
      NAT: [{ external_ids: { 'neutron:fip_id': 'f' }, ...present }],
      Load_Balancer: [{ name: 'lb', external_ids: { pool_1: 'member_1_10.0.1.7:80_a1', ...balancerIds } }],
    });
    return valuesIn('NAT', projectFloating({}, facts(distributed, observed)))[0].logical_port;
  };
  const vip = { 'neutron:vip_port_id': 'vip' };
  t.equal(portOf(vip), 'vm');
  t.equal(portOf(vip, {}, {}), undefined, 'unless the API centralised it');
  t.equal(portOf({ 'neutron:vip_fip': '198.18.0.20' }), undefined, "by Octavia's word");
  t.equal(portOf(vip, { 'neutron:port_fip': '198.18.0.20' }), undefined, "by Neutron's word");
});

await t.test('a floating IP is limited where it is translated', async (t) => {
  const match = 'inport == "gw" && ip4.src == 198.18.0.9 && is_chassis_resident';
  t.equal(valuesIn('QoS', projectFloating({}))[0].match, `${match}("cr-lrp-gw")`);
  t.equal(valuesIn('QoS', projectFloating({}, facts(distributed)))[0].match, `${match}("vm")`);
});

await t.test(
  "a distributed floating IP that only forwards does not claim its sibling's QoS row",
  async (t) => {
    const rowsBeside = (owner: string) => {
      const observed = observe({
        Logical_Switch: [{ name: 'neutron-public', qos_rules: ['QoS0'] }],
        QoS: [
          {
            direction: 'from-lport',
            priority: 2003,
            match: 'inport == "gw"',
            external_ids: { 'neutron:fip_id': owner },
          },
        ],
      });
      return valuesIn('QoS', projectFloating({ portId: null }, facts(distributed, observed))).map(
        ({ match }) => match,
      );
    };
    t.strictSame(rowsBeside('sibling'), []);
    t.strictSame(rowsBeside('f'), ['inport == "gw"']);
  },
);

await t.test('QoS rows that the API may never have written are kept, but not demanded', async (t) => {
  const isOptional = (fields: Partial<FloatingIp>, observed = observe()) =>
    projectFloating(fields, facts({}, observed)).rows.at(-1)?.optional === true;
  const inherited = { ownQosPolicyId: null, revision: 1 };
  const otherDirection = observe({
    Logical_Switch: [{ name: 'neutron-public', qos_rules: ['QoS0'] }],
    QoS: [{ direction: 'to-lport', external_ids: { 'neutron:fip_id': 'f' } }],
  });
  t.equal(isOptional({ revision: 1 }), false, 'its own policy');
  t.equal(isOptional(inherited), true, "the network's policy");
  t.equal(isOptional({ ...inherited, revision: 2 }), false, 'after an update');
  t.equal(isOptional(inherited, otherDirection), false, 'one of two rows is there');
  t.equal(isOptional({ portId: null }), true, 'it only forwards ports');
});

await t.test('forwards single ports, ranges, and ranges to one port', async (t) => {
  const forward = (protocol: string, outside: number[], inside: number[]): Forwarding => ({
    protocol,
    internal_ip_address: 'in',
    external_port_start: outside[0]!,
    external_port_end: outside.at(-1)!,
    internal_port_start: inside[0]!,
    internal_port_end: inside.at(-1)!,
  });
  const forwardings = [
    forward('tcp', [22], [2]),
    forward('tcp', [23], [3]),
    forward('tcp', [70, 71], [80, 81]),
    forward('udp', [90, 91], [9]),
    forward('sctp', [5], [5]),
  ];
  const fields = { address: 'out', portId: null, fixedAddress: null, forwardings };
  const desired = projectFloating(fields, facts(), router({ gateways: [gateway, second] }));
  t.strictSame(Object.fromEntries(valuesIn('Load_Balancer', desired).map((row) => [row.name, row.vips])), {
    'pf-floatingip-f-tcp': { 'out:22': 'in:2', 'out:23': 'in:3' },
    'pf-floatingip-f-tcp-70': { 'out:70': 'in:80' },
    'pf-floatingip-f-tcp-71': { 'out:71': 'in:81' },
    'pf-floatingip-f-udp-90': { 'out:90': 'in:9' },
    'pf-floatingip-f-udp-91': { 'out:91': 'in:9' },
  });
  t.strictSame(
    desired.rows[0]?.memberOf?.map(({ holder }) => holder.key),
    ['neutron-r', 'neutron-tunnel', 'neutron-vlan', 'neutron-public-tunnel'],
  );
  t.strictSame(desired.warnings, ['port 5 is not forwarded: OVN cannot do so for sctp']);
  t.strictSame(keysIn('NAT', desired), []);
});
