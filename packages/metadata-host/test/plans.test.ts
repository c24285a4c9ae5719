import { writeFileSync } from 'node:fs';
import { metadataAgentOptions } from '@ovnkeeper/metadata-host';
import { indexInstances } from '@ovnkeeper/metadata-proxy';
import { defaultValues } from '@ovnkeeper/oslo-config';
import { run, Sandbox } from '@ovnkeeper/testbed';
import fc from 'fast-check';
import t from 'tap';
import { agentId } from '../src/agent-id.js';
import { haproxyConfig, isEquivalent } from '../src/haproxy-config.js';
import { innerCommands, type Link } from '../src/link-commands.js';
import { describeNetwork } from '../src/local-network.js';
import { isUsableId } from '../src/names.js';
import { heartbeatDelayMs } from '../src/registration.js';

const sandbox = Sandbox.for(t);
const binding = (...mac: string[]) => ({
  logical_port: 'vm',
  mac,
  external_ids: { 'neutron:device_id': 'vm' },
});
const metadataPort = (cidrs: string, mtu = '1442') => ({
  logical_port: 'meta',
  mac: ['FA:16:3E:00:00:02 192.0.2.2'],
  external_ids: { 'neutron:cidrs': cidrs, 'neutron:mtu': mtu },
});

await t.test('plans only the subnets that hold a local IPv4 address', async (t) => {
  const port = metadataPort('192.0.2.2/25 192.0.2.130/25 2001:db8::2/64');
  const planFor = (...mac: string[]) => describeNetwork('net', [binding(...mac)], port).plan;
  t.strictSame(planFor('fa:16:3e:00:00:05 192.0.2.200', 'unknown'), {
    id: 'net',
    portId: 'meta',
    mac: 'fa:16:3e:00:00:02',
    mtu: 1442,
    cidrs: ['192.0.2.130/25'],
    ipv6: false,
  });
  const ipv6Only = planFor('fa:16:3e:00:00:05 2001:db8::5');
  t.strictSame([ipv6Only?.cidrs, ipv6Only?.ipv6], [[], true]);
  for (const mac of [[], ['unknown'], ['fa:16:3e:00:00:05']]) t.equal(planFor(...mac), undefined);
});

await t.test("where the metadata port names no MTU, as up to 2026.1, the instances' ports do", async (t) => {
  const mtuWith = (own: string, ...others: string[]) => {
    const ports = others.map((mtu) => ({
      ...binding('fa:16:3e:00:00:05 192.0.2.5'),
      external_ids: { 'neutron:mtu': mtu },
    }));
    return describeNetwork('net', ports, metadataPort('192.0.2.2/24', own)).plan?.mtu;
  };
  t.equal(mtuWith('', '', '8942'), 8942);
  t.equal(mtuWith('None', '1442', '1300'), 1300);
  t.equal(mtuWith('1442', '1300'), 1442);
  t.equal(mtuWith('', ''), undefined, 'Zed names none');
});

await t.test("an address pair's MAC that sorts first does not hide the port's own addresses", async (t) => {
  const { ports } = describeNetwork(
    'net',
    [binding('00:00:5e:00:01:01', 'fa:16:3e:00:00:05 192.0.2.5')],
    undefined,
  );
  const find = indexInstances(ports);
  t.equal(find({ networkId: 'net', address: '192.0.2.5' }).length, 1);
  t.equal(find({ networkId: 'net', address: 'fe80::200:5eff:fe00:101', mac: '00:00:5e:00:01:01' }).length, 0);
});

const link: Link = { ifname: 'tap1', ifindex: 2, address: 'fa:16:3e:00:00:02', mtu: 1442, flags: ['UP'] };

await t.test(
  'no text from the database becomes anything but an address or a number in a command',
  async (t) => {
    const word = fc.oneof(
      fc.string(),
      fc.constantFrom('192.0.2.2/24', '192.0.2.2/24\nnetns add x', '/', '1\n2'),
    );
    const allowed = /^(address replace [\d./]+ dev tap1|link set dev tap1 mtu \d+)$/;
    fc.assert(
      fc.property(fc.array(word), word, (cidrs, mtu) => {
        const { plan } = describeNetwork(
          'net',
          [binding('fa:16:3e:00:00:05 192.0.2.5')],
          metadataPort(cidrs.join(' '), mtu),
        );
        return innerCommands(link, plan!).every((command) => allowed.test(command));
      }),
      { seed: 7 },
    );
    t.strictSame(['', '../x', 'a b', 'a\n', '-a', 'a#', 'net-1'].filter(isUsableId), ['net-1']);
  },
);

await t.test('a link that is right needs no command, and a failed address is added again', async (t) => {
  const plan = { id: 'net', portId: 'meta', mac: link.address!, mtu: 1442, cidrs: [], ipv6: true };
  const addresses = (tentative: boolean) => [
    { local: '169.254.169.254', prefixlen: 32 },
    { local: '2001:db8::f816:3eff:fe00:2', prefixlen: 64, dynamic: true },
    { local: 'fe80::a9fe:a9fe', prefixlen: 128, tentative },
    { local: 'fe80::f816:3eff:fe00:2', prefixlen: 64 },
  ];
  t.strictSame(innerCommands({ ...link, addr_info: addresses(false) }, plan), []);
  t.strictSame(
    innerCommands({ ...link, addr_info: addresses(true) }, plan).filter((command) =>
      command.includes('a9fe'),
    ),
    ['address delete fe80::a9fe:a9fe/128 dev tap1', 'address replace fe80::a9fe:a9fe/128 dev tap1 nodad'],
  );
});

const defaults = defaultValues(metadataAgentOptions);
const configWith = (general: object, limits: object = {}) =>
  haproxyConfig({
    network: { id: 'net', ipv6: false },
    settings: {
      ...defaults,
      DEFAULT: { ...defaults.DEFAULT, ...general },
      metadata_rate_limiting: { ...defaults.metadata_rate_limiting, ...limits },
    },
    account: { user: { id: 1, name: undefined }, group: { id: 1, name: undefined } },
    pidFile: "/state of 'it'/#1",
  });

await t.test('haproxy accepts odd paths and either rate limit', async (t) => {
  for (const ip_versions of [['4'], ['6']]) {
    const config = configWith(
      { metadata_proxy_socket: '/a b/"c" #d' },
      { rate_limit_enabled: true, ip_versions },
    );
    writeFileSync(sandbox.path('haproxy.conf'), config);
    t.has(await run('haproxy', ['-c', '-f', sandbox.path('haproxy.conf')]), { status: 0 });
    t.match(config, ip_versions[0] === '4' ? 'type ip size' : 'type ipv6 size');
  }
  t.notMatch(configWith({}, { rate_limit_enabled: true, ip_versions: ['4', '6'] }), '429');
  t.throws(() => configWith({ metadata_proxy_socket: '/a\nuser root' }), /haproxy cannot be given/);
});

await t.test('a configuration is equivalent only if it does the same', async (t) => {
  const config = configWith({});
  t.ok(isEquivalent(config, config.replace(/.*del-header.*/, '').replace('set-header', 'add-header  ')));
  t.notOk(isEquivalent(config, config.replace('Network-ID net', 'Network-ID other')));
  t.notOk(isEquivalent(config, configWith({ debug: true })));
});

await t.test("derives Neutron's agent id from any system-id", async (t) => {
  // From Python's uuid module, by the rules of Neutron's two agents.
  const ids = {
    '02d4ed9d-ca1d-46de-a240-5d3b890a29d5': [
      '8aba6f3e-19cc-5105-8bfe-e48bd8714abd',
      '8886fe24-f717-57f2-abc7-6cc1b7cb4d6f',
    ],
    '{11111111222233334444ABCDEFABCDEF}': [
      'a1212b93-dd05-51c9-8873-167d1fdf8c5b',
      '209383e8-6483-5907-8b0d-ae8375a10634',
    ],
    hv1: ['a7dc6e11-ec68-5dbe-8524-f0ebe596d985', '178fea69-71be-5d97-9749-1c3a5ed0e586'],
    'hôte-7.dc1.example': ['a1b05ecf-8ae8-50aa-bec4-96734feb7c05', '03751528-ad50-53b0-82c0-d346a36da757'],
  };
  for (const [systemId, expected] of Object.entries(ids)) {
    t.strictSame([agentId('metadata', systemId), agentId('neutron', systemId)], expected, systemId);
  }
});

await t.test('spreads heartbeats over 3 to 10 seconds', async (t) => {
  t.strictSame(
    [1, 20, 75, 600].map((seconds) => heartbeatDelayMs(seconds, 1)),
    [3000, 6000, 10_000, 10_000],
  );
  t.equal(heartbeatDelayMs(75, 0.25), 2500);
});
