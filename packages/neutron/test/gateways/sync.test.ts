import { readFileSync } from 'node:fs';
import { fixture, GatewayProbe, Sandbox, startCloud, wire, type SeenGroup } from '@ovnkeeper/testbed';
import t, { type Test } from 'tap';
import { applySync, defaultSettings, loadSettings, openCloud, planSync } from '../../src/index.js';
import { markedChassis, markKey, markValue } from '../../src/projection/ha-groups/chassis-marks.js';
import { isPlacement } from '../../src/sync/cloud-sync.js';

const cloud = await startCloud(Sandbox.for(t), 'full', { 'ovnkeeper.grace_period': 0 });
const probe = new GatewayProbe(cloud);
const recorded = await probe.groups();

/** Damages the recorded cloud, repairs it, and checks that a second look finds nothing about placement. */
async function repair(
  t: Test,
  damage: () => Promise<unknown>,
  scope: 'all' | `${string}:${string}`[] = 'all',
) {
  await Promise.all([cloud.resetNorthbound(), cloud.sb.replace({ file: fixture('clouds/full/sb.db.gz') })]);
  await damage();
  await using open = await openCloud(await loadSettings(cloud.configFiles));
  const look = async () => {
    const plan = await planSync(open, { mode: 'repair', scope });
    const changes = plan.northbound.units.flatMap((unit) => unit.changes.filter(isPlacement));
    const warnings = plan.northbound.units.flatMap((unit) =>
      unit.warnings.map((text) => `${unit.name}: ${text}`),
    );
    return {
      plan,
      changes,
      warnings,
      mappings: plan.sql.filter(({ table }) => table === 'segmenthostmappings'),
    };
  };
  const first = await look();
  const report = await applySync(open, first.plan);
  t.same(
    report.northbound.filter(({ outcome }) => outcome !== 'applied'),
    [],
  );
  const second = await look();
  t.same([second.changes, second.mappings], [[], []], 'a second look finds nothing');
  return { ...first, groups: await probe.groups() };
}

await t.test("upstream's odd groups and an unhosted gateway are warnings, not drift", async (t) => {
  const { changes, mappings, warnings, groups } = await repair(t, async () => {});
  t.same([changes, mappings], [[], []]);
  t.same(groups, recorded);
  for (const expected of [
    /^unhosted: its gateway is unhosted: no gateway chassis maps \w+$/,
    /^multihomed: its HA chassis group has members that are gone or not eligible: bf5d/,
    /^front: its HA chassis group is not in the order of router/,
    /^provider-flat: no chassis serves its external ports: no gateway chassis maps/,
  ]) {
    t.ok(
      warnings.some((warning) => expected.test(warning)),
      String(expected),
    );
  }
});

const withoutUuids = (groups: Record<string, SeenGroup>, names: string[]) =>
  names.map((name) => ({ ...groups[name], uuid: name }));
// SB has nothing of a router that is switched off.
const inUse = Object.keys(recorded).filter((name) => recorded[name]?.ports.length && name !== 'admin-down');

await t.test('a rebuild takes the placement that SB still has', async (t) => {
  const { groups } = await repair(t, async () => {
    await probe.addChassis('a-newcomer', { physnets: ['physnet1', 'physnet2'] });
    await cloud.nb.wipe();
  });
  const placed = inUse.filter((name) => recorded[name]?.hosts.length);
  t.ok(placed.length > 6);
  t.same(withoutUuids(groups, placed), withoutUuids(recorded, placed));
  t.equal(await probe.pin('on-geneve'), 'gateway5');
});

await t.test("without SB's groups, the chassis that has claimed a gateway stays its primary", async (t) => {
  const routers = ['main', 'no-snat', 'vlan-to-vlan', 'multihomed'];
  const { groups } = await repair(t, async () => {
    for (const port of routers.flatMap((name) => recorded[name]?.ports ?? []))
      await probe.claim(`cr-${port}`, 'gateway2');
    await cloud.sb.transact({
      op: 'update',
      table: 'Port_Binding',
      where: [],
      row: { ha_chassis_group: wire.set() },
    });
    await cloud.nb.wipe();
  });
  for (const name of routers) t.equal(groups[name]?.hosts[0], 'gateway2', name);
  t.equal(groups.main?.hosts.length, 5);
});

await t.test('one repair of an empty database gives every group back, also without SB', async (t) => {
  const { groups } = await repair(t, async () => {
    await Promise.all([
      cloud.nb.wipe(),
      cloud.sb.transact({ op: 'delete', table: 'Port_Binding', where: [] }),
    ]);
  });
  t.same(Object.keys(groups).sort(), Object.keys(recorded).sort());
  for (const [name, { ids, ports }] of Object.entries(recorded)) {
    t.has(groups[name], { ids }, name);
    t.same(groups[name]?.ports, ports);
  }
  for (const name of ['main', 'no-snat', 'vlan-to-vlan', 'on-geneve', 'isolated'])
    t.same(groups[name]?.priorities, recorded[name]?.priorities);
  t.same(groups['project-vlan']?.hosts, groups.main?.hosts, "a new network group copies its router's order");
  t.equal(await probe.pin('on-geneve'), 'gateway5');
  const primaries = ['main', 'no-snat', 'vlan-to-vlan', 'admin-down', 'multihomed'].map(
    (name) => groups[name]?.hosts[0],
  );
  t.ok(new Set(primaries).size >= 4, 'gateways placed in one run see each other');
});

await t.test('an unhosted gateway is placed, and one that still works stays as it is', async (t) => {
  const { groups } = await repair(t, async () => {
    await probe.setMembers('main', { lost: 2, compute1: 1 });
    await probe.setMembers('no-snat', {});
    await probe.setMembers('admin-down', { lost: 40, gateway4: 7 });
    await probe.setMembers('on-geneve', { lost: 32767, gateway5: 32766 });
  });
  t.match(groups.main?.hosts.join(), /^(gateway\d,?){5}$/);
  t.same(groups.front?.hosts, groups.main?.hosts);
  t.same(groups['no-snat']?.hosts.toSorted(), ['gateway2', 'gateway3']);
  t.has(groups['admin-down'], { hosts: ['lost', 'gateway4'], priorities: [40, 7] });
  t.same(groups['on-geneve']?.hosts, ['gateway5'], 'a pinned router does not fail over by itself');
});

await t.test(
  'lost references, ids and pins are restored; orphans go, and groups of others stay',
  async (t) => {
    const clear = (table: string) => ({
      op: 'update',
      table,
      where: [],
      row: { ha_chassis_group: wire.set() },
    });
    const group = (name: string) =>
      cloud.nb.insert('HA_Chassis_Group', { name, external_ids: wire.map({ 'neutron:router_id': 'gone' }) });
    const { groups } = await repair(t, async () => {
      await cloud.nb.transact(clear('Logical_Router_Port'), clear('Logical_Switch_Port'));
      for (const name of ['main', 'isolated'])
        await cloud.nb.update('HA_Chassis_Group', recorded[name]?.uuid ?? '', { external_ids: wire.map({}) });
      await cloud.nb.setKey(
        'Logical_Router',
        (await probe.router('on-geneve'))._uuid,
        'options',
        'chassis',
        undefined,
      );
      await cloud.nb.setKey(
        'Logical_Router',
        (await probe.router('main'))._uuid,
        'options',
        'chassis',
        'stray',
      );
      for (const name of ['neutron-gone', 'neutron-extport-gone', 'evpn-hcg-gone']) await group(name);
    });
    const { 'evpn-hcg-gone': foreign, ...ours } = groups;
    t.ok(foreign);
    t.same(ours, recorded);
    t.same([await probe.pin('on-geneve'), await probe.pin('main')], ['gateway5', undefined]);
  },
);

await t.test('a list that works stays a list, with the same chassis and priorities', async (t) => {
  const { groups } = await repair(t, () => probe.makeLegacy('main', { gateway2: 30, lost: 20, gateway6: 0 }));
  t.same(
    [groups.main, await probe.lists()],
    [undefined, { 'main/ext-flat': 'gateway2=30 lost=20 gateway6=0' }],
  );
});

await t.test("a router's group that has lost its id is not taken for an old network's", async (t) => {
  const { groups } = await repair(t, async () => {
    for (const name of ['main', 'on-geneve'])
      await cloud.nb.setKey(
        'HA_Chassis_Group',
        recorded[name]?.uuid ?? '',
        'external_ids',
        'neutron:router_id',
        undefined,
      );
  });
  t.same(groups, recorded);
});

await t.test(
  'a version 1 mark keeps the place of a chassis that is awaited, and is still written so',
  async (t) => {
    const marks = JSON.parse(readFileSync(fixture('formats/v1/awaited-mark.json'), 'utf8')) as Record<
      string,
      string
    >;
    const [[key, value] = ['', '']] = Object.entries(marks);
    const chassis = key.slice('ovnkeeper:awaited:'.length);
    const { groups } = await repair(t, async () => {
      await probe.setMembers('no-snat', { [chassis]: 1 });
      await probe.setMembers('vlan-to-vlan', { unmarked: 1 });
      await cloud.nb.setKey(
        'NB_Global',
        (await cloud.nb.rows('NB_Global'))[0]?._uuid ?? '',
        'external_ids',
        key,
        value,
      );
    });
    t.has(groups['no-snat']?.hosts, { 0: chassis, length: 3 });
    t.notOk(groups['vlan-to-vlan']?.hosts.includes('unmarked'));
    t.same([...markedChassis('awaited', [{ external_ids: marks }])], [[chassis, 'gateway7']]);
    t.same({ [markKey('awaited', chassis)]: markValue(new Date('2026-12-01T08:30Z'), 'gateway7') }, marks);
  },
);

await t.test('a repair of one router weighs the load of the others, and changes none of them', async (t) => {
  const routers = ['admin-down', 'no-default-route', 'multihomed', 'vlan-to-vlan', 'no-snat'];
  const damage = async () => {
    for (const [index, host] of ['gateway1', 'gateway2', 'gateway3', 'gateway6'].entries())
      await probe.setMembers(routers[index] ?? '', { [host]: 1 });
    await probe.setMembers('no-snat', { lost: 1 });
    await probe.setMembers('main', {});
  };
  const { groups } = await repair(t, damage, [`router:${recorded.main?.ids['neutron:router_id']}`]);
  t.equal(groups.main?.hosts[0], 'gateway4');
  t.same(groups['no-snat']?.hosts, ['lost']);
});

await t.test('while most chassis are missing, stand-ins go behind them', async (t) => {
  const { groups } = await repair(t, async () => {
    const { other_config } = await probe.chassis('gateway2');
    await probe.removeChassis('gateway1', 'gateway2', 'gateway3', 'gateway5', 'gateway6');
    await probe.addChassis('new', {
      options: other_config['ovn-cms-options'],
      physnets: ['physnet1', 'physnet2'],
    });
  });
  t.same(groups['no-snat']?.hosts, ['gateway3', 'gateway2', 'new']);
  t.same(groups.main, recorded.main);
});

await t.test('nothing is placed or removed while SB has no chassis', async (t) => {
  let before: Record<string, SeenGroup> = {};
  const { changes, mappings, groups } = await repair(t, async () => {
    await probe.makeLegacy('no-snat', { gateway2: 1 });
    await probe.setMembers('main', {});
    await cloud.nb.insert('HA_Chassis_Group', { name: 'neutron-extport-gone' });
    before = await probe.groups();
    await probe.removeChassis();
  });
  t.same([changes, mappings, groups], [[], [], before]);
});

await t.test(
  "segment-host mappings are rebuilt, and those of other agents' hosts and devices stay",
  async (t) => {
    const mappings = () => cloud.sql.query('SELECT host, segment_id FROM segmenthostmappings ORDER BY 1, 2');
    const mapRack1 = (host: string) =>
      cloud.sql.query(
        "INSERT INTO segmenthostmappings SELECT id, ? FROM networksegments WHERE physical_network = 'rack1'",
        [host],
      );
    await mapRack1('openvswitch-host');
    await mapRack1('compute2');
    await cloud.sql.query(
      `INSERT INTO agents (id, agent_type, \`binary\`, topic, host, created_at, started_at, heartbeat_timestamp, configurations)
     VALUES ('nic', 'NIC Switch agent', '', '', 'compute2', NOW(), NOW(), NOW(), '{"device_mappings": {"rack1": ["eth1"]}}')`,
    );
    const right = await mappings();
    await repair(t, async () => {
      await cloud.sql.query(
        "DELETE FROM segmenthostmappings WHERE host LIKE 'gateway%' OR host = 'compute1'",
      );
      await mapRack1('compute3');
    });
    t.same(await mappings(), right);
  },
);

const bind = async (table: string, name: string, group: string | undefined) => {
  const [port] = await cloud.nb.rows(table, { name });
  await cloud.nb.update(table, port?._uuid ?? '', { ha_chassis_group: wire.uuid(group ?? '') });
};
const interfaceOn = async (network: string) => {
  const [port] = await cloud.sql.query<{ id: string }>(
    `SELECT ports.id FROM ports JOIN networks ON networks.id = network_id
     WHERE networks.name = ? AND device_owner = 'network:router_interface'`,
    [network],
  );
  return `lrp-${port?.id}`;
};
const pinOn = async (router: string, host: string) => {
  const [{ _uuid }, { name }] = [await probe.router(router), await probe.chassis(host)];
  await cloud.nb.setKey('Logical_Router', _uuid, 'options', 'chassis', name);
};

await t.test('references and pins that Neutron would not write stay while they work', async (t) => {
  const { changes, warnings } = await repair(t, async () => {
    await bind('Logical_Router_Port', await interfaceOn('project-vlan'), recorded['project-vlan']?.uuid);
    await bind('Logical_Router_Port', await interfaceOn('back'), recorded.main?.uuid);
    await bind('Logical_Switch_Port', recorded['provider-flat']?.ports[0] ?? '', recorded.main?.uuid);
    const byHand = await cloud.nb.insert('HA_Chassis_Group', { name: 'neutron-gateways' });
    await bind('Logical_Router_Port', recorded['no-snat']?.ports[0] ?? '', byHand);
    for (const router of ['no-gateway', 'unhosted', 'on-geneve']) await pinOn(router, 'gateway2');
  });
  t.same(changes, []);
  t.match(warnings.join('\n'), /^on-geneve: it is pinned to \S+, which is not the first/m);
  t.equal(warnings.filter((text) => text.includes('its interface')).length, 1, "Ironic's is no oddity");
});

await t.test("an interface loses another network's empty group, which cuts it off", async (t) => {
  const { groups } = await repair(t, async () => {
    await bind('Logical_Router_Port', await interfaceOn('back'), recorded['provider-flat']?.uuid);
  });
  t.same(groups, recorded);
});

await t.test('a pinned router whose group is lost stays on its chassis', async (t) => {
  const { groups } = await repair(t, async () => {
    await probe.addChassis('zz');
    await pinOn('on-geneve', 'zz');
    const where = wire.whereUuid(recorded['on-geneve']?.uuid ?? '');
    await cloud.nb.transact({ op: 'delete', table: 'HA_Chassis_Group', where });
  });
  t.same([groups['on-geneve']?.hosts, await probe.pin('on-geneve')], [['zz', 'gateway5'], 'zz']);
});

await t.test('an empty group that external ports use is filled', async (t) => {
  const { groups } = await repair(t, async () => {
    await probe.setMembers('project-vlan', {});
    await probe.addChassis('plain', { physnets: ['physnet1', 'physnet2', 'physnet3'] });
  });
  t.same([groups['project-vlan']?.hosts, groups['provider-flat']?.hosts], [groups.main?.hosts, ['plain']]);
});

await t.test('bare metal behind a pinned router is served on the chassis of the pin', async (t) => {
  const rebind = (vnic: string) =>
    cloud.sql.query(
      "UPDATE ml2_port_bindings JOIN ports ON id = port_id SET vnic_type = ? WHERE name = 'beta2'",
      [vnic],
    );
  const { groups } = await repair(t, async () => {
    await rebind('baremetal');
    for (const host of ['gw-1', 'gw-2', 'gw-3']) await probe.addChassis(host);
  });
  await rebind('normal');
  t.has(groups['beta-tunnelled'], { hosts: [await probe.pin('on-geneve')], ports: { length: 1 } });
});

await t.test('a router whose external network gains a second segment keeps its failover', async (t) => {
  const [gatewayPort = ''] = recorded.main?.ports ?? [];
  await cloud.sql.query(
    "INSERT INTO standardattributes (id, resource_type) VALUES (999999, 'networksegments')",
  );
  await cloud.sql.query(
    `INSERT INTO networksegments (id, network_id, network_type, physical_network, is_dynamic, segment_index, standard_attr_id)
     SELECT 'second', network_id, 'flat', 'elsewhere', 0, 1, 999999 FROM ports WHERE id = ?`,
    [gatewayPort.slice('lrp-'.length)],
  );
  t.same((await repair(t, async () => {})).groups, recorded);
  t.equal(await probe.pin('main'), undefined);

  const { groups } = await repair(t, async () => {
    await probe.addChassis('a-stranger', { physnets: ['physnet9'] });
    await probe.setMembers('main', { lost: 1 });
  });
  t.has(groups.main, { ports: [gatewayPort], priorities: [5, 4, 3, 2, 1] });
  t.notOk(groups.main?.hosts.includes('a-stranger'), 'its members reach a segment');
});

await t.test('a network with a tunnelled and a VLAN segment has one switch, and so a group', async (t) => {
  const { uuid = '', ids = {} } = recorded.front ?? {};
  await cloud.resetNorthbound();
  await cloud.nb.transact({ op: 'delete', table: 'HA_Chassis_Group', where: wire.whereUuid(uuid) });
  await cloud.sql.query(
    "UPDATE networksegments SET network_id = ?, network_type = 'vlan', segmentation_id = 7 WHERE id = 'second'",
    [ids['neutron:network_id']],
  );
  const overrides = { ovn: { logical_switch_per_vlan_segment: true } };
  await using open = await openCloud(defaultSettings(overrides, await loadSettings(cloud.configFiles)));
  const { units } = await open.sync.plan([`network:${ids['neutron:network_id']}`]);
  t.ok(units[0]?.changes.some(({ kind, table }) => kind === 'insert' && table === 'HA_Chassis_Group'));
});
