import {
  fixture,
  GatewayProbe,
  Sandbox,
  startCloud,
  waitFor,
  wire,
  type SeenGroup,
} from '@ovnkeeper/testbed';
import { GroupKeeper } from '@ovnkeeper/neutron';
import t, { type Test } from 'tap';
import { groupController } from '../../src/roles/events/gateways/groups.js';
import { startManager } from '../support/manager.js';

const cloud = await startCloud(Sandbox.for(t), 'full');
const probe = new GatewayProbe(cloud);
const recorded = await probe.groups();
const isRouter = ({ ids }: SeenGroup) => !ids['neutron:network_id'];
const primaries = (groups: Record<string, SeenGroup>) =>
  Object.fromEntries(
    Object.entries(groups).flatMap(([name, group]) => (isRouter(group) ? [[name, group.hosts[0]]] : [])),
  );

async function start(t: Test, prepare?: () => Promise<unknown>, dryRun = false) {
  await Promise.all([cloud.resetNorthbound(), cloud.sb.replace({ file: fixture('clouds/full/sb.db.gz') })]);
  await prepare?.();
  const running = await startManager(Sandbox.for(t), cloud, [groupController()], { dryRun });
  // Upstream's network groups always give the first pass something to do.
  await waitFor('the first pass', () =>
    running.logs.some(({ message }) => message.includes('HA chassis group')),
  );
  await running.idle();
  return running;
}

await t.test(
  "on upstream's own cloud: no primary moves, and each network's order becomes its router's",
  async (t) => {
    const { logs } = await start(t);
    const groups = await probe.groups();
    t.same(primaries(groups), primaries(recorded));
    for (const name of ['main', 'admin-down', 'no-snat', 'vlan-to-vlan', 'on-geneve', 'isolated'])
      t.same(groups[name], recorded[name], name);
    for (const [network, router] of Object.entries({
      front: 'main',
      'project-vlan': 'main',
      'no-dhcp': 'no-snat',
      'beta-vlan': 'vlan-to-vlan',
    })) {
      t.same(
        [groups[network]?.hosts, groups[network]?.priorities],
        [groups[router]?.hosts, groups[router]?.priorities],
        network,
      );
      t.equal(groups[network]?.ids['neutron:router_id'], groups[router]?.ids['neutron:router_id']);
    }
    t.same(
      groups.multihomed?.hosts.toSorted(),
      ['gateway1', 'gateway2', 'gateway3', 'gateway6'],
      'members reach both physnets',
    );
    t.same(
      logs.filter(({ level }) => level === 'warn' || level === 'error'),
      [],
    );
  },
);

await t.test('a lost chassis leaves every group, and its first standbys take over', async (t) => {
  const { idle } = await start(t);
  const before = await probe.groups();
  await probe.removeChassis('gateway3');
  await idle();
  const groups = await probe.groups();
  for (const [name, { hosts }] of Object.entries(before)) {
    t.notOk(groups[name]?.hosts.includes('gateway3'), name);
    t.equal(
      groups[name]?.hosts[0],
      hosts.find((host) => host !== 'gateway3'),
    );
  }
  t.same(groups.main?.priorities, [5, 4, 3, 2, 1], 'it is refilled');
  t.same(groups.front?.hosts, groups.main?.hosts);
  t.has(groups.isolated, { hosts: ['gateway2'], priorities: [32767] });
  t.same(groups.main?.ports, before.main?.ports);
});

await t.test(
  'an unhosted gateway is placed when a candidate appears, which joins no group that it does not fit',
  async (t) => {
    const { idle } = await start(t);
    const before = await probe.groups();
    t.notOk(before.unhosted);
    const [segment] = await cloud.sql.query<{ physical_network: string }>(
      "SELECT physical_network FROM networksegments JOIN networks ON networks.id = network_id WHERE networks.name = 'ext-unreachable'",
    );
    const physnets = [segment?.physical_network ?? ''];
    await probe.addChassis('plain', { options: '', physnets });
    await probe.addChassis('edge', { options: 'enable-chassis-as-gw,availability-zones=az9', physnets });
    await idle();
    const { unhosted, ...others } = await probe.groups();
    t.has(unhosted, { hosts: ['edge'], priorities: [1], ports: { length: 1 } });
    t.same(others, before);
  },
);

await t.test('a chassis that changes zone leaves the groups that are bound to its old one', async (t) => {
  const { idle, metric } = await start(t);
  const changes = metric('ovnkeeper_gateway_group_changes_total');
  await cloud.sb.setKey(
    'Chassis',
    (await probe.chassis('gateway1'))._uuid,
    'other_config',
    'iface-types',
    'geneve',
  );
  await idle();
  t.equal(metric('ovnkeeper_gateway_group_changes_total'), changes, 'other updates change nothing');
  await probe.changeChassis('gateway1', {
    options: 'enable-chassis-as-gw,availability-zones=az2',
    physnets: ['physnet1', 'physnet2'],
  });
  await idle();
  const groups = await probe.groups();
  t.same(groups['vlan-to-vlan']?.hosts, ['gateway2', 'gateway6']);
  t.same(groups['no-snat']?.hosts, ['gateway3', 'gateway2', 'gateway1']);
  t.equal(groups.main?.hosts[0], 'gateway1');
});

await t.test(
  'only a router without a group on its port is pinned, and the pin follows its group',
  async (t) => {
    const { idle } = await start(t);
    await cloud.nb.setKey(
      'Logical_Router',
      (await probe.router('main'))._uuid,
      'options',
      'chassis',
      'stray',
    );
    await probe.addChassis('gateway7');
    await idle();
    t.has(await probe.group('on-geneve'), {
      hosts: ['gateway5', 'gateway7'],
      priorities: [32767, 32766],
      ports: { length: 0 },
    });
    await probe.removeChassis('gateway5');
    await idle();
    t.equal(await probe.pin('on-geneve'), 'gateway7');
    t.equal(await probe.pin('main'), undefined);
  },
);

await t.test('inherited groups break nothing and move no valid primary', async (t) => {
  let foreign = '';
  await start(t, async () => {
    await probe.setMembers('main', {
      gateway6: 900,
      gateway3: 70,
      gateway4: 3,
      gateway1: 2,
      gateway2: 1,
      gateway5: 0,
    });
    await probe.setMembers('admin-down', { 'long gone': 9, gateway4: 5, compute1: 4, '': 3 });
    await probe.setMembers('no-snat', { gateway3: 20_000, gateway2: 0 });
    foreign = await cloud.nb.insert('HA_Chassis_Group', { name: 'made by hand' });
    await probe.setMembers('made by hand', { gateway6: 7, elsewhere: 6 });
    const [port] = await cloud.nb.rows('Logical_Router_Port', { name: recorded['vlan-to-vlan']?.ports[0] });
    await cloud.nb.update('Logical_Router_Port', port?._uuid ?? '', { ha_chassis_group: wire.uuid(foreign) });
  });
  const groups = await probe.groups();
  t.has(groups.main, {
    hosts: ['gateway6', 'gateway3', 'gateway4', 'gateway1', 'gateway2'],
    priorities: [5, 4, 3, 2, 1],
  });
  t.equal(groups.main?.hosts.length, 5);
  t.equal(groups['admin-down']?.hosts[0], 'gateway4');
  t.match(groups['admin-down']?.hosts.join(), /^(gateway\d,?){5}$/);
  t.same(groups['no-snat']?.priorities, [20_000, 0]);
  t.has(groups['made by hand'], {
    uuid: foreign,
    hosts: ['gateway6', 'elsewhere'],
    ports: recorded['vlan-to-vlan']?.ports,
  });
});

await t.test(
  "an operator's changes stay until the chassis change, and the networks follow them",
  async (t) => {
    const { idle } = await start(t);
    await probe.setMembers('main', { gateway4: 9, gateway1: 5 });
    await idle();
    t.same((await probe.group('back')).hosts, ['gateway4', 'gateway1']);

    const [row] = await cloud.nb.rows('HA_Chassis_Group', { _uuid: wire.uuid(recorded.main?.uuid ?? '') });
    const members = await cloud.nb.rows('HA_Chassis', { priority: 5 });
    await cloud.nb.update(
      'HA_Chassis',
      members.find(({ _uuid }) => row?.ha_chassis.includes(_uuid))?._uuid ?? '',
      { priority: 10 },
    );
    await idle();
    t.same(
      (await probe.group('project-vlan')).hosts,
      ['gateway1', 'gateway4'],
      'also when only a priority changes',
    );

    await probe.addChassis('gateway7');
    await idle();
    t.has(await probe.group('main'), { hosts: { 0: 'gateway1', 1: 'gateway4', length: 5 } });
  },
);

await t.test('lists stay lists, and follow a lost chassis and a damaged row', async (t) => {
  const { idle, logs } = await start(t, async () => {
    await probe.makeLegacy('no-snat', { gateway3: 40, gateway2: 7 });
    await probe.makeLegacy('multihomed', { gateway3: 4, gateway6: 3, gateway1: 2, gateway2: 1 });
  });
  t.equal((await probe.lists())['no-snat/ext-vlan'], 'gateway3=40 gateway2=7');
  await probe.removeChassis('gateway3');
  await idle();
  const lists = await probe.lists();
  t.match(lists, { 'multihomed/ext-flat': /^gateway6=5 /, 'multihomed/ext-vlan': /^gateway6=3 / });
  t.has(
    logs.findLast(({ fields }) => fields.resource === 'no-snat'),
    {
      message: "changed a gateway's list of chassis",
      fields: { from: 'gateway3=40 gateway2=7', to: 'gateway2=1', movesPrimary: true },
    },
  );

  for (const { _uuid } of await cloud.nb.rows('Gateway_Chassis'))
    await cloud.nb.update('Gateway_Chassis', _uuid, { name: _uuid });
  await idle();
  t.same(
    (await cloud.nb.rows('Gateway_Chassis')).filter(({ name }) => !name.startsWith('lrp-')),
    [],
  );
  t.same([await probe.lists(), (await probe.groups())['no-snat']], [lists, undefined]);
});

await t.test("a router's group that has lost its id gets it back", async (t) => {
  const uuid = recorded['on-geneve']?.uuid ?? '';
  const damage = () =>
    cloud.nb.setKey('HA_Chassis_Group', uuid, 'external_ids', 'neutron:router_id', undefined);
  const { idle } = await start(t, damage);
  t.same(await probe.group('on-geneve'), recorded['on-geneve'], 'at the start');
  await damage();
  await idle();
  t.same(await probe.group('on-geneve'), recorded['on-geneve']);
});

await t.test(
  "an external port gets a group of its own from dedicated hosts, without its machine's host",
  async (t) => {
    const [name = ''] = recorded['provider-flat']?.ports ?? [];
    await cloud.sql.query("UPDATE ml2_port_bindings SET host = 'dhcp2' WHERE port_id = ?", [name]);
    const { idle } = await start(t);
    for (const host of ['dhcp1', 'dhcp2', 'dhcp3'])
      await probe.addChassis(host, { options: 'enable-chassis-as-extport-host' });
    await idle();
    const groups = await probe.groups();
    const own = groups[`neutron-extport-${name}`];
    t.same(
      [own?.hosts.toSorted(), own?.priorities, own?.ports],
      [['dhcp1', 'dhcp3'], [32767, 32766], [name]],
    );
    t.same(own?.ids, recorded['provider-flat']?.ids);
    t.same(
      groups['project-vlan']?.ports,
      recorded['project-vlan']?.ports,
      'ports behind a router stay with its gateway',
    );
  },
);

await t.test("an interface keeps its network's group, which follows the router's pin", async (t) => {
  const id = 'abf2a9da-f13b-48ae-b275-ae1927ccffc5';
  const { idle } = await start(t, async () => {
    const external_ids = wire.map({ 'neutron:network_id': id });
    const group = await cloud.nb.insert('HA_Chassis_Group', { name: `neutron-${id}`, external_ids });
    const where = [['external_ids', 'includes', wire.map({ 'neutron:network_name': `neutron-${id}` })]];
    const row = { ha_chassis_group: wire.uuid(group) };
    await cloud.nb.transact({ op: 'update', table: 'Logical_Router_Port', where, row });
    await probe.addChassis('gw-1');
  });
  t.has(await probe.group('beta-tunnelled'), { hosts: ['gateway5', 'gw-1'], ports: { length: 1 } });
  await probe.removeChassis('gateway5');
  await idle();
  t.same([(await probe.group('beta-tunnelled')).hosts, await probe.pin('on-geneve')], [['gw-1'], 'gw-1']);
});

await t.test('a network whose router port has gone is unlinked', async (t) => {
  const { idle } = await start(t);
  const router = await probe.router('no-snat');
  const [port] = (await cloud.nb.rows('Logical_Router_Port')).filter(
    (row) => router.ports.includes(row._uuid) && !row.ha_chassis_group,
  );
  await cloud.nb.mutate('Logical_Router', router._uuid, ['ports', 'delete', wire.uuid(port?._uuid ?? '')]);
  await idle();
  t.same(Object.keys((await probe.group('no-dhcp')).ids).sort(), [
    'neutron:availability_zone_hints',
    'neutron:network_id',
  ]);
});

const marks = async () =>
  Object.keys((await cloud.nb.rows('NB_Global'))[0]?.external_ids).filter((key) =>
    key.startsWith('ovnkeeper:'),
  );

/** Makes SB anew in one stroke, with only these hosts. Returns a function that registers others as they were. */
async function rebuildSouthbound(...hosts: string[]) {
  const rows = await cloud.sb.rows('Chassis');
  await probe.groups();
  const inserts = (some: string[]) =>
    rows.flatMap(({ name, hostname, other_config }, index) => {
      if (!some.includes(hostname)) return [];
      const encap = { type: 'geneve', ip: `198.51.100.${index + 1}`, chassis_name: name };
      const row = {
        name,
        hostname,
        other_config: wire.map(other_config),
        encaps: ['named-uuid', `e${index}`],
      };
      return [
        { op: 'insert', table: 'Encap', row: encap, 'uuid-name': `e${index}` },
        { op: 'insert', table: 'Chassis', row },
      ];
    });
  await cloud.sb.transact({ op: 'delete', table: 'Chassis', where: [] }, ...inserts(hosts));
  return (...others: string[]) => cloud.sb.transact(...inserts(others));
}

await t.test('nothing is done while SB has no chassis, nor while they register again', async (t) => {
  const { idle, metric } = await start(t);
  const before = await probe.groups();
  const register = await rebuildSouthbound();
  await idle();
  await register('gateway5');
  await waitFor(
    'the work to be put off',
    async () => (await marks()).length > 0 && metric('ovnkeeper_queue_delayed') > 0,
  );
  t.same(await probe.groups(), before);
  await register('gateway1', 'gateway2', 'gateway3', 'gateway4', 'gateway6');
  await waitFor('the wait to end', async () => (await marks()).length === 0);
  t.same(await probe.groups(), before);
});

await t.test('chassis that trickle into a rebuilt SB get their routers back, across a restart', async (t) => {
  const first = await start(t, () => probe.addChassis('gateway7'));
  const before = await probe.groups();
  const register = await rebuildSouthbound('gateway1', 'gateway4', 'gateway6', 'gateway7');
  await waitFor('the marks', async () => (await marks()).length === 3);
  await first.stop();

  const { idle } = await startManager(Sandbox.for(t), cloud, [groupController()]);
  await waitFor('a stand-in', async () => (await probe.pin('on-geneve')) === 'gateway7');
  for (const host of ['gateway2', 'gateway5', 'gateway3']) {
    await idle();
    t.same(primaries(await probe.groups()), primaries(before), `before ${host} is back`);
    await register(host);
  }
  await idle();
  t.same([await probe.groups(), await probe.pin('on-geneve'), await marks()], [before, 'gateway5', []]);
});

await t.test("the server's rebuild of NB moves no router's primary", async (t) => {
  const { context, idle } = await start(t);
  await cloud.nb.wipe();
  await idle();
  await waitFor('the rebuild', async () => (await context.sync.reconcile('all')).units.length === 0);
  await idle();
  const groups = await probe.groups();
  for (const [name, host] of Object.entries(primaries(recorded)))
    if (recorded[name]?.ports.length && name !== 'admin-down') t.equal(groups[name]?.hosts[0], host, name);
});

await t.test('a dry run writes nothing, and says what each group would go from and to', async (t) => {
  const { logs, metric } = await start(t, undefined, true);
  t.has(
    logs.find(({ fields }) => fields.resource === 'project-vlan'),
    {
      message: 'would change an HA chassis group',
      fields: {
        from: 'gateway5=1',
        to: 'gateway1=5 gateway3=4 gateway4=3 gateway6=2 gateway5=1',
        movesPrimary: true,
      },
    },
  );
  t.notOk(logs.some(({ message }) => /^changed|write to OVN/i.test(message)));
  t.equal(metric('ovnkeeper_gateway_group_changes_total'), 0);
  t.same(await probe.groups(), recorded);
});

await t.test('of two calls that overlap, each keeps its own policy', async (t) => {
  const { context, stop } = await start(t, undefined, true);
  await probe.setMembers('main', { gateway1: 1 });
  const updated: string[] = [];
  const keeper = new GroupKeeper({ ...context, onUpdate: ({ unit }) => updated.push(unit) });
  const unit = `router:${recorded.main?.ids['neutron:router_id']}` as const;
  await Promise.all([keeper.reschedule(), keeper.mend([unit])]);
  t.equal(updated.filter((each) => each === unit).length, 1, 'only a rescheduling refills');
  await stop();
});

await t.test("while the server's brake holds, only groups that do not work at all change", async (t) => {
  const { idle, context } = await start(t);
  Object.defineProperty(context.sync, 'brake', { value: { holding: 'an old copy' } });
  await probe.setMembers('no-snat', { lost: 1 });
  await probe.setMembers('main', { lost: 2, gateway1: 1 });
  await idle();
  const groups = await probe.groups();
  t.same(groups['no-snat']?.hosts.toSorted(), ['gateway2', 'gateway3']);
  t.same(groups.main?.hosts, ['lost', 'gateway1']);
});

// Last, since it changes SQL for good.
await t.test("on an old copy of SQL, newer routers' and networks' placement stays", async (t) => {
  const { idle } = await start(t);
  const before = await probe.groups();
  const ports = [...(before.main?.ports ?? []), ...(before['no-snat']?.ports ?? [])];
  await cloud.sql.query('DELETE FROM routerports WHERE port_id IN (?)', [ports.map((name) => name.slice(4))]);
  await probe.makeLegacy('no-snat', { gateway3: 2, gateway2: 1 });
  await probe.addChassis('gateway7', { physnets: ['physnet1', 'physnet2'] });
  await idle();
  const groups = await probe.groups();
  for (const name of ['main', 'project-vlan', 'no-dhcp']) t.same(groups[name], before[name], name);
  t.equal((await cloud.nb.rows('Gateway_Chassis')).length, 2);
});
