import { HashRing } from '@ovnkeeper/hashring';
import { setUp, waitFor } from '@ovnkeeper/testbed';
import t from 'tap';
import { settle, startEventRig } from '../support/event-rig.js';

const rig = await startEventRig(t, 'basic');
const { cloud, nova, ports } = rig;
const [original] = await ports.where("p.device_owner = 'compute:nova'");
const copies = await ports.copy(original!.id, 60);
const HOUR = { 'ovnkeeper.python_head_start': 3600 };

const activeIds = async () =>
  (await ports.where("p.name LIKE 'copy%' AND p.status = 'ACTIVE'")).map(({ id }) => id);
const setAll = (up: boolean) => cloud.nb.transact(...setUp(copies.values(), up));
const nodes = async (condition: string) =>
  (
    await cloud.sql.query<{ node_uuid: string }>(
      `SELECT node_uuid FROM ovn_hash_ring WHERE ${condition} ORDER BY 1`,
    )
  ).map((row) => row.node_uuid);
const addNode = (id: string, group: string) =>
  cloud.sql.query("INSERT INTO ovn_hash_ring VALUES (?, ?, 'controller', NOW(), NOW() + INTERVAL 1 HOUR)", [
    id,
    group,
  ]);
const expire = (id: string) =>
  cloud.sql.query('UPDATE ovn_hash_ring SET updated_at = NOW() - INTERVAL 1 HOUR WHERE node_uuid = ?', [id]);

t.beforeEach(async () => {
  await setAll(false);
  await cloud.sql.query(
    "DELETE FROM ovn_hash_ring; UPDATE ports SET status = 'DOWN' WHERE name LIKE 'copy%'",
  );
  nova.events.length = 0;
});

await t.test('servers share the ports, and take over from one that stops', async (t) => {
  const servers = [await rig.start(t), await rig.start(t)] as const;
  await waitFor('them to see each other', () =>
    servers.every((each) => each.metric('ovnkeeper_ring_nodes') === 2),
  );
  await setAll(true);
  await settle(...servers);
  const shares = servers.map((each) => each.metric('ovnkeeper_port_status_changes_total'));
  t.ok(shares.every((share) => share > 0));
  t.same([shares[0]! + shares[1]!, nova.events.length], [60, 60], 'each port is handled once');

  await servers[0].stop();
  t.equal((await nodes('true')).length, 1, 'a server removes its own row, and no other');
  await setAll(false);
  t.ok(await waitFor('all to be DOWN', async () => (await activeIds()).length === 0));
});

await t.test("events that went to a dead server's row are handled by its heir, flaps too", async (t) => {
  const server = await rig.start(t);
  await setAll(true);
  await settle(server);
  await addNode(
    'dead',
    (await cloud.sql.query<{ group_name: string }>('SELECT group_name FROM ovn_hash_ring'))[0]!.group_name,
  );
  await waitFor('the ring to change', () => server.metric('ovnkeeper_ring_nodes') === 2);
  const [flapped = '', lost = ''] = [...copies.keys()].filter((id) => !server.context.ring.owns(id));
  nova.events.length = 0;
  for (const [id, up] of [
    [flapped, false],
    [flapped, true],
    [lost, false],
  ] as const)
    await ports.updateSwitchPort(id, { up });
  await settle(server);
  t.same(nova.events, []);

  await expire('dead');
  await ports.untilStatus(lost, 'DOWN');
  await settle(server);
  t.same([await rig.told(flapped), await rig.told(lost), nova.events], [['plugged'], ['unplugged'], []]);
});

await t.test('a server puts its own row back, under a name that Python does not clean up', async (t) => {
  await rig.start(t);
  const own = await nodes("hostname = 'controller:ovnkeeper'");
  await cloud.sql.query('DELETE FROM ovn_hash_ring');
  t.same(await waitFor('the row', async () => (await nodes('true')).length > 0 && nodes('true')), own);
});

await t.test('backstop: live Python goes first, and when it has gone we act at once', async (t) => {
  await addNode('python', 'mechanism_driver');
  const server = await rig.start(t, HOUR);
  t.same(await nodes("group_name = 'mechanism_driver'"), ['python']);
  await setAll(true);
  await server.context.nb.client.barrier();
  t.ok(server.metric('ovnkeeper_queue_delayed', { controller: 'port-status' }) >= 60);
  t.equal(server.metric('ovnkeeper_reconciled_keys_total', { controller: 'port-status' }), 0);

  await expire('python');
  await settle(server);
  t.equal((await activeIds()).length, 60);
});

await t.test('backstop: what Python missed is done after its head start, and only that', async (t) => {
  await addNode('python', 'mechanism_driver');
  const [handled = '', missed = ''] = copies.keys();
  const server = await rig.start(t, { 'ovnkeeper.python_head_start': 1 });
  await settle(server);
  // This is how SQL looks once Python has recorded the flip.
  await cloud.sql.query(
    `UPDATE ports p JOIN standardattributes s ON s.id = p.standard_attr_id
    SET status = 'ACTIVE', revision_number = revision_number + 1 WHERE p.id = ?`,
    [handled],
  );

  const startedAt = performance.now();
  await cloud.nb.transact(...setUp([copies.get(handled)!, copies.get(missed)!], true));
  await ports.untilStatus(missed, 'ACTIVE');
  t.ok(performance.now() - startedAt >= 1000);
  await settle(server);
  t.same([await rig.told(handled), await rig.told(missed)], [[], ['plugged']]);
});

await t.test(
  'backstop: with repeat_plug_events, Nova also hears of a plug that Python recorded',
  async (t) => {
    await addNode('python', 'mechanism_driver');
    const [handled = ''] = copies.keys();
    const server = await rig.start(t, {
      'ovnkeeper.python_head_start': 1,
      'ovnkeeper.repeat_plug_events': true,
    });
    await settle(server);
    await cloud.sql.query(
      `UPDATE ports p JOIN standardattributes s ON s.id = p.standard_attr_id
    SET status = 'ACTIVE', revision_number = revision_number + 1 WHERE p.id = ?`,
      [handled],
    );
    await ports.updateSwitchPort(handled, { up: true });
    await settle(server);
    t.same([await rig.told(handled), nova.events], [['plugged'], []]);
  },
);

await t.test('shared: keys that still wait for Python at a stop are done first', async (t) => {
  await addNode('python', 'mechanism_driver');
  await setAll(true);
  const server = await rig.start(t, {
    ...HOUR,
    'ovnkeeper.ring_mode': 'shared',
    'ovnkeeper.ring_leave_delay': 0,
  });
  await waitFor(
    'the sweep',
    () => server.metric('ovnkeeper_queue_delayed', { controller: 'port-status' }) >= 60,
  );
  await server.stop();
  t.equal((await activeIds()).length, 60);
});

await t.test(
  "shared: our share of Python's ring is served at once, also for a while after we leave",
  async (t) => {
    await addNode('python', 'mechanism_driver');
    const server = await rig.start(t, {
      ...HOUR,
      'ovnkeeper.ring_mode': 'shared',
      'ovnkeeper.ring_leave_delay': 8,
    });
    const ring = await waitFor("us to join Python's ring", async () => {
      const members = await nodes("group_name = 'mechanism_driver'");
      return members.length === 2 && new HashRing(members);
    });
    const ours = [...copies]
      .filter(([, uuid]) => ring.nodeFor(uuid) !== 'python')
      .map(([id]) => id)
      .sort();
    await waitFor(
      'the server to see it',
      () => !server.context.ring.pythonGoesFirst({ _uuid: copies.get(ours[0]!)! }),
    );
    await setAll(true);
    await waitFor('our share', async () => (await activeIds()).length >= ours.length);
    t.same(await activeIds(), ours);

    const stopped = server.stop();
    await waitFor('us to leave', async () => (await nodes("group_name = 'mechanism_driver'")).length === 1);
    await setAll(false);
    await waitFor('our share', async () => (await activeIds()).length === 0);
    t.ok(server.metric('ovnkeeper_queue_delayed', { controller: 'port-status' }) > 0, 'before the stop');
    await stopped;
    t.same(await nodes('true'), ['python']);
  },
);
