import { auditDrift } from '@ovnkeeper/neutron';
import { contentDifferences, wire, type Content } from '@ovnkeeper/testbed';
import t from 'tap';
import { DEFAULT_FIREWALL, EVPN_ROUTER, FIREWALL, GUARDED_PORT, MIRRORED_PORT, startRig } from './rig.js';

const { nb, sql, cloud, open, audit, repair, remove, content, resetNorthbound } = await startRig(t);
const GROUP = `pg_${FIREWALL.replaceAll('-', '_')}`;

/** What the three plugins wrote. northd writes `up` and `status`. */
function pluginsPart(all: Content): Content {
  const isTheirs = (place: string) =>
    new RegExp(`${GROUP}|Mirror|evpn-|dynamic-routing`).test(place) && !/bgp-| up$| status/.test(place);
  return new Map([...all].filter(([place]) => isTheirs(place)));
}
const recorded = await content();
const healthy = pluginsPart(recorded);
const lost = async () => contentDifferences(healthy, pluginsPart(await content()));
const restore = async () => (await resetNorthbound(), await cloud.sync.observe());

await t.test(
  'an audit finds nothing, of the whole or of each unit, and a repair changes nothing',
  async (t) => {
    t.same(await audit(), []);
    const observed = await cloud.sync.observe();
    const units = new Set(
      Object.keys((await nb.schema()).tables).flatMap((table) =>
        [...observed.all(table)].flatMap(({ unit }) => unit ?? []),
      ),
    );
    const theirs = [...units].filter((unit) => /^(firewall|tapMirror|evpn|router)/.test(unit));
    t.equal(theirs.length, 9);
    for (const unit of theirs) t.same(await audit([unit]), [], unit);
    t.same(await repair(), []);
    t.same(contentDifferences(recorded, await content(), [/revision_number$/]), []);
  },
);

await t.test('damage to each field is repaired', async (t) => {
  const { map } = wire;
  const none = ['set', []];
  const lrp = 'evpn-lrp-f0fd9923-bcb-to-evpn-ls-5001';
  const acl = { match: `inport == @${GROUP} && ip4 && tcp && tcp.dst == 80` };
  const drop = { match: `outport == @${GROUP} && ip6` };
  const damages: [table: string, which: object, values: Record<string, unknown>][] = [
    ['Port_Group', { name: GROUP }, { name: 'renamed', external_ids: map({}), ports: none, acls: none }],
    [
      'ACL',
      acl,
      { action: 'drop', match: 'ip', priority: 1500, direction: 'to-lport', external_ids: map({}) },
    ],
    ['ACL', drop, { action: 'allow', match: '0', priority: 3000, log: true, name: 'x', severity: 'info' }],
    [
      'Mirror',
      { name: 'tm_in_5ac7af' },
      { sink: '192.0.2.9', type: 'erspan', filter: 'from-lport', index: 7 },
    ],
    ['Logical_Switch_Port', { name: MIRRORED_PORT }, { mirror_rules: none }],
    ['Logical_Switch', { name: 'evpn-ls-5001' }, { other_config: map({}), ports: none }],
    [
      'Logical_Switch_Port',
      { name: 'evpn-lsp-evpn-ls-5001-to-f0fd9923-bcb' },
      { type: '', addresses: 'unknown', options: map({}) },
    ],
    [
      'Logical_Router_Port',
      { name: lrp },
      { mac: 'x', networks: '10.9.9.1/24', ha_chassis_group: none, options: map({}), external_ids: map({}) },
    ],
    ['HA_Chassis_Group', { name: `evpn-hcg-${EVPN_ROUTER}` }, { external_ids: map({}), ha_chassis: none }],
    [
      'Logical_Router',
      { name: `neutron-${EVPN_ROUTER}` },
      { options: map({ 'dynamic-routing-vrf-id': '1' }) },
    ],
    ['Logical_Router_Port', { name: 'lrp-fbba21ca-ce08-406e-901b-276adf0f82f1' }, { options: map({}) }],
  ];
  // A damaged parent could hide what becomes of its children.
  const isParent = ([table]: (typeof damages)[number]) =>
    /^(Port_Group|Logical_Switch|HA_Chassis_Group)$/.test(table);
  for (const some of [damages.filter(isParent), damages.filter((each) => !isParent(each))]) {
    for (let round = 0; some.some(([, , values]) => round < Object.keys(values).length); round++) {
      const done: string[] = [];
      for (const [table, which, values] of some) {
        for (const [column, value] of Object.entries(values).slice(round, round + 1)) {
          await nb.update(table, (await nb.rows(table, { ...which }))[0]!._uuid, { [column]: value });
          done.push(`${table} ${column}`);
        }
      }
      t.ok((await lost()).length >= done.length);
      t.same([await repair(), await lost()], [[], []], done.join(', '));
    }
  }
  t.same(await audit(), []);
});

await t.test('what is inserted again returns with its links, in a run of that unit alone too', async (t) => {
  const ports = ['Logical_Switch', 'ports'] as [string, string];
  const cases = [
    [`port:${GUARDED_PORT}`, () => remove('Logical_Switch_Port', GUARDED_PORT, ports)],
    [`port:${MIRRORED_PORT}`, () => remove('Logical_Switch_Port', MIRRORED_PORT, ports)],
    [`firewall:${FIREWALL}`, () => remove('Port_Group', GROUP)],
    ['tapMirror:5ac7af', () => remove('Mirror', 'tm_out_5ac7af')],
    [`router:${EVPN_ROUTER}`, () => remove('Logical_Router', `neutron-${EVPN_ROUTER}`)],
  ] as const;
  for (const [unit, damage] of cases) {
    await damage();
    await repair([unit]);
    t.same(await lost(), [], `--only ${unit}`);
    await damage();
    await cloud.sync.reconcile([unit]);
    t.same(await lost(), [], `reconcile ${unit}`);
  }
});

await t.test("other owners' rows and options stay", async (t) => {
  const [group] = await nb.rows('Port_Group', { name: GROUP });
  const theirAcl = {
    direction: 'to-lport',
    priority: 1001,
    match: `outport == @${GROUP} && ip`,
    action: 'drop',
  };
  await nb.insert('ACL', theirAcl, { table: 'Port_Group', uuid: group!._uuid, column: 'acls' });
  const mirror = await nb.insert('Mirror', {
    name: 'mine',
    filter: 'to-lport',
    type: 'gre',
    sink: '192.0.2.7',
  });
  const [port] = await nb.rows('Logical_Switch_Port', { name: MIRRORED_PORT });
  await nb.mutate('Logical_Switch_Port', port!._uuid, ['mirror_rules', 'insert', ['uuid', mirror]]);
  const [router] = await nb.rows('Logical_Router', { name: 'neutron-01ceeb2c-b2c0-4780-95a2-d04c868db126' });
  await nb.setKey('Logical_Router', router!._uuid, 'options', 'dynamic-routing', 'true');
  const [link] = await nb.rows('Logical_Router_Port', { name: `lrp-${GUARDED_PORT}` });
  await nb.setKey(
    'Logical_Router_Port',
    link!._uuid,
    'options',
    'dynamic-routing-redistribute',
    'connected-as-host',
  );
  t.same(await audit(), []);
  await restore();
});

await t.test(
  'a plugin that is off, ignored or has another driver keeps its rows, and gets none',
  async (t) => {
    await remove('Port_Group', GROUP);
    await nb.insert('Mirror', { name: 'tm_in_abcdef', filter: 'to-lport', type: 'gre', sink: '192.0.2.7' });
    t.ok((await audit()).includes('tapMirror:abcdef delete Mirror'));
    for (const overrides of [
      { 'DEFAULT.service_plugins': 'ovn-router,qos,port_forwarding,segments,log' },
      { 'ovnkeeper.ignored_plugins': 'firewall_v2,tapmirror' },
      {
        'service_providers.service_provider':
          'FIREWALL_V2:a:acme.Driver:default\nservice_provider = TAAS:a:acme.Tap',
      },
    ] as Record<string, string>[]) {
      await using other = await open(overrides);
      t.same(await audit(undefined, other), [], Object.keys(overrides).join());
    }
    const byClass = 'neutron_fwaas.services.firewall.fwaas_plugin_v2.FirewallPluginV2';
    await using other = await open({
      'DEFAULT.service_plugins': `ovn-router,qos,port_forwarding,segments,log,${byClass}`,
    });
    t.ok((await audit(undefined, other)).includes(`firewall:${FIREWALL} insert Port_Group`));
    await restore();
  },
);

await t.test(
  'tables that are absent or of another version are a problem, and nothing is deleted',
  async (t) => {
    const before = await content();
    for (const [damage, mend, expected] of [
      [
        'RENAME TABLE tap_mirrors TO x',
        'RENAME TABLE x TO tap_mirrors',
        /^tapmirror:\* blocked: .*tap_mirrors/m,
      ],
      [
        'RENAME TABLE evpn_l3_instances TO x',
        'RENAME TABLE x TO evpn_l3_instances',
        /^evpn:\* blocked: .*evpn_l3/m,
      ],
      [
        'ALTER TABLE firewall_rules_v2 CHANGE enabled x BOOL',
        'ALTER TABLE firewall_rules_v2 CHANGE x enabled BOOL',
        /^firewall_v2:\* blocked: .*enabled/m,
      ],
      [
        "INSERT INTO alembic_version_fwaas VALUES ('newer')",
        "DELETE FROM alembic_version_fwaas WHERE version_num = 'newer'",
        /^firewall_v2:\* blocked: .*unknown version.*newer/m,
      ],
    ] as const) {
      await sql.query(damage);
      t.match((await audit()).join('\n'), expected);
      t.same(
        (await repair()).filter((unit) => !/^(firewall|tap|evpn)/.test(unit)),
        [],
        'nothing else is held up',
      );
      await repair([`port:${GUARDED_PORT}`, `port:${MIRRORED_PORT}`, `router:${EVPN_ROUTER}`]);
      t.same(contentDifferences(before, await content(), [/revision_number$/]), []);
      await sql.query(mend);
    }
  },
);

await t.test("BGP's main router is found under the name that the settings give it", async (t) => {
  await using named = await open({ 'bgp.main_router_name': 'core' });
  t.same(await audit(undefined, named), [], 'a release that ignores the option');
  for (const table of ['Logical_Router', 'Logical_Router_Port', 'Logical_Switch_Port'])
    for (const { _uuid, name } of await nb.rows(table))
      if (String(name).includes('bgp-lr-main'))
        await nb.update(table, _uuid, { name: String(name).replace('bgp-lr-main', 'core') });
  t.same(await audit(undefined, named), []);
  t.match((await audit()).join('\n'), /^ovn-bgp:bgp-lr-main problem/m, 'but not without the option');
  await restore();
});

await t.test('Octavia, BGP and unknown plugins speak when a switch or router is lost', async (t) => {
  await remove('Logical_Switch', 'neutron-30de3e9c-90b5-44e6-87d4-9ae944ca165e');
  await remove('Logical_Switch_Port', 'bgp-lsp-neutron-577bbd00-c1f8-41b2-bb62-2caa098ee305-to-bgp-lr-main', [
    'Logical_Switch',
    'ports',
  ]);
  t.match((await audit()).join('\n'), /^plugin:ovn-vpnaas warning: OVN lacks 1 of 8/m);
  await repair();
  t.match((await audit()).filter((line) => line.includes(' problem: ')).sort(), [
    /^octavia:a59c1bcc.* not attached to neutron-30de3e9c.*octavia-ovn-db-sync-util/,
    /^ovn-bgp:577bbd00.* not connected.*restart/,
    /^ovn-bgp:5fd04e9d.* 10.0.1.0\/24 is not leaked.*leak_routes/,
  ]);
  t.same(await audit([`firewall:${FIREWALL}`]), [], 'but not in a run of something else');
  t.equal((await auditDrift(cloud)).units.filter(({ state }) => state === 'blocked').length, 3);
});

await t.test('a rebuild restores firewall, mirrors and EVPN exactly, and names the rest', async (t) => {
  await nb.wipe();
  const problems = async () =>
    (await audit())
      .filter((line) => line.includes(' problem: '))
      .map((line) => line.slice(0, 16))
      .sort();
  const known = ['octavia:0ffbc350', 'octavia:a59c1bcc', 'ovn-bgp:5fd04e9d', 'ovn-bgp:bgp-lr-m'];
  t.same(await problems(), [...known, 'plugin:ovn-vpnaa']);
  t.same(await repair(), []);
  t.ok(healthy.size > 120);
  t.same(await lost(), []);
  t.same(await problems(), known);
  await using quiet = await open({ 'ovnkeeper.ignored_plugins': 'octavia,ovn-bgp' });
  t.same(await audit(undefined, quiet), []);
  t.match(await audit([`firewall:${DEFAULT_FIREWALL}`]), [/warning: it has no ports, and needs no rows$/]);
});

await t.test('what SQL no longer has is deleted', async (t) => {
  await sql.query('DELETE FROM firewall_groups_v2; DELETE FROM tap_mirrors');
  await sql.query('DELETE FROM evpn_networks; DELETE FROM vni_vlan_mapping');
  t.same(await repair(), []);
  t.same(
    [...pluginsPart(await content()).keys()].filter((place) => !place.includes('dynamic-routing')),
    [],
  );
});
