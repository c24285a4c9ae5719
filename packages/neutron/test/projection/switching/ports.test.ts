import { chassisFacts } from '@ovnkeeper/ovn';
import fc from 'fast-check';
import t from 'tap';
import type { Port } from '../../../src/resources/records.js';
import { normalizeAddressEntry } from '../../../src/projection/switching/port-addresses.js';
import { portRows } from '../../../src/projection/switching/port.js';
import {
  accepted,
  factsOf,
  MAC,
  network,
  ofPort,
  port,
  subnet,
  valuesIn,
  vlan,
  type Given,
} from './support.js';

const rowsOf = (fields: Partial<Port>, given?: Given) => portRows(port(fields), factsOf(given));
const switchPort = (fields: Partial<Port>, given?: Given) =>
  valuesIn('Logical_Switch_Port', { rows: rowsOf(fields, given) })[0];
const profile = (fields: object) => ({ bindingProfile: JSON.stringify(fields) });
const present = (row: object) => ({
  Logical_Switch_Port: [{ name: 'port', type: '', addresses: [], ...row }],
});

const OWN = `${MAC} 10.0.0.5`;
const VRRP = '00:00:5e:00:01:01';
const bound = { host: 'here', vifType: 'ovs', deviceOwner: 'compute:nova' };
const open = { portSecurity: false };
const noDhcp = { network: network({ subnets: [subnet({ enableDhcp: false, revision: 0 })] }) };
const router = (flavorId: string | null = null) => ({ routers: ofPort({ routerId: 'r', flavorId }) });
const card = { card_serial_number: 'MT1', pf_mac_address: '00:53:00:00:00:42', vf_num: 0 };
const smartNic = chassisFacts({
  name: 'c',
  hostname: 'dpu',
  other_config: { 'ovn-cms-options': 'card-serial-number=MT1' },
});

/** Only the columns that a case names are compared, but each of those in full. */
const kinds: [name: string, fields: Partial<Port>, expected: Record<string, unknown>, given?: Given][] = [
  [
    'a bound port',
    bound,
    {
      type: '',
      addresses: [OWN],
      port_security: [OWN],
      dhcpv4_options: 'sub',
      options: { 'requested-chassis': 'here' },
    },
  ],
  [
    'a port that the API is half-way through adding to a router',
    { ...open, deviceOwner: 'network:router_interface' },
    { type: 'router', addresses: [OWN] },
    { rows: present({ type: 'router', addresses: [OWN], options: {} }) },
  ],
  [
    'a port that its router no longer has',
    { deviceOwner: 'network:router_interface' },
    { type: '', addresses: ['unknown'] },
    { rows: present({ type: 'router', addresses: ['router'], options: { 'router-port': 'lrp-port' } }) },
  ],
  [
    "a server's port with a router's type",
    bound,
    { type: '' },
    { rows: present({ type: 'router', options: {} }) },
  ],
  ['a disabled port', { adminStateUp: false }, { enabled: false }],
  ['no port security', open, { addresses: [OWN, 'unknown'], port_security: [] }],
  ['neither port security nor DHCP', open, { addresses: ['unknown'], dhcpv4_options: undefined }, noDhcp],
  ["a VPN's gateway", { deviceOwner: 'network:vpn_router_gateway' }, { addresses: [OWN, 'unknown'] }],
  [
    'a port from before the port security extension',
    { portSecurity: undefined },
    { port_security: [OWN] },
    { settings: { ml2: { extension_drivers: ['port_security'] } } },
  ],
  ['a cloud without that extension', { portSecurity: undefined }, { port_security: [] }],
  [
    'address pairs',
    {},
    {
      addresses: [OWN, VRRP],
      port_security: [`${OWN} 10.9.0.0/16`, `${VRRP} 10.0.0.9`, `VRRPv3 ${MAC} ${VRRP} 10.0.0.9`],
    },
    {
      addressPairs: ofPort([
        { mac: MAC, address: '10.9.0.0/16' },
        { mac: VRRP, address: '10.0.0.9' },
      ]),
    },
  ],
  ["a load balancer's VIP", { name: 'ovn-lb-vip-1' }, { addresses: [], port_security: [OWN] }],
  [
    'a metadata port',
    { deviceOwner: 'network:distributed', deviceId: 'ovnmeta-net' },
    { type: 'localport', addresses: [OWN], dhcpv4_options: undefined },
  ],
  [
    'a health monitor',
    { deviceOwner: 'ovn-lb-hm:distributed', deviceId: 'ovn-lb-hm-1' },
    { type: 'localport' },
  ],
  [
    'a health monitor of an earlier release',
    { deviceOwner: 'network:distributed', deviceId: 'ovn-lb-hm-1' },
    { type: 'localport' },
    { rows: present({ type: 'localport' }) },
  ],
  ['an SR-IOV port', { ...bound, vnicType: 'direct' }, { type: 'external', options: {} }],
  [
    'a switchdev port',
    { ...bound, vnicType: 'direct', ...profile({ capabilities: ['switchdev'] }) },
    { type: '', options: { 'requested-chassis': 'here' } },
  ],
  [
    'bare metal with its own DHCP server',
    { vnicType: 'baremetal' },
    { type: 'external', dhcpv4_options: undefined },
    { settings: { ovn: { disable_ovn_dhcp_for_baremetal_ports: true } } },
  ],
  ['a subport', profile({ parent_name: 'parent', tag: 0 }), { parent_name: 'parent', tag_request: 0 }],
  [
    'a VTEP',
    profile({ 'vtep-physical-switch': 'p', 'vtep-logical-switch': 'l' }),
    {
      type: 'vtep',
      addresses: ['unknown'],
      port_security: [],
      options: { 'vtep-physical-switch': 'p', 'vtep-logical-switch': 'l' },
    },
  ],
  [
    'a migrating port',
    { ...bound, ...profile({ migrating_to: 'there' }) },
    { options: { 'requested-chassis': 'here,there', 'activation-strategy': 'rarp' } },
  ],
  [
    'a migrating DPDK port',
    { ...bound, vifType: 'vhostuser', ...profile({ migrating_to: 'there' }) },
    { options: { 'requested-chassis': 'here,there' } },
  ],
  [
    "a SmartNIC's port",
    { ...bound, vnicType: 'remote-managed', ...profile(card) },
    {
      options: {
        'requested-chassis': 'dpu',
        'vif-plug-type': 'representor',
        'vif-plug-mtu-request': '1442',
        'vif-plug:representor:pf-mac': '00:53:00:00:00:42',
        'vif-plug:representor:vf-num': '0',
      },
    },
    { chassis: [smartNic] },
  ],
  [
    "rebuilds a router's port as a router port",
    { deviceOwner: 'network:router_interface' },
    { type: 'router', addresses: ['router'], options: { 'router-port': 'lrp-port' } },
    router(),
  ],
  [
    "a router's gateway",
    { ...bound, deviceOwner: 'network:router_gateway' },
    {
      options: { 'router-port': 'lrp-port', 'nat-addresses': 'router', 'exclude-lb-vips-from-garp': 'true' },
    },
    router(),
  ],
  [
    "a flavoured router's port",
    { deviceOwner: 'network:router_interface' },
    { type: '', addresses: ['unknown'] },
    router('vendor'),
  ],
];

for (const [name, fields, expected, given] of kinds) {
  const values = switchPort(fields, given);
  t.strictSame(
    Object.fromEntries(Object.keys(expected).map((column) => [column, values[column]])),
    expected,
    name,
  );
}

t.strictSame(rowsOf({ deviceOwner: 'network:floatingip' }), [], "a floating IP's port has no row");

await t.test('a VTEP port is in the drop group only if the API has put it there', async (t) => {
  const vtep = profile({ 'vtep-physical-switch': 'top', 'vtep-logical-switch': 'ls1' });
  const groups = (...ports: string[]) =>
    rowsOf(vtep, {
      rows: { ...present({}), Port_Group: [{ name: 'neutron_pg_drop', ports }] },
    })[0]?.memberOf?.map(({ holder }) => holder.key);
  t.strictSame(groups(), []);
  t.strictSame(groups('Logical_Switch_Port0'), ['neutron_pg_drop']);
});

await t.test('refuses what it cannot project', async (t) => {
  const cases: [Partial<Port>, RegExp][] = [
    [{ bindingProfile: '{' }, /not JSON/],
    [profile({ parent_name: 'p' }), /tag must be an integer/],
    [profile({ parent_name: 'p', tag: 4096 }), /from 0 to 4095/],
    [profile({ capabilities: 'switchdev' }), /must be a list/],
    [{ vnicType: 'remote-managed', ...profile(card) }, /no chassis has the card serial number "MT1"/],
    [{ fixedIps: [{ address: '10.0.0.5', subnetId: 'gone' }] }, /subnet gone/],
  ];
  for (const [fields, message] of cases) t.throws(() => rowsOf(fields), message);
});

await t.test('virtual ports', async (t) => {
  const claim = (parentId: string, sharesSubnet = true) => ({ address: '10.0.0.5', parentId, sharesSubnet });
  const virtual = (parents: string, ip = '10.0.0.5') => ({
    type: 'virtual',
    options: { 'virtual-ip': ip, 'virtual-parents': parents },
  });
  const cases: [
    name: string,
    fields: Partial<Port>,
    claims: ReturnType<typeof claim>[],
    row: object | undefined,
    parents: string | undefined,
  ][] = [
    ['a new row lists every parent', {}, [claim('a'), claim('b')], undefined, 'a,b'],
    ['any order is right', {}, [claim('a'), claim('b')], virtual('b,a'), 'b,a'],
    ['a lost parent returns', {}, [claim('a'), claim('b')], virtual('b'), 'a,b'],
    ['a stranger goes', {}, [claim('a')], virtual('a,x'), 'a'],
    ['a lost type returns', {}, [claim('a')], {}, 'a'],
    ['a port that nobody claims is plain', {}, [], virtual('a'), undefined],
    ['a parent in another subnet may count', {}, [claim('a', false)], virtual('a'), 'a'],
    ['or may not', {}, [claim('a', false)], {}, undefined],
    ['a bound port is never made virtual', bound, [claim('a')], undefined, undefined],
    ['but stays so if Neutron made it so', bound, [claim('a')], virtual('a'), 'a'],
  ];
  for (const [name, fields, claims, row, parents] of cases) {
    const { type, options } = switchPort(fields, { claims: ofPort(claims), rows: row ? present(row) : {} });
    t.strictSame([type, options['virtual-parents']], [parents ? 'virtual' : '', parents], name);
  }
  const damaged = switchPort({}, { claims: ofPort([claim('a')]), rows: present(virtual('a', '10.0.0.6')) });
  t.equal(damaged.options['virtual-ip'], '10.0.0.5', 'a wrong address is put right');
});

await t.test('values that depend on history', async (t) => {
  const id = (key: string, fields: Partial<Port>, given?: Given) =>
    (rowsOf(fields, given)[0]?.values.external_ids as Record<string, unknown> | undefined)?.[
      `neutron:${key}`
    ];
  const metadata = { deviceOwner: 'network:distributed', deviceId: 'ovnmeta-net' };
  const mtus = ['1442', '1500', '9', 'None', undefined];
  t.strictSame(accepted(id('mtu', metadata), mtus), ['1442']);
  const updated = { network: network({ revision: 3, changedAt: 2000 }) };
  t.strictSame(
    accepted(id('mtu', metadata, updated), mtus),
    ['1442', '1500'],
    'an MTU from before an update',
  );

  const floating = (address: string) => ({ id: address, address, fixedAddress: '10.0.0.5' });
  const floatingIps = ofPort([floating('192.0.2.1'), floating('192.0.2.2')]);
  const addresses = ['192.0.2.1', '192.0.2.2', '192.0.2.3', undefined];
  t.strictSame(accepted(id('port_fip', {}, { floatingIps }), addresses), ['192.0.2.1', '192.0.2.2']);

  const turnedOff = network({ subnets: [subnet({ enableDhcp: false, changedAt: 2000 })] });
  const rows = present({ addresses: [OWN, 'unknown'] });
  t.strictSame(
    switchPort(open, { network: turnedOff, rows }).addresses,
    [OWN, 'unknown'],
    'DHCP was turned off',
  );
  t.strictSame(switchPort(open, { ...noDhcp, rows }).addresses, ['unknown'], 'it was never on');
});

await t.test('QoS', async (t) => {
  const egress = { maxKbps: 900, burstKbits: 90, minKbps: 100, dscp: 0 };
  const qosPolicies = new Map([['gold', { egress, ingress: { maxKbps: 500 } }]]);
  const qos = (fields: Partial<Port>, given: Given = {}) =>
    valuesIn('QoS', { rows: rowsOf(fields, { qosPolicies, ...given }) }).map(
      ({ match, bandwidth, action }) => [match, bandwidth, action],
    );
  const gold = { qosPolicyId: 'gold' };
  const ingress = ['outport == "port"', { rate: 500 }, {}];
  const tunnelled = [['inport == "port"', { rate: 900, burst: 90 }, { dscp: 0 }], ingress];
  t.strictSame(qos(gold), tunnelled);
  t.strictSame(qos({}, { network: network(gold) }), tunnelled, "a port inherits its network's policy");
  t.strictSame(qos({ qosPolicyId: 'empty' }, { network: network(gold) }), [], 'unless it has its own');
  t.strictSame(qos({ ...gold, deviceOwner: 'network:dhcp' }), [], "Neutron's own ports have none");
  t.strictSame(qos({ ...gold, vnicType: 'direct' }), [], 'nor have external ports');

  const physical = { qosPolicies, network: network({ segments: [vlan()] }) };
  t.strictSame(qos(gold, physical), [['inport == "port"', {}, { dscp: 0 }], ingress]);
  const options = { qos_min_rate: '100000', qos_max_rate: '900000', qos_burst: '90000' };
  t.strictSame(switchPort(gold, physical).options, options, 'a guarantee moves the limit to the port');
});

await t.test('with a switch for each segment', async (t) => {
  const given = {
    network: network({ segments: [vlan()] }),
    settings: { ovn: { logical_switch_per_vlan_segment: true } },
  };
  t.strictSame(rowsOf({}, given), [], 'an unbound port has no row');
  t.match(rowsOf(bound, { ...given, boundSegments: ofPort('seg') }), [
    { parent: { key: 'neutron-seg' }, values: { external_ids: { 'neutron:port_segment_id': 'seg' } } },
  ]);
  t.equal(
    rowsOf({ deviceOwner: 'network:distributed', deviceId: 'ovnmeta-seg' }, given)[0]?.parent?.key,
    'neutron-seg',
  );
  const rows = { Logical_Switch: [{ name: 'neutron-net' }] };
  t.throws(
    () => rowsOf({}, { ...given, rows }),
    /was made with one switch/,
    'the option does not convert a network',
  );
});

await t.test('an entry means the same in any order and spelling, but the MAC comes first', async (t) => {
  const addresses = fc.uniqueArray(fc.oneof(fc.ipV4(), fc.ipV6()), { minLength: 1, maxLength: 4 });
  const property = fc.property(addresses, (ips) => {
    const normal = normalizeAddressEntry([MAC, ...ips].join(' '));
    return (
      normal === normalizeAddressEntry([MAC, ...ips.toReversed()].join(' ').toUpperCase()) &&
      normal !== normalizeAddressEntry([...ips, MAC].join(' ')) &&
      normal !== normalizeAddressEntry([MAC, ...ips.slice(1)].join(' '))
    );
  });
  t.doesNotThrow(() => fc.assert(property, { seed: 1 }));
});

await t.test("a health monitor's port in Zed", async (t) => {
  const typeOf = (deviceOwner: string, release: string, present?: string) => {
    const rows = { Logical_Switch_Port: present === undefined ? [] : [{ name: 'port', type: present }] };
    const monitor = port({ deviceOwner, deviceId: 'ovn-lb-hm-1' });
    return valuesIn('Logical_Switch_Port', { rows: portRows(monitor, factsOf({ release, rows })) })[0].type;
  };
  t.equal(typeOf('network:distributed', 'Zed'), 'localport');
  t.equal(typeOf('ovn-lb-hm:distributed', 'Zed'), 'localport');
  t.equal(typeOf('ovn-lb-hm:distributed', 'Zed', ''), '', 'as 21.0.0 writes it');
  t.equal(typeOf('ovn-lb-hm:distributed', '2024.1', ''), 'localport');
});
