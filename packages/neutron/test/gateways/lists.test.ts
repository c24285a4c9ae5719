// Placement on the releases that give each gateway port a list of its own.
import { wire } from '@ovnkeeper/testbed';
import t, { type Test } from 'tap';
import { hostsOf, primaries, startOlderCloud } from './older-cloud.js';

type Cloud = Awaited<ReturnType<typeof startOlderCloud>>;
const everyRow = (table: string, row: object) => ({ op: 'update', table, where: [], row });

/** What must hold however the members are chosen. */
const formsOf = ({ lists, groups, pins, misnamed }: Cloud['recorded']) => ({
  lists: Object.fromEntries(Object.entries(lists).map(([name, list]) => [name, list.replace(/\S+=/g, '')])),
  groups: Object.fromEntries(Object.entries(groups).map(([name, { ids, ports }]) => [name, { ids, ports }])),
  pins,
  misnamed,
});

/** 2026.1 has lost the router's id from this group: another router left the network. */
function linked<Placement extends { groups: Record<string, { ids: object }> }>(
  placement: Placement,
): Placement {
  const copy = structuredClone(placement);
  Reflect.deleteProperty(copy.groups['beta-vlan']?.ids ?? {}, 'neutron:router_id');
  return copy;
}

async function onEveryRelease(t: Test, cloud: Cloud) {
  const { recorded, probe, nb, sb } = cloud;
  t.same((await cloud.audit()).changes, [], 'the recording has no drift');

  await cloud.reschedule();
  const served = linked(await cloud.placement());
  t.same([primaries(served.lists), formsOf(served)], [primaries(recorded.lists), formsOf(recorded)]);
  t.same(served.groups, recorded.groups, 'a server moves no primary and no external port');

  await nb.transact(
    everyRow('Logical_Router_Port', { gateway_chassis: wire.set() }),
    everyRow('Logical_Switch_Port', { ha_chassis_group: wire.set() }),
    everyRow('HA_Chassis_Group', { external_ids: wire.map({}) }),
  );
  await nb.setKey('Logical_Router', (await probe.router('main'))._uuid, 'options', 'chassis', 'stray');
  await cloud.repair();
  const repaired = await cloud.placement();
  // SB has nothing of a router that is switched off.
  const off = { 'admin-down/ext-flat': '' };
  t.same({ ...repaired.lists, ...off }, { ...recorded.lists, ...off }, 'lost lists come back from SB');
  t.same([repaired.pins, repaired.groups.isolated], [recorded.pins, recorded.groups.isolated]);
  t.same((await cloud.audit()).changes, []);

  await cloud.reset();
  await nb.wipe();
  await cloud.repair();
  const rebuilt = await cloud.placement();
  t.same(
    { ...rebuilt.lists, ...off },
    { ...recorded.lists, ...off },
    'a rebuild takes the lists that SB has',
  );
  t.same(linked(formsOf(rebuilt)), formsOf(recorded));

  await Promise.all([nb.wipe(), sb.transact({ op: 'delete', table: 'Port_Binding', where: [] })]);
  await cloud.repair();
  t.same(linked(formsOf(await cloud.placement())), formsOf(recorded), 'and without SB gives the same forms');
  t.same((await cloud.audit()).changes, []);

  await cloud.reset();
  await probe.removeChassis('gateway3');
  await cloud.reschedule();
  const { lists, groups, misnamed } = await cloud.placement();
  t.same([Object.keys(lists).sort(), misnamed], [Object.keys(recorded.lists).sort(), []]);
  for (const [name, list] of Object.entries(recorded.lists)) {
    if (name.startsWith('unhosted')) continue;
    t.notOk(hostsOf(lists[name]).includes('gateway3'), name);
    t.equal(
      hostsOf(lists[name])[0],
      hostsOf(list).find((host) => host !== 'gateway3'),
      'its first standby takes over',
    );
  }
  t.match(lists['main/ext-flat'], /=5 \S+=4 \S+=3 \S+=2 \S+=1$/, 'it is refilled');
  t.same(Object.keys(groups).sort(), Object.keys(recorded.groups).sort(), 'no router gets a group');
  await cloud.reset();
}

await t.test('Zed', async (t) => {
  const cloud = await startOlderCloud(t, 'zed-full');
  const { nb, probe, recorded } = cloud;
  await onEveryRelease(t, cloud);

  await t.test("an interface's list stays, though nothing marks the port as no gateway", async (t) => {
    const port = (await nb.rows('Logical_Router_Port')).find((row) => row.gateway_chassis.length === 0);
    const holder = { table: 'Logical_Router_Port', uuid: port?._uuid ?? '', column: 'gateway_chassis' };
    await nb.insert('Gateway_Chassis', { name: 'by hand', chassis_name: 'mine', priority: 1 }, holder);
    await cloud.reschedule();
    t.same([(await cloud.audit()).changes, (await cloud.placement()).misnamed], [[], ['by hand']]);
    await cloud.reset();
  });

  await t.test('a port that was renamed keeps its list, though SB has forgotten it', async (t) => {
    await cloud.sb.transact({ op: 'delete', table: 'Port_Binding', where: [] });
    for (const port of await nb.rows('Logical_Router_Port'))
      await nb.update('Logical_Router_Port', port._uuid, { name: `was ${port.name}` });
    await cloud.repair();
    const { lists, misnamed } = await cloud.placement();
    t.same([lists, misnamed, (await cloud.audit()).changes], [recorded.lists, [], []]);
    await cloud.reset();
  });

  await t.test('external ports get no group of their own, and the placeholder gives way', async (t) => {
    await probe.addChassis('dhcp', { options: 'enable-chassis-as-extport-host' });
    await nb.transact(everyRow('Logical_Switch_Port', { ha_chassis_group: wire.set() }));
    await cloud.sb.transact({ op: 'delete', table: 'Port_Binding', where: [] });
    await probe.setList('no-snat', { 'neutron-ovn-invalid-chassis': 1 });
    await cloud.repair();
    const { groups, lists } = await cloud.placement();
    t.same([groups, hostsOf(lists['no-snat/ext-vlan']).sort()], [recorded.groups, ['gateway2', 'gateway3']]);
    await cloud.reset();
  });

  await t.test('where no chassis is marked as a gateway, those that map the physnet serve', async (t) => {
    await probe.removeChassis(...[1, 2, 3, 4, 5, 6].map((number) => `gateway${number}`));
    await Promise.all([nb.wipe(), cloud.sb.transact({ op: 'delete', table: 'Port_Binding', where: [] })]);
    await cloud.repair();
    t.same(hostsOf((await probe.lists())['main/ext-flat']).sort(), ['compute1', 'compute2', 'compute3']);
    t.notMatch((await cloud.audit()).warnings.join('\n'), /^main: /m);
  });
});

await t.test('2024.1', async (t) => {
  const cloud = await startOlderCloud(t, '2024.1-full');
  await onEveryRelease(t, cloud);
  t.match(
    (await cloud.audit()).warnings.join('\n'),
    /^on-geneve: its gateway is unhosted: .* tunnelled network$/m,
  );
});

await t.test('2025.1', async (t) => {
  const cloud = await startOlderCloud(t, '2025.1-full');
  const { nb, probe, recorded } = cloud;
  await onEveryRelease(t, cloud);

  await t.test(
    'names are restored, and a group that this release would fight over becomes a list',
    async (t) => {
      const [member] = await nb.rows('Gateway_Chassis');
      await nb.update('Gateway_Chassis', member?._uuid ?? '', { name: 'wrong' });
      const router = await probe.router('no-snat');
      const id = String(router.name).slice('neutron-'.length);
      const uuid = await nb.insert('HA_Chassis_Group', {
        name: router.name,
        external_ids: wire.map({ 'neutron:router_id': id }),
      });
      await probe.setMembers('no-snat', { gateway3: 9, gateway2: 4 });
      const port = (await nb.rows('Logical_Router_Port')).find(
        (row) => router.ports.includes(row._uuid) && row.gateway_chassis.length > 0,
      );
      await nb.update('Logical_Router_Port', port?._uuid ?? '', { ha_chassis_group: wire.uuid(uuid) });
      await cloud.repair();
      const lists = { ...recorded.lists, 'no-snat/ext-vlan': 'gateway3=9 gateway2=4' };
      t.same(await cloud.placement(), { ...recorded, lists }, 'with the members that OVN acted on');
      await cloud.reset();
    },
  );

  await t.test("the standbys that Neutron gives a network's group stay, in its order", async (t) => {
    for (const host of ['near', 'also-near'])
      await probe.addChassis(host, { physnets: ['physnet2', 'physnet3'] });
    await probe.setMembers('provider-flat', { near: 32767, gateway5: 32766, 'also-near': 32765 });
    await cloud.reschedule();
    t.same((await probe.group('provider-flat')).hosts, ['near', 'gateway5', 'also-near']);
    await probe.removeChassis('near');
    await cloud.reschedule();
    t.same(
      (await probe.group('provider-flat')).hosts,
      ['also-near', 'gateway5'],
      'but the primary maps the physnet',
    );
    await cloud.reset();
  });

  await t.test('while most chassis are missing, lists keep them in front', async (t) => {
    await probe.removeChassis('gateway1', 'gateway2', 'gateway3', 'gateway6');
    await cloud.reschedule();
    t.same(primaries(await probe.lists()), primaries(recorded.lists));
    await probe.removeChassis();
    t.same((await cloud.audit()).changes, [], 'and nothing is touched while SB has none');
  });
});

await t.test('2026.1', async (t) => {
  const cloud = await startOlderCloud(t, '2026.1-full');
  const { probe, recorded } = cloud;
  await onEveryRelease(t, cloud);
  t.match(
    (await cloud.audit()).warnings.join('\n'),
    /^project-vlan: no chassis serves its external ports: /m,
  );

  await t.test("a network's group changes members only while it lacks its router's id", async (t) => {
    await probe.setList('main', { gateway4: 5, gateway1: 4, gateway5: 3, gateway2: 2, gateway3: 1 });
    await cloud.reschedule(1);
    const first = await probe.group('front');
    t.same([first.hosts, first.priorities], [['gateway5'], [3]], 'those without a zone, as Neutron would');
    t.equal(first.ids['neutron:router_id'], undefined);
    await cloud.reschedule(1);
    t.same(await probe.group('front'), { ...first, ids: recorded.groups.front?.ids });
  });
});
