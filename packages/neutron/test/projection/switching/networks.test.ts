import t from 'tap';
import type { Network } from '../../../src/resources/records.js';
import { projectDns } from '../../../src/projection/switching/dns.js';
import { projectNetwork } from '../../../src/projection/switching/network.js';
import { accepted, factsOf, network, port, segment, valuesIn, vlan, type Given } from './support.js';

const project = (fields: Partial<Network>, given: Given = {}, id = 'net') =>
  projectNetwork(id, network(fields), factsOf(given));

await t.test('a tunnelled network is one switch, whose UUID is its id', async (t) => {
  const desired = project({ zoneHints: ['b', 'a'] });
  t.match(desired.rows, [{ uuid: 'net', revision: 1 }]);
  t.strictSame(valuesIn('Logical_Switch', desired), [
    {
      name: 'neutron-net',
      external_ids: {
        'neutron:network_name': 'private',
        'neutron:mtu': '1442',
        'neutron:availability_zone_hints': 'a,b',
        'neutron:provnet-network-type': 'geneve',
      },
      other_config: { mcast_snoop: 'false', mcast_flood_unregistered: 'false', 'vlan-passthru': 'false' },
    },
  ]);
});

await t.test('a provider network follows every option', async (t) => {
  const settings = {
    DEFAULT: { default_availability_zones: ['z'] },
    ovn: { fdb_age_threshold: 5, localnet_learn_fdb: true, broadcast_arps_to_all_routers: false },
    ovs: {
      igmp_snooping_enable: true,
      igmp_flood: true,
      igmp_flood_reports: false,
      igmp_flood_unregistered: true,
    },
  };
  const desired = project({ segments: [vlan()], external: true, qinq: true }, { settings });
  const [{ external_ids, other_config }] = valuesIn('Logical_Switch', desired);
  t.has(external_ids, {
    'neutron:availability_zone_hints': 'z',
    'neutron:provnet-physical-network': 'physnet1',
  });
  t.strictSame(other_config, {
    mcast_snoop: 'true',
    mcast_flood_unregistered: 'true',
    'vlan-passthru': 'true',
    fdb_age_threshold: '5',
    'broadcast-arps-to-all-routers': 'false',
  });
  t.strictSame(valuesIn('Logical_Switch_Port', desired), [
    {
      name: 'provnet-seg',
      type: 'localnet',
      addresses: ['unknown'],
      tag_request: 7,
      options: {
        network_name: 'physnet1',
        mcast_flood: 'true',
        mcast_flood_reports: 'false',
        localnet_learn_fdb: 'true',
        ethtype: '802.11ad',
      },
      external_ids: { 'neutron:provnet-physical-network': 'physnet1' },
    },
  ]);
});

await t.test('makes no localnet port for a dynamic segment', async (t) => {
  t.strictSame(
    valuesIn('Logical_Switch_Port', project({ segments: [segment(), vlan({ isDynamic: true })] })),
    [],
  );
});

await t.test('with several segments, each value that Neutron could have left is right', async (t) => {
  const { external_ids: ids } = project({ segments: [segment(), vlan({ index: 1 })] }).rows[0]!.values as {
    external_ids: Record<string, unknown>;
  };
  t.strictSame(accepted(ids['neutron:provnet-network-type'], ['', 'vlan', 'geneve', 'flat', undefined]), [
    '',
    'vlan',
    'geneve',
  ]);
  t.strictSame(accepted(ids['neutron:provnet-physical-network'], ['physnet1', 'other', undefined]), [
    'physnet1',
    undefined,
  ]);
});

await t.test('with a switch for each segment', async (t) => {
  const given = { settings: { ovn: { logical_switch_per_vlan_segment: true } } };
  const segments = [vlan({ id: 'one' }), vlan({ id: 'two', index: 1 })];
  const keys = (fields: Partial<Network>, id: string) =>
    project(fields, given, id).rows.map(({ key }) => key);
  t.strictSame(keys({ segments }, 'net'), []);
  t.strictSame(keys({ segments }, 'two'), ['neutron-two', 'provnet-two']);
  t.equal(valuesIn('Logical_Switch_Port', project({ segments }, given, 'two'))[0].tag_request, undefined);
  t.strictSame(keys({ segments, external: true }, 'net'), ['neutron-net', 'provnet-one', 'provnet-two']);
  const rows = { Logical_Switch: [{ name: 'neutron-one' }] };
  t.throws(() => project({ segments }, { rows }, 'one'), /was made with a switch for each segment/);
});

await t.test('DNS', async (t) => {
  const settings = { DEFAULT: { dns_domain: 'cloud.test.' } };
  const named = (name: string, addresses: string[], publishedDomain = '') => ({
    port: port({ fixedIps: addresses.map((address) => ({ address, subnetId: 'sub' })) }),
    dns: { name, publishedDomain },
  });
  const dns = (
    ports: ReturnType<typeof named>[],
    fields: Partial<Network> = {},
    given: Given = { settings },
  ) => projectDns('net', network(fields), ports, factsOf(given));
  const records = (...args: Parameters<typeof dns>) => valuesIn('DNS', dns(...args))[0].records;

  t.strictSame(records([named('web', ['10.0.0.5', '2001:db8::1'])], { dnsDomain: 'net.test.' }), {
    web: '10.0.0.5 2001:db8::1',
    'web.cloud.test': '10.0.0.5 2001:db8::1',
    'web.net.test': '10.0.0.5 2001:db8::1',
    '5.0.0.10.in-addr.arpa': 'web.cloud.test',
    [`1.${'0.'.repeat(23)}8.b.d.0.1.0.0.2.ip6.arpa`]: 'web.cloud.test',
  });
  const names = (...args: Parameters<typeof dns>) => Object.keys(records(...args)).slice(0, -1);
  t.strictSame(names([named('web', ['10.0.0.5'], 'public.test.')]), ['web', 'web.public.test']);
  t.strictSame(names([named('web.cloud.test.', ['10.0.0.5'])]), ['web.cloud.test.', 'web.cloud.test']);
  t.strictSame(names([named('constructor', ['10.0.0.5'])]), ['constructor', 'constructor.cloud.test']);
  t.strictSame(names([named('web', ['10.0.0.5'])], {}, {}), [
    'host-10-0-0-5',
    'host-10-0-0-5.openstacklocal',
  ]);

  const twins = dns([named('web', ['10.0.0.5']), named('web', ['10.0.0.6'])]).rows[0]?.values
    .records as Record<string, unknown>;
  t.strictSame(accepted(twins.web, ['10.0.0.5', '10.0.0.6', '10.0.0.7', undefined]), [
    '10.0.0.5',
    '10.0.0.6',
  ]);
  t.equal(dns([]).rows[0]?.optional, true, 'no row is as good as an empty one');

  const orphan = (records: object) =>
    factsOf({ rows: { DNS: [{ external_ids: { ls_name: 'neutron-net' }, records }] } });
  t.equal(projectDns('net', undefined, [], orphan({})).rows.length, 1, "a deleted network's empty row stays");
  t.equal(
    projectDns('net', undefined, [], orphan({ web: '10.0.0.5' })).rows.length,
    0,
    'one with records goes',
  );
});
