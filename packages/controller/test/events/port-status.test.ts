import { Sandbox, StubNova, waitFor, wire } from '@ovnkeeper/testbed';
import { sql } from 'kysely';
import { statSync } from 'node:fs';
import t from 'tap';
import { settle, startEventRig } from '../support/event-rig.js';

const rig = await startEventRig(t, 'full');
const { cloud, nova, ports } = rig;
const externalIds = async (port: string) => (await ports.switchPort(port)).external_ids;

await t.test('an idle cloud gets no write but the heartbeat, and Nova hears nothing', async (t) => {
  const state = async () => ({
    ...(await cloud.sql.checksums()),
    ovn_hash_ring: 0,
    files: [cloud.nb, cloud.sb].map(({ file }) => statSync(file).size),
  });
  const before = await state();
  const server = await rig.start(t, { 'ovnkeeper.sweep_interval': 1 });
  await waitFor(
    'two sweeps',
    () => server.metric('ovnkeeper_reconciled_keys_total', { controller: 'port-status' }) > 200,
  );
  await settle(server);
  t.same(await state(), before);
  t.same(nova.requests, []);
});

await t.test('events', async (t) => {
  const server = await rig.start(t);
  const change = async (port: string, columns: Record<string, unknown>) => {
    await ports.updateSwitchPort(port, columns);
    await settle(server);
  };

  await t.test('a port comes up, and goes down again', async (t) => {
    const { id, revision, device_id } = await ports.get('bound-not-up');
    await change(id, { up: true });
    t.has(await ports.get(id), {
      status: 'ACTIVE',
      blocks: '',
      revision: revision + 1,
      carried: revision + 1,
    });
    t.has(await externalIds(id), {
      'neutron:host_id': 'compute1',
      'neutron:revision_number': String(revision + 1),
    });
    t.same(nova.events.splice(0), [
      { server_uuid: device_id, name: 'network-vif-plugged', status: 'completed', tag: id },
    ]);

    await change(id, { up: false });
    t.has(await ports.get(id), {
      status: 'DOWN',
      blocks: 'L2',
      revision: revision + 2,
      carried: revision + 2,
    });
    t.notOk('neutron:host_id' in (await externalIds(id)));
    t.same(await rig.told(id), ['unplugged']);
    t.same(await cloud.sql.query("SELECT * FROM ovn_hash_ring WHERE group_name LIKE 'nova%'"), []);
  });

  await t.test('ACTIVE needs both up and enabled, and either is a trigger', async (t) => {
    for (const [enabled, status, event] of [
      [false, 'DOWN', 'unplugged'],
      [true, 'ACTIVE', 'plugged'],
    ] as const) {
      await cloud.sql.query("UPDATE ports SET admin_state_up = ? WHERE name = 'web1'", [enabled]);
      await change('web1', { enabled });
      t.has(await ports.get('web1'), { status });
      t.same(await rig.told('web1'), [event]);
      t.has(await externalIds('web1'), { 'neutron:host_id': 'compute1' });
    }
  });

  await t.test(
    "carrying a revision brings along Python's undelivered update, and keeps others' keys",
    async (t) => {
      await cloud.sql.query(`UPDATE ports p JOIN standardattributes s ON s.id = p.standard_attr_id
      SET p.name = 'renamed', s.revision_number = s.revision_number + 1 WHERE p.name = 'web2'`);
      await cloud.nb.setKey(
        'Logical_Switch_Port',
        (await ports.switchPort('renamed'))._uuid,
        'external_ids',
        'octavia',
        'x',
      );
      await change('renamed', { up: false });
      t.has(await externalIds('renamed'), { 'neutron:port_name': 'renamed', octavia: 'x' });
    },
  );

  await t.test('a parent that comes up activates its trunk; a subport gets no host', async (t) => {
    const { id } = await ports.get('trunk-parent');
    const trunk = async () =>
      (
        await cloud.sql.query<{ status: string; revision: number }>(
          'SELECT status, revision_number AS revision FROM trunks t JOIN standardattributes s ON s.id = t.standard_attr_id WHERE port_id = ?',
          [id],
        )
      )[0]!;
    await change(id, { up: false });
    await cloud.sql.query("UPDATE trunks SET status = 'DOWN' WHERE port_id = ?", [id]);
    const { revision } = await trunk();
    await change(id, { up: true });
    t.same(await trunk(), { status: 'ACTIVE', revision: revision + 1 });

    await change('subport7', { up: true });
    t.has(await ports.get('subport7'), { status: 'ACTIVE' });
    t.notOk('neutron:host_id' in (await externalIds('subport7')));
  });

  await t.test(
    "a router's interface follows with no binding, and its router port is rewritten",
    async (t) => {
      const { id } = await ports.get('second-router');
      const routerPort = async () => (await cloud.nb.rows('Logical_Router_Port', { name: `lrp-${id}` }))[0]!;
      const { _uuid, networks } = await routerPort();
      await cloud.nb.update('Logical_Router_Port', _uuid, { networks: '203.0.113.1/24' });
      await change(id, { up: false });
      await change(id, { up: true });
      const { status, revision } = await ports.get(id);
      t.equal(status, 'ACTIVE');
      t.has(await routerPort(), { networks, external_ids: { 'neutron:revision_number': String(revision) } });
      const carried = await cloud.sql.query(
        'SELECT revision_number FROM ovn_revision_numbers WHERE resource_uuid = ?',
        [id],
      );
      t.same(carried, [{ revision_number: revision }, { revision_number: revision }]);
    },
  );

  await t.test('a router is left alone if its port is current, or if SQL does not know it', async (t) => {
    const { _uuid, name, external_ids } = await ports.switchPort('second-router');
    const routers = () => cloud.nb.rows('Logical_Router');
    const [router] = await cloud.nb.rows('Logical_Router', {
      name: `neutron-${external_ids['neutron:device_id']}`,
    });
    await cloud.nb.insert(
      'NAT',
      { type: 'snat', external_ip: '203.0.113.77', logical_ip: '192.0.2.0/24' },
      { table: 'Logical_Router', uuid: router!._uuid, column: 'nat' },
    );
    const before = await routers();
    await cloud.nb.setKey('Logical_Switch_Port', _uuid, 'external_ids', 'other', 'x');
    await settle(server);
    t.same(await routers(), before, 'current');

    await cloud.sql.query('DELETE FROM routers WHERE id = ?', [external_ids['neutron:device_id']]);
    await cloud.nb.setKey('Logical_Switch_Port', _uuid, 'external_ids', 'neutron:revision_number', '999');
    await settle(server);
    t.same(await routers(), before, `unknown, with ${name} ahead`);
  });

  await t.test('a port that is up before it is bound turns ACTIVE once it is', async (t) => {
    await change('unbound', { up: true });
    const { id, status } = await ports.get('unbound');
    t.equal(status, 'DOWN');
    await cloud.sql.query(
      "UPDATE ml2_port_bindings SET host = 'compute1', vif_type = 'ovs' WHERE port_id = ?",
      [id],
    );
    await change(id, { options: wire.map({ 'requested-chassis': 'compute1' }) });
    t.has(await ports.get(id), { status: 'ACTIVE' });
  });

  await t.test('a port that is rebound stays DOWN until its new host has it', async (t) => {
    const { id } = await ports.get('db1');
    await cloud.sql.query(
      `UPDATE ports SET status = 'DOWN' WHERE id = ?; UPDATE ml2_port_bindings SET host = 'compute2' WHERE port_id = ?`,
      [id, id],
    );
    await change(id, { options: wire.map({ 'requested-chassis': 'compute2' }) });
    t.has(await ports.get(id), { status: 'DOWN' });
    t.same(await rig.told(id), []);

    await ports.updateBinding(id, { chassis: await ports.chassis('compute2') });
    await settle(server);
    t.has(await ports.get(id), { status: 'ACTIVE' });
    t.has(await externalIds(id), { 'neutron:host_id': 'compute2' });
    t.same(await rig.told(id), ['plugged']);
  });

  await t.test('a locked port holds up no other, and is read again once it is free', async (t) => {
    const { id } = await ports.get('bound-not-up');
    await server.context.db.transaction().execute(async (python) => {
      await sql`select id from ports where id = ${id} for update`.execute(python);
      await ports.updateSwitchPort(id, { up: true });
      await waitFor(
        'the server to wait for the lock',
        async () =>
          (
            await cloud.sql.query(
              'SELECT 1 FROM information_schema.processlist WHERE info LIKE "select%for update"',
            )
          ).length,
      );
      await ports.updateSwitchPort('beta1', { up: false });
      await ports.untilStatus('beta1', 'DOWN');
      await ports.updateSwitchPort(id, { up: false });
      await server.context.nb.client.barrier();
    });
    await settle(server);
    t.has(await ports.get(id), { status: 'DOWN' });
    t.notOk(
      'neutron:host_id' in (await externalIds(id)),
      'no host is written for a port that is down by then',
    );
    t.notOk((await rig.told(id)).includes('plugged'));
  });

  await t.test("a deleted port, and another owner's, are done with", async (t) => {
    const { _uuid, name } = await ports.switchPort('no-addresses');
    await cloud.sql.query('DELETE FROM ports WHERE id = ?', [name]);
    await cloud.nb.update('Logical_Switch_Port', _uuid, { up: true });
    await change('beta2', { up: false, external_ids: wire.map({}) });
    t.has(await ports.get('beta2'), { status: 'ACTIVE' });
    t.equal(server.metric('ovnkeeper_controller_failures_total'), 0);
  });

  await t.test('a flap during an SQL outage still tells Nova, for a hard reboot', async (t) => {
    const { _uuid } = await ports.switchPort('beta3');
    await cloud.sql.process?.stop();
    await waitFor('the server to notice', () => server.manager.checks().sql);
    await cloud.nb.update('Logical_Switch_Port', _uuid, { up: false });
    await cloud.nb.update('Logical_Switch_Port', _uuid, { up: true });
    await cloud.sql.resume();
    await settle(server);
    t.same(await rig.told('beta3'), ['plugged']);
  });
});

await t.test('a lost event heals at start, on reconnection and on a timer', async (t) => {
  const forget = (port: string) => cloud.sql.query("UPDATE ports SET status = 'DOWN' WHERE name = ?", [port]);
  await forget('red0');
  await ports.updateSwitchPort('red1', { up: false });
  const server = await rig.start(t);
  await settle(server);
  t.same(
    [await rig.told('red0'), await rig.told('red1'), await rig.told('blue2')],
    [['plugged'], ['unplugged'], []],
  );
  t.equal(server.metric('ovnkeeper_healed_ports_total'), 2);

  await forget('red0');
  await cloud.nb.process?.stop('SIGKILL');
  await waitFor('the server to notice', () => server.manager.checks().northbound);
  await cloud.nb.resume();
  await ports.untilStatus('red0', 'ACTIVE');
  await server.stop();

  await settle(await rig.start(t, { 'ovnkeeper.sweep_interval': 1 }));
  await forget('red0');
  t.ok(await ports.untilStatus('red0', 'ACTIVE'));
});

await t.test('Ironic hears of bare-metal ports, also after an outage', async (t) => {
  const ironic = await StubNova.start(Sandbox.for(t));
  ironic.intercept = () => ({ status: ironic.requests.length === 1 ? 503 : 204 });
  const { id, mac_address } = await ports.get('baremetal');
  await ports.updateSwitchPort(id, { up: false });
  await cloud.sql.query("UPDATE ml2_port_bindings SET host = 'node1', vif_type = 'other' WHERE port_id = ?", [
    id,
  ]);
  const server = await rig.start(t, {
    'ironic.enable_notifications': true,
    'ironic.auth_type': 'none',
    'ironic.endpoint': ironic.url,
  });
  for (const up of [true, false]) {
    await ports.updateSwitchPort(id, { up });
    await ports.updateSwitchPort('blue2', { up: !up });
    await settle(server);
  }
  const port = { port_id: id, mac_address, 'binding:host_id': 'node1', 'binding:vnic_type': 'baremetal' };
  const bind = { events: [{ event: 'network.bind_port', status: 'ACTIVE', ...port }] };
  const unbind = { events: [{ event: 'network.unbind_port', status: 'DOWN', ...port }] };
  t.has(
    ironic.requests.map(({ body }) => body),
    [bind, bind, unbind],
  );
  t.same(ironic.writes, Array(3).fill('POST /v1/events'));
});

await t.test('Nova hears nothing when notify_nova_on_port_status_changes is off', async (t) => {
  const server = await rig.start(t, { 'DEFAULT.notify_nova_on_port_status_changes': false });
  await ports.updateSwitchPort('stateless', { up: false });
  await ports.untilStatus('stateless', 'DOWN');
  await server.stop();
  t.same(await rig.told('stateless'), []);
});

await t.test('switch ports that are rebuilt while northd is away unplug nobody', async (t) => {
  const server = await rig.start(t, { 'ovnkeeper.grace_period': 0 });
  await settle(server);
  const active = () =>
    ports.where("p.device_owner = 'compute:nova' AND p.status = 'ACTIVE' AND p.admin_state_up");
  const before = (await active()).map(({ id }) => id);
  nova.events.length = 0;
  await cloud.nb.transact({ op: 'delete', table: 'Logical_Switch', where: [] });
  await server.context.sync.reconcile('all');
  await settle(server);
  t.equal((await ports.switchPort(before[0]!)).up, undefined);
  t.same([(await active()).map(({ id }) => id), nova.events], [before, []]);
});
