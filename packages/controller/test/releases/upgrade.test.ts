// A server on the recordings of older releases, and through an upgrade.
import { nodeId } from '@ovnkeeper/hashring';
import { knownReleases } from '@ovnkeeper/neutron';
import { Sandbox, waitFor, wire, type Cloud, type PlainRow } from '@ovnkeeper/testbed';
import t, { type Test } from 'tap';
import { roles } from '../../src/index.js';
import { directTasks } from '../../src/roles/maintenance/run-tasks.js';
import { tasks } from '../../src/roles/maintenance/tasks.js';
import { settle, startEventRig } from '../support/event-rig.js';
import { startManager } from '../support/manager.js';

async function startOn(t: Test, recording: string, prepare?: (cloud: Cloud) => Promise<unknown>) {
  const rig = await startEventRig(t, recording);
  await prepare?.(rig.cloud);
  const recorded = await formsIn(rig.cloud);
  await rig.configure({
    'ovnkeeper.grace_period': 0,
    'ovnkeeper.python_head_start': 0,
    'ovnkeeper.revision_poll_interval': 1,
  });
  const server = await startManager(
    Sandbox.for(t),
    rig.cloud,
    (settings) => [...roles.events(settings), ...roles.maintenance(settings)],
    { overrides: { DEFAULT: { send_events_interval: 0 } } },
  );
  const untilRunning = (...names: string[]) =>
    waitFor(
      `the server to reckon with ${names.join(' and ')}`,
      () =>
        server.metric('ovnkeeper_neutron_release') === names.length &&
        names.every((release) => server.metric('ovnkeeper_neutron_release', { release }) === 1),
    );
  const untilTaskRuns = async (count: number) => {
    await waitFor(
      'the tasks',
      () => server.metric('ovnkeeper_maintenance_task_runs_total') >= count,
      120_000,
    );
    await settle(server);
  };
  /** What SQL and the switch port say of the holder of `vip`. */
  const holder = async () => {
    await settle(server);
    const { host, vif_details } = await rig.ports.get('vip');
    const ids = (await rig.ports.switchPort('vip')).external_ids;
    return [host, vif_details, ids['neutron:host_id'], ids['neutron:parent_hostname']];
  };
  const handOver = async (hostname: string) =>
    rig.ports.updateBinding('vip', { chassis: await rig.ports.chassis(hostname) });
  await untilTaskRuns(1);
  return { ...rig, server, recorded, untilRunning, untilTaskRuns, holder, handOver };
}

/** The rows over which old Python would fight, and what a conversion could switch off. */
async function formsIn({ nb }: Cloud) {
  const rows = await nb.dump();
  const sorted = (table: string, describe: (row: PlainRow) => unknown) =>
    rows[table]!.map(describe).filter(Boolean).map(String).sort();
  const primaryOf = (uuids: string[]) =>
    rows
      .Gateway_Chassis!.filter(({ _uuid }) => uuids.includes(_uuid))
      .sort((a, b) => b.priority - a.priority)[0]?.chassis_name;
  return {
    gateways: sorted('Logical_Router_Port', (row) => [
      row.name,
      primaryOf(row.gateway_chassis),
      row.ha_chassis_group,
    ]),
    tags: sorted('Logical_Switch_Port', (row) => row.tag && [row.name, row.tag, row.tag_request]),
    snat: sorted('NAT', (row) => row.type === 'snat' && [row.external_ip, row.logical_ip]),
    drops: sorted('ACL', (row) => row.action === 'drop' && [row.match, row.priority, row.log, row.name]),
    ageing: sorted('Logical_Switch', (row) => [row.name, row.other_config.fdb_age_threshold]),
  };
}

const heartbeat = ({ sql }: Cloud, id: string, hostname: string, ageSeconds = -3600) =>
  sql.query(
    `REPLACE INTO ovn_hash_ring VALUES (?, 'mechanism_driver', ?, UTC_TIMESTAMP(), UTC_TIMESTAMP() - INTERVAL ? SECOND)`,
    [id, hostname, ageSeconds],
  );

await t.test('from 2026.1 to 2026.2, without a restart', async (t) => {
  const oldWorker = nodeId('mechanism_driver', 'old', 1);
  const rig = await startOn(t, '2026.1-full', (cloud) => heartbeat(cloud, oldWorker, 'old'));
  const { cloud, server, ports } = rig;
  const setHead = (head: string) =>
    cloud.sql.query("UPDATE alembic_version SET version_num = ? WHERE version_num != '5c85685d616d'", [head]);
  const convertsNothing = async (t: Test, forms = rig.recorded) => {
    await server.context.sync.reconcile(['global']);
    for (const name of ['gateway-groups', 'virtual-ports']) server.manager.sweep(name);
    await settle(server);
    t.strictSame(await formsIn(cloud), forms, 'nothing is converted');
  };

  await t.test('before', async (t) => {
    await rig.untilRunning('2026.1');
    t.match(server.logs.find(({ message }) => message === "Neutron's release")?.fields, {
      running: ['2026.1'],
      reason: /\w/,
    });
    await rig.handOver('compute2');
    t.strictSame(await rig.holder(), ['compute2', '', 'compute2', undefined]);

    const generation = async () => (await cloud.nb.rows('NB_Global'))[0]?.nb_cfg;
    const before = await generation();
    await ports.updateBinding('migrating', { additional_chassis: await ports.chassis('compute2') });
    await settle(server);
    t.strictSame(
      [await rig.told('migrating'), await generation()],
      [['plugged'], before],
      "a migration's target is not waited for",
    );
    await convertsNothing(t);
  });

  await t.test('the schema is expanded', async (t) => {
    await setHead('a00aa97899c0');
    await waitFor('writes to stop', () => server.metric('ovnkeeper_writes_stopped'));
    await ports.updateSwitchPort('web1', { up: false });
    await cloud.sql
      .query(`CREATE TABLE networkpvlan (network_id VARCHAR(36) PRIMARY KEY, pvlan BOOL NOT NULL);
      CREATE TABLE portpvlan (port_id VARCHAR(36) PRIMARY KEY, pvlan_type TEXT NOT NULL, pvlan_community TEXT)`);
    t.has(await ports.get('web1'), { status: 'ACTIVE' }, 'nothing is written half-way');
    await setHead('c7f8d9e0f1a2');
    await ports.untilStatus('web1', 'DOWN');
    await waitFor('the new schema', () =>
      server.metric('ovnkeeper_neutron_release', { release: '2026.1', schema: '2026.2' }),
    );
    await rig.handOver('compute1');
    t.strictSame(await rig.holder(), ['compute1', '', 'compute1', undefined], 'it still writes the old form');
    await convertsNothing(t);
  });

  await t.test('old and new workers', async (t) => {
    await heartbeat(cloud, nodeId('mechanism_driver', 'new', 4242), 'new');
    await rig.untilRunning('2026.1', '2026.2');
    // What a new worker writes, which it does within its head start.
    const vip = await ports.switchPort('vip');
    const inDetails = '{"parent_hostname": "compute1"}';
    await cloud.nb.setKey(
      'Logical_Switch_Port',
      vip._uuid,
      'external_ids',
      'neutron:parent_hostname',
      'compute1',
    );
    await cloud.sql.query("UPDATE ml2_port_bindings SET host = '', vif_details = ? WHERE port_id = ?", [
      inDetails,
      vip.name,
    ]);
    await convertsNothing(t);
    t.strictSame(
      await rig.holder(),
      ['', inDetails, 'compute1', 'compute1'],
      "the new worker's record stays",
    );
    await rig.handOver('compute2');
    t.strictSame(
      await rig.holder(),
      ['compute2', '', 'compute2', undefined],
      "the server's is one that both can read",
    );
  });

  await t.test('the old workers are gone', async (t) => {
    // The new schema cost the lock, so they have run a second time.
    await rig.untilTaskRuns(2);
    // A host's first new worker deletes that host's older rows.
    await cloud.sql.query("DELETE FROM ovn_hash_ring WHERE hostname IN ('old', 'controller')");
    await rig.untilRunning('2026.2');
    await rig.untilTaskRuns(3);
    // The new code's logged drops must outrank the common one, whose own logging goes on.
    const drops = rig.recorded.drops.map((drop) => drop.replace(/(neutron_pg_drop.*),1001,/, '$1,1000,'));
    await convertsNothing(t, { ...rig.recorded, drops });
    t.strictSame(await rig.holder(), ['', '{"parent_hostname": "compute2"}', undefined, 'compute2']);
    await rig.handOver('compute1');
    t.strictSame(await rig.holder(), ['', '{"parent_hostname": "compute1"}', undefined, 'compute1']);
  });

  await t.test('every task that a release names is known', async (t) => {
    const named = new Set(knownReleases.flatMap((release) => release.tasks));
    t.strictSame([...named].sort(), Object.keys({ ...tasks, ...directTasks }).sort());
  });
});

await t.test('Zed', async (t) => {
  const rig = await startOn(t, 'zed-full', async (cloud) => {
    await heartbeat(cloud, '6f1c1f0e-8a1b-4c55-9d1e-000000000001', 'live');
    await heartbeat(cloud, '6f1c1f0e-8a1b-4c55-9d1e-000000000002', 'dead', 61);
    await cloud.sql.query('UPDATE router_extra_attributes SET distributed = 1');
  });
  const { cloud, server, ports } = rig;
  await rig.untilRunning('Zed');
  t.strictSame(await formsIn(cloud), rig.recorded, 'nothing is converted');
  t.equal(server.metric('ovnkeeper_ring_nodes', { group: 'mechanism_driver' }), 1, 'a ring node lasts 60 s');
  t.same(
    await cloud.sql.query('SELECT DISTINCT distributed FROM router_extra_attributes'),
    [{ distributed: 1 }],
    "a later release's task is not run",
  );

  const stamp = async () => (await ports.switchPort('vip')).external_ids['neutron:revision_number'];
  const stampBefore = await stamp();
  await rig.handOver('compute2');
  t.strictSame(await rig.holder(), ['compute2', '', undefined, undefined]);
  const vip = await ports.get('vip');
  t.strictSame(
    [vip.carried, await stamp()],
    [vip.revision, stampBefore],
    'nothing is owed, and no new stamp makes Zed bind it again',
  );
  for (const [up, status] of [
    [false, 'DOWN'],
    [true, 'ACTIVE'],
  ] as const) {
    await ports.updateSwitchPort('web1', { up });
    await ports.untilStatus('web1', status);
  }
  await ports.updateBinding('migrating', { additional_chassis: await ports.chassis('compute2') });
  await settle(server);
  t.strictSame(await rig.told('migrating'), [], "a migration's target is no event");
  t.strictSame(
    (await cloud.nb.rows('Logical_Switch_Port')).filter((row) => 'neutron:host_id' in row.external_ids),
    [],
  );

  await t.test(
    "the lost deletion of a rule that has no revision row is found by its group's revision",
    async () => {
      const [rule] = await cloud.sql.query<{ id: string; group: string }>(
        `SELECT id, security_group_id AS \`group\` FROM securitygrouprules 
       WHERE id NOT IN (SELECT resource_uuid FROM ovn_revision_numbers) LIMIT 1`,
      );
      const acls = () =>
        cloud.nb.rows('ACL', { external_ids: wire.map({ 'neutron:security_group_rule_id': rule!.id }) });
      t.equal((await acls()).length, 1);
      await cloud.sql.query(
        `DELETE FROM securitygrouprules WHERE id = ?; UPDATE standardattributes s JOIN securitygroups g
       ON g.standard_attr_id = s.id SET revision_number = revision_number + 1 WHERE g.id = ?`,
        [rule!.id, rule!.group],
      );
      await waitFor('its ACL to go', async () => (await acls()).length === 0);
    },
  );
});

await t.test('after an upgrade by upstream, drops are still logged', async (t) => {
  const { cloud, server, recorded } = await startOn(t, 'upgraded');
  await server.context.sync.reconcile(['global']);
  t.ok(recorded.drops.some((drop) => /neutron_pg_drop.*,true,/.test(drop)));
  t.strictSame(await formsIn(cloud), recorded);
});

await t.test("2024.2's tasks finish what Zed has left of a router", async (t) => {
  const { cloud } = await startOn(t, '2024.2-basic', async ({ sql, nb }) => {
    await sql.query('DELETE FROM router_extra_attributes; DELETE FROM providerresourceassociations');
    const [router] = await nb.rows('Logical_Router');
    await nb.setKey('Logical_Router', router!._uuid, 'external_ids', 'neutron:gw_port_id', 'old');
  });
  t.same(
    await cloud.sql.query(`SELECT provider_name, availability_zone_hints FROM router_extra_attributes
      JOIN providerresourceassociations ON resource_id = router_id`),
    [{ provider_name: 'ovn', availability_zone_hints: '[]' }],
  );
  const [router] = await cloud.nb.rows('Logical_Router');
  t.notOk('neutron:gw_port_id' in router!.external_ids);
});
