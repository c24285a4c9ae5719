import t from 'tap';
import { dhcpConstants } from '../../../src/projection/switching/dhcp-values.js';
import type { Port, Subnet } from '../../../src/resources/records.js';
import { macUnder } from '../../../src/resources/addresses.js';
import { portRows } from '../../../src/projection/switching/port.js';
import { parseResolvConf } from '../../../src/sync/host-resolvers.js';
import { projectSubnet } from '../../../src/projection/switching/subnet.js';
import { factsOf, network, ofPort, port, subnet, valuesIn, type Given } from './support.js';

const SERVER_MAC = 'fa:16:3e:12:34:56';
const row = (options: object) => ({ DHCP_Options: [{ external_ids: { subnet_id: 'sub' }, options }] });
const existing = { rows: row({ server_id: '10.0.0.1', server_mac: SERVER_MAC }) };
const optionsOf = (fields: Partial<Subnet>, given: Given = {}) =>
  valuesIn('DHCP_Options', projectSubnet(subnet(fields), factsOf({ ...existing, ...given })))[0]?.options;

const metadata = { metadataAddresses: new Map([['sub', ['10.0.0.2']]]) };
const ipv6 = { ipVersion: 6, cidr: '2001:db8::/64' };
const usual = {
  server_id: '10.0.0.1',
  server_mac: SERVER_MAC,
  lease_time: '43200',
  mtu: '1442',
  router: '10.0.0.1',
};
const { router: _router, ...unrouted } = usual;

const cases: [name: string, fields: Partial<Subnet>, expected: object | undefined, given?: Given][] = [
  ['the usual', {}, usual],
  ['DHCP off', { enableDhcp: false }, undefined],
  ['SLAAC', { ...ipv6, ipv6AddressMode: 'slaac' }, undefined],
  ['no address to answer from', { gatewayIp: undefined }, {}],
  [
    'no gateway',
    { gatewayIp: undefined },
    { ...unrouted, server_id: '10.0.0.2', classless_static_route: '{169.254.169.254/32,10.0.0.2}' },
    metadata,
  ],
  [
    'host routes bring the default route with them',
    { hostRoutes: [{ destination: '10.9.0.0/16', nexthop: '10.0.0.9' }] },
    {
      ...usual,
      classless_static_route: '{169.254.169.254/32,10.0.0.2, 10.9.0.0/16,10.0.0.9, 0.0.0.0/0,10.0.0.1}',
    },
    metadata,
  ],
  [
    'a domain',
    {},
    { ...usual, domain_name: '"cloud.test."' },
    { settings: { DEFAULT: { dns_domain: 'cloud.test.' } } },
  ],
  [
    'global options add, remove, and cannot touch what a subnet decides',
    {},
    { ...usual, ntp_server: '{192.0.2.1, 192.0.2.2}' },
    {
      settings: {
        DEFAULT: { dns_domain: 'cloud.test.' },
        ovn: { ovn_dhcp4_global_options: { ntp_server: '192.0.2.1;192.0.2.2', domain_name: '', mtu: '9' } },
      },
    },
  ],
  [
    'stateless DHCPv6',
    { ...ipv6, ipv6AddressMode: 'dhcpv6-stateless' },
    { server_id: SERVER_MAC, dhcpv6_stateless: 'true', dns_server: '{2001:db8::53}' },
    {
      rows: row({ server_id: SERVER_MAC }),
      settings: { ovn: { dns_servers: ['192.0.2.53', '2001:db8::53'] } },
    },
  ],
];
for (const [name, fields, expected, given] of cases) t.strictSame(optionsOf(fields, given), expected, name);

await t.test("keeps the server's MAC, and replaces a damaged one with the same every time", async (t) => {
  const [first, second] = ['nonsense', '01:00:00:00:00:00'].map(
    (server_mac) => optionsOf({}, { rows: row({ server_mac }) }).server_mac,
  );
  t.match(first, /^fa:16:3e(:[0-9a-f]{2}){3}$/);
  t.equal(first, second);
  t.equal(macUnder('FA:16:3e:4f:00:00', Buffer.from([1, 2, 3])), 'fa:16:3e:4f:01:02');
});

await t.test('DNS servers', async (t) => {
  const guessedResolvers = { servers: ['192.0.2.9', '2001:db8::9'], isLocal: true };
  const has = (dns_server: string) => ({ rows: row({ ...usual, dns_server }), guessedResolvers });
  const configured = { settings: { ovn: { dns_servers: ['192.0.2.2'] } } };
  const servers = (fields: Partial<Subnet>, given: Given) => optionsOf(fields, given).dns_server;
  t.equal(servers({ dnsServers: ['192.0.2.3', '192.0.2.1'] }, configured), '{192.0.2.3, 192.0.2.1}');
  t.equal(servers({ dnsServers: ['0.0.0.0'] }, configured), undefined);
  t.equal(servers({}, { ...has('{192.0.2.4}'), ...configured }), '{192.0.2.2}');
  t.equal(servers({}, has('{192.0.2.4}')), '{192.0.2.4}', "keeps those of the API's host");
  t.equal(servers({}, has('{nonsense}')), '{192.0.2.9}', 'but not a damaged value');
  t.match(projectSubnet(subnet(), factsOf({ guessedResolvers })).warnings, [/this host \(192\.0\.2\.9\)/]);
  t.strictSame(
    parseResolvConf(
      '# x\nnameserver 127.0.0.53\r\nnameserver\t192.0.2.1\nnameserver fe80::1%eth0\nnameserver x',
    ),
    ['192.0.2.1', 'fe80::1'],
  );
});

await t.test("a port's own options", async (t) => {
  const rowsOf = (options: Record<string, string>, fields: Partial<Port> = {}, given: Given = {}) => {
    const extras = Object.entries(options).map(([name, value]) => ({ name, value, ipVersion: 4 }));
    const rows = portRows(port(fields), factsOf({ ...existing, extraDhcpOptions: ofPort(extras), ...given }));
    return {
      own: valuesIn('DHCP_Options', { rows })[0]?.options,
      target: valuesIn('Logical_Switch_Port', { rows })[0].dhcpv4_options,
    };
  };
  t.strictSame(rowsOf({ 67: 'boot', 'tftp-server': '"host"', mtu: '1200' }), {
    own: { ...usual, bootfile_name: '"boot"', tftp_server: '"host"', mtu: '1200' },
    target: 'sub for port port',
  });
  t.strictSame(rowsOf({ nonsense: '1', constructor: '1', 'tag:ipxe,67': 'a' }), {
    own: undefined,
    target: 'sub',
  });
  t.has(rowsOf({ 'tag:!ipxe,67': 'a' }, { vnicType: 'baremetal' }).own, { bootfile_name_alt: '"a"' });
  const search = { 'domain-search': 'example.org' };
  const searching = { ...usual, domain_search_list: '"example.org"' };
  t.strictSame(rowsOf(search, {}, { release: '2024.1' }).own, searching);
  t.strictSame(
    rowsOf(search, {}, { release: 'Zed' }),
    { own: undefined, target: 'sub' },
    'Zed lacks the name',
  );
  const backported = {
    DHCP_Options: [
      ...existing.rows.DHCP_Options,
      { external_ids: { subnet_id: 'sub', port_id: 'port' }, options: searching },
    ],
    Logical_Switch_Port: [{ name: 'port', dhcpv4_options: 'DHCP_Options1' }],
  };
  t.strictSame(
    rowsOf(search, {}, { release: 'Zed', rows: backported }).own,
    searching,
    'unless it was backported',
  );
  t.strictSame(rowsOf({ dhcp_disabled: 'True', mtu: '1' }), { own: undefined, target: undefined });
  t.equal(
    rowsOf({ 121: '10.8.0.0/16,10.0.0.8' }, {}, metadata).own.classless_static_route,
    '{169.254.169.254/32,10.0.0.2, 0.0.0.0/0,10.0.0.1, 10.8.0.0/16,10.0.0.8}',
  );
});

await t.test('a port in several subnets', async (t) => {
  const subnets = [
    subnet({ id: 'a' }),
    subnet({ id: 'b' }),
    subnet({ id: 'less', ...ipv6, ipv6AddressMode: 'dhcpv6-stateless' }),
    subnet({ id: 'full', ...ipv6 }),
  ];
  const fixedIps = subnets.map(({ id }) => ({ address: '', subnetId: id }));
  const targets = (rows: Record<string, object[]>) => {
    const [values] = valuesIn('Logical_Switch_Port', {
      rows: portRows(port({ fixedIps }), factsOf({ network: network({ subnets }), rows })),
    });
    return [values.dhcpv4_options, values.dhcpv6_options];
  };
  t.strictSame(targets({}), ['a', 'full']);
  const rows = {
    DHCP_Options: [{ external_ids: { subnet_id: 'b' } }],
    Logical_Switch_Port: [{ name: 'port', dhcpv4_options: 'DHCP_Options0' }],
  };
  t.strictSame(targets(rows), ['b', 'full'], 'keeps the row that it has');
});

await t.test('a space that OVN does not know is not written beside a constant', async (t) => {
  for (const text of ['\u00a0192.0.2.1', '{192.0.2.1\ufeff}', '1500\u2028'])
    t.equal(dhcpConstants(text, 'any'), undefined);
  for (const text of [' 192.0.2.1\n', '{192.0.2.1,\t192.0.2.2 }']) t.equal(dhcpConstants(text, 'any'), text);
});
