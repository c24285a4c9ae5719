// Placement that an older release wrote, under the newest.
import { Journal } from '@ovnkeeper/revision-sync';
import { Sandbox } from '@ovnkeeper/testbed';
import t from 'tap';
import { hostsOf, primaries, startOlderCloud } from './older-cloud.js';

const convert = { convert: true };
const finished = { 'ovnkeeper.neutron_release': '2026.2' };

await t.test('just after the schema is upgraded, only lists are written', async (t) => {
  const cloud = await startOlderCloud(t, 'upgraded-raw');
  const { probe, recorded } = cloud;
  t.same((await cloud.audit()).changes, []);
  await cloud.reschedule();
  t.same(await cloud.placement(), recorded);

  await probe.addChassis('edge', { physnets: ['physnet9'] });
  await cloud.reschedule();
  t.same((await probe.lists())['unhosted/ext-unreachable'], 'edge=1');
  t.notOk((await probe.groups()).unhosted);
});

await t.test("where Neutron's own conversion is stuck", async (t) => {
  const cloud = await startOlderCloud(t, 'upgraded-stuck', finished);
  const { probe, recorded } = cloud;

  await t.test('lists and external ports stay, and lists are still rescheduled', async (t) => {
    t.same((await cloud.audit()).changes, []);
    await cloud.reschedule();
    t.same(await cloud.placement(), recorded);
    await probe.removeChassis('gateway3');
    await cloud.reschedule();
    const { lists, groups } = await cloud.placement();
    t.match(lists['main/ext-flat'], /^gateway6=5 (gateway[^3]=\d ?){4}$/);
    t.same([groups.main, groups['project-vlan']], [undefined, recorded.groups['project-vlan']]);
    await cloud.reset();
  });

  await t.test(
    'converting moves no primary, says that it moves external ports, and can be undone',
    async (t) => {
      const { warnings } = await cloud.audit(convert);
      t.match(warnings.filter((text) => text.includes('converting')).sort(), {
        length: 2,
        0: /^multihomed: converting gives its gateways one group, without the standbys \S+, \S+$/,
        1: /^project-vlan: converting moves its external ports from gateway5 to gateway3/,
      });
      const path = Sandbox.for(t).freshPath('journal');
      await using journal = await Journal.open(path);
      await cloud.repair(convert, journal);
      const { lists, groups } = await cloud.placement();
      t.same(lists, {});
      for (const [name, list] of Object.entries(recorded.lists)) {
        const [router = ''] = name.split('/');
        if (router !== 'multihomed') t.same(groups[router]?.hosts, hostsOf(list), name);
      }
      t.has(groups.multihomed, {
        hosts: ['gateway2', 'gateway3', 'gateway6', 'gateway1'],
        ports: { length: 2 },
      });
      t.same(groups['project-vlan']?.hosts, groups.main?.hosts);
      t.same([(await cloud.audit(convert)).changes, (await cloud.audit()).changes], [[], []]);

      await using opened = await cloud.open();
      await opened.sync.undo(await Journal.read(path));
      t.same(await cloud.placement(), recorded);
      await cloud.reset();
    },
  );

  await t.test('a router whose gateways have different primaries is left whole', async (t) => {
    const { name } = await probe.chassis('gateway4');
    const ports = await cloud.nb.rows('Logical_Router_Port');
    const router = await probe.router('multihomed');
    const members = ports
      .filter(({ _uuid }) => router.ports.includes(_uuid))
      .flatMap((port) => port.gateway_chassis);
    const standby = (await cloud.nb.rows('Gateway_Chassis', { chassis_name: name })).find(({ _uuid }) =>
      members.includes(_uuid),
    );
    await cloud.nb.update('Gateway_Chassis', standby?._uuid ?? '', { priority: 9 });
    t.match(
      (await cloud.audit(convert)).warnings.join('\n'),
      /^multihomed: its lists cannot become one group: .* different primaries/m,
    );
    await cloud.repair(convert);
    const { lists, groups } = await cloud.placement();
    t.same(primaries(lists), { 'multihomed/ext-flat': 'gateway4', 'multihomed/ext-vlan': 'gateway2' });
    t.same([groups.multihomed, groups.main?.hosts[0]], [undefined, 'gateway3']);
  });
});

await t.test("after Neutron's conversion, its mangled zone hints are mended and move nothing", async (t) => {
  const cloud = await startOlderCloud(t, 'upgraded');
  const hints = 'neutron:availability_zone_hints';
  const expected = structuredClone(cloud.recorded);
  for (const { ids } of Object.values(expected.groups)) ids[hints] = ids[hints]?.replace(/^a,z,/, 'az') ?? '';
  t.match((await cloud.audit()).changes, {
    length: 2,
    0: { field: `external_ids:${hints}` },
    1: { from: /^a,z,/ },
  });
  await cloud.reschedule();
  const { groups } = await cloud.placement();
  // Its second gateway is gone, so the group of this router may be planned again.
  t.equal(groups.multihomed?.hosts[0], expected.groups.multihomed?.hosts[0]);
  t.same({ ...groups, multihomed: 0 }, { ...expected.groups, multihomed: 0 });
});
