import t from 'tap';
import type { Port } from '../../../src/resources/records.js';
import { projectAddressGroup } from '../../../src/projection/security/address-group.js';
import { projectGlobal } from '../../../src/projection/security/global.js';
import type { Log } from '../../../src/resources/logs.js';
import { groupsOfPort } from '../../../src/projection/security/membership.js';
import { projectPrivateVlan } from '../../../src/projection/security/pvlan.js';
import { projectSecurityGroup } from '../../../src/projection/security/security-group.js';
import { newestRelease } from '../../../src/releases/catalog.js';
import { inferReleases } from '../../../src/releases/infer.js';
import { defaultSettings, type SettingsOverrides } from '../../../src/settings/index.js';
import { accepted, observe, valuesIn } from './support.js';
import type { SecurityGroup, StoredRule } from '../../../src/resources/security-groups.js';

const settings = defaultSettings({ DEFAULT: { service_plugins: ['log', 'pvlan'] } });
const facts = (overrides: SettingsOverrides = {}, observed = observe()) => ({
  releases: inferReleases({ schema: newestRelease, settings: defaultSettings(overrides) }),
  settings: defaultSettings(overrides, settings),
  observed,
});
const withoutPlugins = { DEFAULT: { service_plugins: [] } };

const log = (fields: Partial<Log> = {}): Log => ({
  id: 'l',
  event: 'ALL',
  enabled: true,
  wholeCloud: false,
  changedAt: 0,
  ...fields,
});
const rule = (fields: Partial<StoredRule> = {}): StoredRule => ({
  id: 'r',
  trackedRevision: 0,
  direction: 'ingress',
  ethertype: 'IPv4',
  protocol: null,
  portMin: null,
  portMax: null,
  remotePrefix: null,
  remoteGroupId: null,
  remoteAddressGroupId: null,
  ...fields,
});
const group = (fields: Partial<SecurityGroup> = {}): SecurityGroup => ({
  id: 'g',
  name: 'web',
  stateful: true,
  changedAt: 0,
  rules: [rule()],
  logs: [],
  ...fields,
});
const holding = (acl: object) =>
  observe({
    Port_Group: [{ name: 'pg_g', external_ids: { 'neutron:security_group_id': 'g' }, acls: ['ACL0'] }],
    ACL: [{ direction: 'to-lport', priority: 1002, match: 'outport == @pg_g && ip4', ...acl }],
  });
const summary = (desired: Parameters<typeof valuesIn>[1]) =>
  valuesIn('ACL', desired).map((acl) =>
    [acl.priority, acl.action, acl.log && 'logged', acl.meter].filter(Boolean).join(' '),
  );

await t.test('rules that are equal once normalised share an ACL, which may name either', async (t) => {
  const rules = [
    rule({ id: 'b', remotePrefix: '10.0.0.1/8' }),
    rule({ id: 'a', remotePrefix: '10.0.0.2/8' }),
  ];
  const [, acl, ...others] = projectSecurityGroup(group({ rules }), facts()).rows;
  t.strictSame(others, []);
  const ids = acl?.values.external_ids as Record<string, unknown>;
  t.strictSame(accepted(ids['neutron:security_group_rule_id'], ['a', 'b', 'c', undefined]), ['a', 'b']);
});

await t.test('a rule without a revision row is doubtful, unless its whole group is missing', async (t) => {
  const doubtful = (rules: StoredRule[], observed = holding({})) =>
    projectSecurityGroup(group({ rules }), facts({}, observed)).rows[1]?.doubtful;
  t.equal(doubtful([rule({ trackedRevision: null })]), true);
  t.notOk(doubtful([rule({ trackedRevision: -1 })]));
  t.notOk(doubtful([rule({ trackedRevision: null }), rule({ id: 'twin' })]));
  t.notOk(doubtful([rule({ trackedRevision: null })], observe()));
});

await t.test('names the rule that blocks a group', async (t) => {
  t.throws(
    () => projectSecurityGroup(group({ rules: [rule({ protocol: 'x' })] }), facts()),
    /^rule r: its protocol/,
  );
});

await t.test('logs mark the ACLs of their events', async (t) => {
  const drops = Array(2).fill('1001 drop logged acl_log_meter');
  const cases: [string, Partial<SecurityGroup>, string[]][] = [
    ['none', {}, ['1002 allow-related']],
    ['accept', { logs: [log({ event: 'ACCEPT' })] }, ['1002 allow-related logged acl_log_meter']],
    ['drop', { logs: [log({ event: 'DROP' })] }, ['1002 allow-related', ...drops]],
    ['disabled', { logs: [log({ enabled: false })] }, ['1002 allow-related']],
    [
      'stateless',
      { stateful: false, logs: [log()] },
      ['1002 allow-stateless logged acl_log_meter_stateless', ...drops],
    ],
    ['whole cloud', { logs: [log({ wholeCloud: true })] }, ['1002 allow-related logged acl_log_meter']],
  ];
  for (const [name, fields, acls] of cases)
    t.strictSame(summary(projectSecurityGroup(group(fields), facts())), acls, name);
});

await t.test('keeps any label, and the name of any log that covers the ACL', async (t) => {
  const logs = [log({ id: 'old', enabled: false }), log({ id: 'a' }), log({ id: 'd', event: 'DROP' })];
  const { values } = projectSecurityGroup(group({ logs }), facts()).rows[1]!;
  t.strictSame(accepted(values.label, [0, 7]), [7]);
  t.strictSame(accepted(values.name, ['neutron-a', 'neutron-old', 'neutron-d', undefined]), [
    'neutron-a',
    'neutron-old',
  ]);
});

await t.test('a disabled log may leave its name behind, but not go on logging', async (t) => {
  const observed = holding({ name: 'neutron-l', log: true });
  const desired = projectSecurityGroup(group({ logs: [log({ enabled: false })] }), facts({}, observed));
  t.match(valuesIn('ACL', desired), [{ log: false, name: 'neutron-l', meter: 'acl_log_meter' }]);
});

await t.test('without the log plugin, logging is neither started nor stopped', async (t) => {
  const logged = group({ logs: [log()] });
  const fresh = projectSecurityGroup(logged, facts(withoutPlugins)).rows.filter((row) => !row.optional);
  t.strictSame(summary({ rows: fresh }), ['1002 allow-related']);
  t.equal(
    valuesIn('ACL', projectSecurityGroup(logged, facts(withoutPlugins, holding({ log: true }))))[0].log,
    true,
  );
  t.strictSame(valuesIn('Meter', projectGlobal([log()], facts(withoutPlugins))), []);
});

await t.test('meters follow the logs and the options', async (t) => {
  const network_log = { local_output_log_base: 'm', rate_limit: 101, burst_limit: 27 };
  const desired = projectGlobal([log()], facts({ network_log }));
  t.match(valuesIn('Meter', desired), [{ name: 'm' }, { name: 'm_stateless' }]);
  t.strictSame(valuesIn('Meter_Band', desired), [
    { action: 'drop', rate: 101, burst_size: 27 },
    { action: 'drop', rate: 50, burst_size: 13 },
  ]);
  const existing = facts({}, observe({ Meter: [{ name: 'acl_log_meter' }] }));
  t.equal(
    valuesIn('Meter', projectGlobal([log({ enabled: false })], existing)).length,
    1,
    'kept for a disabled log',
  );
  t.equal(valuesIn('Meter', projectGlobal([], existing)).length, 0, 'gone with the last log');
});

await t.test('only a log of the whole cloud marks the common drop', async (t) => {
  const [drop, pvlanDrop] = [Array(2).fill('1000 drop'), Array(2).fill('1010 drop')];
  t.strictSame(summary(projectGlobal([log()], facts())), [...drop, ...pvlanDrop]);
  t.strictSame(summary(projectGlobal([], facts(withoutPlugins))), drop);
  t.strictSame(summary(projectGlobal([log({ wholeCloud: true, event: 'DROP' })], facts())), [
    ...Array(2).fill('1000 drop logged acl_log_meter'),
    ...pvlanDrop,
  ]);
});

await t.test('each failover strategy has its BFD timers', async (t) => {
  const timers = {
    normal: '1000 100 3',
    aggressive: '500.0 100 3',
    conservative: '1000 100 6',
    manual: '7 8 9',
  };
  for (const ha_failover_strategy of ['normal', 'aggressive', 'conservative', 'manual'] as const) {
    const ovn = { ha_failover_strategy, bfd_min_rx: 7, bfd_min_tx: 8, bfd_mult: 9 };
    const [{ options }] = valuesIn('NB_Global', projectGlobal([], facts({ ovn })));
    t.equal(
      `${options['bfd-min-rx']} ${options['bfd-min-tx']} ${options['bfd-mult']}`,
      timers[ha_failover_strategy],
    );
  }
});

await t.test('an address group has a set for each family', async (t) => {
  const addresses = ['10.0.0.1/8', '10.0.0.2/8', '192.0.2.1'];
  const sets = valuesIn(
    'Address_Set',
    projectAddressGroup({ id: 'a-1', name: '', revision: 1, changedAt: 0, addresses }),
  );
  t.strictSame(
    sets.map((set) => [set.name, ...set.addresses]),
    [['ag_a_1_ip4', '10.0.0.0/8', '192.0.2.1/32'], ['ag_a_1_ip6']],
  );
});

await t.test('a private VLAN has a group for each community that has a port and a usable name', async (t) => {
  const members = ['red', 'Red', 'red', 'bad\n'].map((community) => ({
    portId: 'p',
    type: 'community',
    community,
    changedAt: 0,
  }));
  const desired = projectPrivateVlan({ id: 'n', name: '', changedAt: 0 }, members, facts());
  t.strictSame(
    valuesIn('Port_Group', desired).map(({ name }) => String(name)),
    ['pvlan_isolated_n', 'pvlan_promiscuous_n', 'pvlan_community_Red_n', 'pvlan_community_red_n'],
  );
  t.equal(valuesIn('ACL', desired).length, 10);
});

await t.test('a port joins the groups of its security and of its role', async (t) => {
  const server = { deviceOwner: 'compute:nova', portSecurity: true, securityGroupIds: ['a-1'] } as Port;
  const groups = (fields: Partial<Port>, chosen = settings) =>
    groupsOfPort(
      { ...server, ...fields },
      { id: 'n', pvlan: true },
      { settings: chosen, observed: observe() },
      '',
    )
      .map(({ holder }) => holder.key)
      .join(' ');
  t.equal(groups({}), 'neutron_pg_drop pg_a_1');
  t.equal(groups({ portSecurity: false, securityGroupIds: [] }), '', 'no drop group without port security');
  t.equal(groups({ deviceOwner: 'network:dhcp' }), '');
  t.equal(
    groups({ deviceOwner: 'network:distributed', pvlanType: 'promiscuous' }),
    'pvlan_pg_drop pvlan_promiscuous_n',
  );
  t.equal(
    groups({ pvlanType: 'community', pvlanCommunity: 'a.b' }),
    'neutron_pg_drop pg_a_1 pvlan_pg_drop pvlan_community_a.b_n',
  );
  t.equal(groups({ pvlanType: 'isolated' }, defaultSettings()), 'neutron_pg_drop pg_a_1');
  t.throws(() => groups({ pvlanType: 'community', pvlanCommunity: 'x || ip' }), /cannot name a community/);
});
