import { Sandbox, waitFor, wire } from '@ovnkeeper/testbed';
import t from 'tap';
import { routerPorts } from '../../src/roles/events/router-ports.js';
import { settle, startEventRig } from '../support/event-rig.js';
import { startManager } from '../support/manager.js';

const rig = await startEventRig(t, 'full-distributed');
const { cloud, ports } = rig;
const generation = async () => (await cloud.nb.rows('NB_Global'))[0]?.nb_cfg as number;
const natOf = async (port: string) =>
  (await cloud.nb.rows('NAT', { logical_port: (await ports.get(port)).id }))[0]!;
const learned = async () => (await cloud.sb.rows('MAC_Binding')).map((row) => row.ip as string).sort();

async function learn(ip: string, mac = '02:00:00:00:00:99') {
  const [datapath] = await cloud.sb.rows('Datapath_Binding');
  await cloud.sb.insert('MAC_Binding', {
    logical_port: 'lrp-x',
    ip,
    mac,
    datapath: wire.uuid(datapath!._uuid),
  });
}

async function echo(hostname: string, nb_cfg: number) {
  const where = [['chassis', '==', await ports.chassis(hostname)]];
  await cloud.sb.transact({ op: 'update', table: 'Chassis_Private', where, row: { nb_cfg } });
}

async function claimForMigration(port: string, hostname: string) {
  await ports.updateBinding(port, { additional_chassis: await ports.chassis(hostname) });
}

await t.test('live migration', async (t) => {
  const server = await rig.start(t);
  await settle(server);

  await t.test('Nova hears "plugged" only when the target has its flows', async (t) => {
    const before = await generation();
    await claimForMigration('migrating', 'compute2');
    await waitFor('a new generation', async () => (await generation()) === before + 1);
    await echo('compute1', before + 1);
    const looks = () => server.metric('ovnkeeper_reconciled_keys_total', { controller: 'live-migration' });
    const soFar = looks();
    await waitFor('more looks', () => looks() > soFar + 3);
    t.same(await rig.told('migrating'), [], "the source's answer is not enough");

    await echo('compute2', before + 1);
    await settle(server);
    t.same(await rig.told('migrating'), ['plugged']);
    t.match(
      (await cloud.nb.rows('NB_Global'))[0]?.external_ids['neutron:nb_cfg_bump_at'],
      /^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d\.\d{6}\+00:00$/,
    );

    await ports.updateBinding('migrating', {
      chassis: await ports.chassis('compute2'),
      additional_chassis: wire.set(),
    });
    await settle(server);
    t.same(await rig.told('migrating'), [], 'its end is no event');
  });

  await t.test(
    'a port that was bound to the target first turns ACTIVE when the migration ends',
    async (t) => {
      await claimForMigration('red1', 'compute3');
      await settle(server);
      await cloud.sql.query(`UPDATE ports p JOIN ml2_port_bindings b ON b.port_id = p.id
      SET p.status = 'DOWN', b.host = 'compute3' WHERE p.name = 'red1'`);
      await ports.updateBinding('red1', {
        chassis: await ports.chassis('compute3'),
        additional_chassis: wire.set(),
      });
      await settle(server);
      t.has(await ports.get('red1'), { status: 'ACTIVE' });
    },
  );

  await t.test('a second migration gets a generation of its own, once all have answered', async (t) => {
    const before = await generation();
    await cloud.sb.transact({ op: 'update', table: 'Chassis_Private', where: [], row: { nb_cfg: before } });
    await claimForMigration('beta1', 'compute2');
    await waitFor('a new generation', async () => (await generation()) === before + 1);
    const raisedAt = Date.parse(
      (await cloud.nb.rows('NB_Global'))[0]?.external_ids['neutron:nb_cfg_bump_at'],
    );
    await claimForMigration('beta3', 'compute2');
    await echo('compute2', before + 1);
    await waitFor('another generation', async () => (await generation()) === before + 2);
    t.ok(Date.now() - raisedAt >= 3000, 'or have had their time');
    t.same(await rig.told('beta3'), []);
    await echo('compute2', before + 2);
    await settle(server);
    t.same([await rig.told('beta1'), await rig.told('beta3')], [['plugged'], ['plugged']]);
  });

  await t.test('a generation that another server raised first proves nothing of this claim', async (t) => {
    const before = await generation();
    await cloud.sb.transact({ op: 'update', table: 'Chassis_Private', where: [], row: { nb_cfg: before } });
    const { client } = server.context.nb;
    const begin = client.transaction.bind(client);
    t.teardown(() => Reflect.deleteProperty(client, 'transaction'));
    let rival: Promise<unknown> | undefined;
    client.transaction = () => {
      const transaction = begin();
      const [increment, commit] = [
        transaction.increment.bind(transaction),
        transaction.commit.bind(transaction),
      ];
      transaction.increment = (...args) => {
        rival ??= cloud.nb
          .transact({ op: 'update', table: 'NB_Global', where: [], row: { nb_cfg: before + 1 } })
          .then(() =>
            cloud.sb.transact({
              op: 'update',
              table: 'Chassis_Private',
              where: [],
              row: { nb_cfg: before + 1 },
            }),
          );
        return increment(...args);
      };
      transaction.commit = async (options) => (await rival, commit(options));
      return transaction;
    };
    await claimForMigration('blue2', 'compute2');
    await waitFor('a generation of its own', async () => (await generation()) === before + 2);
    t.same(await rig.told('blue2'), []);
    await echo('compute2', before + 2);
    await settle(server);
    t.same([await rig.told('blue2'), await generation()], [['plugged'], before + 2]);
  });

  await t.test('a DPDK target is not waited for', async (t) => {
    const before = await generation();
    await claimForMigration('web2', 'compute3');
    await settle(server);
    t.same(await rig.told('web2'), ['plugged']);
    t.equal(await generation(), before);
  });
});

await t.test("the wait for a migration's target is bounded, and Nova is not misled", async (t) => {
  const server = await rig.start(t, { 'ovnkeeper.migration_timeout': 1 });
  await claimForMigration('db1', 'compute2');
  await settle(server);
  t.ok(server.logs.some(({ message }) => message.includes('did not install its flows')));
  t.same(await rig.told('db1'), []);
});

await t.test('a young migration whose claim no server saw is taken up at start', async (t) => {
  await claimForMigration('migrating', 'compute3');
  const first = await rig.start(t);
  await settle(first);
  await first.stop();
  t.same(await rig.told('migrating'), [], 'not an old one');

  await cloud.sql.query(
    "UPDATE standardattributes s JOIN ports p ON p.standard_attr_id = s.id SET updated_at = NOW() WHERE name = 'migrating'",
  );
  await settle(await rig.start(t));
  t.same(await rig.told('migrating'), ['plugged']);
});

await t.test('a virtual port records the host that answers for it', async (t) => {
  const server = await rig.start(t);
  for (const host of ['compute2', '']) {
    const { revision } = await ports.get('vip');
    await ports.updateBinding('vip', { chassis: host ? await ports.chassis(host) : wire.set() });
    await settle(server);
    const vif_details = `{"parent_hostname": "${host}"}`;
    t.has(await ports.get('vip'), {
      host: '',
      vif_type: 'unbound',
      vif_details,
      revision: revision + 1,
      carried: revision + 1,
    });
    t.has((await ports.switchPort('vip')).external_ids, { 'neutron:parent_hostname': host });
  }
  await server.stop();
  await ports.updateBinding('vip', { chassis: await ports.chassis('compute1') });
  await settle(await rig.start(t));
  t.has(
    await ports.get('vip'),
    { vif_details: '{"parent_hostname": "compute1"}' },
    'also after a missed event',
  );
});

await t.test('distributed floating IPs', async (t) => {
  const server = await rig.start(t);
  const { _uuid, external_mac } = await natOf('web1');
  t.ok(external_mac);

  await ports.updateSwitchPort('web1', { up: false });
  await settle(server);
  t.has(await natOf('web1'), { external_mac }, 'external_mac is kept while the port is down');

  await cloud.nb.update('NAT', _uuid, { external_mac: wire.set() });
  await settle(server);
  t.equal((await natOf('web1')).external_mac, undefined, 'and left unset for a port that is not up');

  await ports.updateSwitchPort('web1', { up: true });
  await settle(server);
  t.has(await natOf('web1'), { external_mac }, 'and set when it comes up');
});

await t.test('a floating IP that is added, moved or removed is forgotten by routers', async (t) => {
  const server = await rig.start(t);
  await settle(server);
  const [router] = await cloud.nb.rows('Logical_Router');
  const parent = { table: 'Logical_Router', uuid: router!._uuid, column: 'nat' };
  const { id, mac_address } = await ports.get('beta1');
  const nat = { type: 'dnat_and_snat', logical_ip: '192.0.2.9', logical_port: id };
  const external_ids = wire.map({ 'neutron:fip_id': 'f', 'neutron:fip_external_mac': mac_address });
  await learn('203.0.113.201');
  await cloud.nb.insert('NAT', { ...nat, external_ip: '203.0.113.201' }, parent);

  await learn('203.0.113.200');
  const uuid = await cloud.nb.insert('NAT', { ...nat, external_ip: '203.0.113.200', external_ids }, parent);
  await settle(server);
  t.same(await learned(), ['203.0.113.201'], "added; another owner's NAT is ignored");
  t.has(
    await cloud.nb.rows('NAT', { external_ip: '203.0.113.200' }),
    [{ external_mac: mac_address }],
    'its port was up already',
  );

  await learn('203.0.113.200');
  await cloud.nb.update('NAT', uuid, { logical_port: (await ports.get('beta2')).id });
  await settle(server);
  t.same(await learned(), ['203.0.113.201'], 'moved');

  await learn('203.0.113.200');
  await cloud.nb.mutate('Logical_Router', router!._uuid, ['nat', 'delete', wire.uuid(uuid)]);
  await settle(server);
  t.same(await learned(), ['203.0.113.201'], 'removed');
  t.notOk(server.context.sb.has('MAC_Binding'), 'without monitoring the table');
});

await t.test('at start, only wrongly learned addresses are flushed', async (t) => {
  const [right, wrong] = (await cloud.nb.rows('NAT', { type: 'dnat_and_snat' })).filter(
    (row) => row.external_mac,
  );
  await cloud.sb.transact({ op: 'delete', table: 'MAC_Binding', where: [] });
  await learn(right!.external_ip, right!.external_mac);
  const routerPort = (await cloud.nb.rows('Logical_Router_Port')).find(
    (row) => row.external_ids['neutron:router_name'] === right!.external_ids['neutron:router_name'],
  );
  await cloud.sb.insert('MAC_Binding', {
    logical_port: 'lrp-y',
    ip: right!.external_ip,
    mac: routerPort!.mac,
    datapath: wire.uuid((await cloud.sb.rows('Datapath_Binding'))[0]!._uuid),
  });
  await learn(wrong!.external_ip);
  await settle(await rig.start(t));
  t.same(await learned(), [right!.external_ip, right!.external_ip], "its own MAC and its router's stay");
});

await t.test("a router's port is rewritten when the API has updated only its twin", async (t) => {
  const server = await startManager(Sandbox.for(t), cloud, [routerPorts()]);
  const { id, revision } = await ports.get('second-router');
  const routerPort = async () => (await cloud.nb.rows('Logical_Router_Port', { name: `lrp-${id}` }))[0]!;
  const { _uuid, networks } = await routerPort();
  await cloud.nb.update('Logical_Router_Port', _uuid, { networks: '203.0.113.1/24' });
  await cloud.sql.query(
    `UPDATE standardattributes SET revision_number = revision_number + 1
     WHERE id = (SELECT standard_attr_id FROM ports WHERE id = ?)`,
    [id],
  );
  const [key, stamp] = ['neutron:revision_number', String(revision + 1)];
  const twin = await ports.switchPort('second-router');
  await cloud.nb.setKey('Logical_Switch_Port', twin._uuid, 'external_ids', key, stamp);
  await settle(server);
  t.has(await routerPort(), { networks, external_ids: { [key]: stamp } });
});

await t.test('external_mac is cleared when distribution is off', async (t) => {
  await settle(await rig.start(t, { 'ovn.enable_distributed_floating_ip': false }));
  t.same(
    (await cloud.nb.rows('NAT')).filter((row) => row.external_mac),
    [],
  );
});
