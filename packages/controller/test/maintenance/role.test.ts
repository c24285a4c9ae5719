import { once } from 'node:events';
import { writeFile } from 'node:fs/promises';
import { connect } from '@ovnkeeper/ovsdb';
import { output, Sandbox, startCloud, waitFor, wire } from '@ovnkeeper/testbed';
import { untilAborted } from '@ovnkeeper/work-queue';
import t from 'tap';
import { maintenanceControllers } from '../../src/roles/maintenance/index.js';
import { startManager } from '../support/manager.js';

const LOCK = 'ovn_db_inconsistencies_periodics';
const sandbox = Sandbox.for(t);
const cloud = await startCloud(sandbox, 'basic', {
  'ovnkeeper.grace_period': 0,
  'ovnkeeper.revision_poll_interval': 1,
});
const { nb, sql } = cloud;
const [global] = await nb.rows('NB_Global');
const [router] = await nb.rows('Logical_Router');

async function start(t, overrides = {}) {
  const running = await startManager(sandbox, cloud, maintenanceControllers, { overrides });
  t.teardown(() => running.stop());
  return running;
}
const owed = `SELECT 1 FROM ovn_revision_numbers r LEFT JOIN standardattributes s ON s.id = r.standard_attr_id
    WHERE s.id IS NULL OR s.revision_number <> r.revision_number`;
const isRouterEnabled = async () => (await nb.rows('Logical_Router'))[0]?.enabled;
const hasBfdSettings = async () => (await nb.rows('NB_Global'))[0]?.options['bfd-mult'] === '3';
const removeBfdSettings = () => nb.setKey('NB_Global', global!._uuid, 'options', 'bfd-mult', undefined);

await t.test(
  "waits for Python's lock, runs the tasks however late, and again after a schema change",
  async (t) => {
    await removeBfdSettings();
    const python = await connect({ name: 'OVN_Northbound' }, { remotes: nb.remote });
    t.teardown(() => python.close());
    python.whileLocked(LOCK, (lost) => once(lost, 'abort')).catch(() => {});
    await waitFor('the lock', () => python.holdsLock(LOCK));

    const { metric, idle, logs } = await start(t, {
      DEFAULT: { service_plugins: ['ovn-router', 'pvlan', 'ovn-vpnaas'] },
    });
    await idle();
    t.notOk(await hasBfdSettings());
    await python.close();
    await waitFor('the tasks', () => metric('ovnkeeper_maintenance_task_runs_total') === 1);
    t.ok(await hasBfdSettings());
    t.same(logs.find(({ message }) => message.includes('periodic jobs'))?.fields.plugins, ['ovn-vpnaas']);

    await removeBfdSettings();
    const file = sandbox.path('next.ovsschema');
    await writeFile(file, JSON.stringify({ ...(await nb.schema()), version: '99.0.0', cksum: undefined }));
    await output('ovsdb-client', ['convert', nb.remote, file]);
    t.ok(await waitFor('the tasks to run again', hasBfdSettings));
  },
);

await t.test('the start-up sync reports in mode log, and repairs in mode repair', async (t) => {
  await nb.update('Logical_Router', router!._uuid, { enabled: false });
  const reporting = await start(t);
  await waitFor('the audit', () => reporting.metric('ovnkeeper_drift_resources') === 1);
  t.match(
    reporting.logs.find(({ level }) => level === 'warn'),
    { message: 'OVN differs from Neutron' },
  );
  t.equal(await isRouterEnabled(), false);
  await reporting.stop();

  await start(t, { ovn: { neutron_sync_mode: 'repair' } });
  t.ok(await waitFor('the repair', isRouterEnabled));
});

await t.test(
  "the revision loop makes the changes in SQL that the API's worker did not live to make",
  async (t) => {
    const value = async (query: string) => Object.values((await sql.query(query))[0] ?? {})[0];
    const [port] = await sql.query(
      `SELECT p.id, subnet_id FROM ports p JOIN ipallocations ON port_id = p.id WHERE device_owner = 'network:distributed'`,
    );
    const ADDRESS = `SELECT ip_address FROM ipallocations WHERE port_id = '${String(port!.id)}'`;
    const address = await value(ADDRESS);
    const [dhcp] = await nb.rows('DHCP_Options');
    await nb.setKey('DHCP_Options', dhcp!._uuid, 'options', 'classless_static_route', undefined);
    await sql.query(
      `DELETE FROM ipallocations WHERE port_id = ?;
     DELETE FROM ipamallocations WHERE ip_address = ?;
     UPDATE floatingips SET status = 'DOWN';
     UPDATE standardattributes SET revision_number = revision_number + 1 WHERE resource_type IN ('subnets', 'floatingips')`,
      [port!.id, address],
    );
    await start(t, { ovn: { neutron_sync_mode: 'off' } });
    await waitFor('every revision to be settled', async () => (await sql.query(owed)).length === 0);
    t.equal(await value('SELECT status FROM floatingips'), 'ACTIVE');
    t.equal(await value(ADDRESS), address);
    t.match(
      (await nb.rows('DHCP_Options'))[0]?.options.classless_static_route,
      `169.254.169.254/32,${String(address)}`,
    );
  },
);

await t.test(
  'a revision loop that keeps failing makes the server unready, until a pass succeeds',
  async (t) => {
    const { manager, context, metric } = await start(t, { ovn: { neutron_sync_mode: 'off' } });
    const pending = context.sync.pending.bind(context.sync);
    context.sync.pending = () => Promise.reject(new Error('no such luck'));
    t.match(
      await waitFor('the check to fail', () => manager.checks().revisions),
      /passes failed: no such luck/,
    );
    t.ok(metric('ovnkeeper_revision_failed_passes_total') >= 3);
    context.sync.pending = pending;
    await waitFor('the check to pass', () => manager.checks().revisions === undefined);
  },
);

await t.test('the revision loop carries over what the API failed to write', async (t) => {
  await start(t, { ovn: { neutron_sync_mode: 'off' } });
  const [rule] = await sql.query('SELECT standard_attr_id FROM securitygrouprules WHERE port_range_min = 22');
  const [fip] = await sql.query('SELECT standard_attr_id FROM floatingips');
  await sql.query(
    `START TRANSACTION;
     UPDATE networks SET name = 'renamed';
     UPDATE routers SET admin_state_up = 0;
     UPDATE ports SET name = 'renamed' WHERE device_owner LIKE 'compute:%';
     UPDATE dnsnameservers SET address = '192.0.2.53';
     DELETE FROM standardattributes WHERE id IN (?);
     UPDATE standardattributes SET revision_number = revision_number + 1;
     COMMIT`,
    [[rule?.standard_attr_id, fip?.standard_attr_id]],
  );
  await waitFor('every revision to be settled', async () => (await sql.query(owed)).length === 0);

  const rows = await nb.dump();
  t.same(
    rows.Logical_Switch?.map((row) => row.external_ids['neutron:network_name']),
    ['renamed', 'renamed'],
  );
  t.equal(await isRouterEnabled(), false);
  t.ok(rows.Logical_Switch_Port?.some((row) => row.external_ids['neutron:port_name'] === 'renamed'));
  t.equal(rows.DHCP_Options?.[0]?.options.dns_server, '{192.0.2.53}');
  t.notOk(rows.ACL?.some((row) => row.match.includes('== 22')));
  t.same(
    rows.NAT?.map((row) => row.type),
    ['snat'],
  );
});

await t.test('each of the three jobs is not ready while it hangs', async (t) => {
  const release = new AbortController();
  const hang = async () => (await untilAborted(release.signal), Promise.reject(new Error('released')));
  const { manager } = await startManager(Sandbox.for(t), cloud, (settings) => [
    { name: 'stall', watch: ({ sync }) => void Object.assign(sync, { plan: hang, pending: hang }) },
    ...maintenanceControllers(settings).map((each) => ({ ...each, timeoutMs: 50 })),
  ]);
  const hanging = () => Object.values(manager.checks()).filter((why) => why?.includes('has not ended'));
  await t.resolves(waitFor('all three', () => hanging().length === 3, 10_000));
  release.abort();
});

await t.test('the tasks leave the rows of a resource that SQL does not know', async (t) => {
  const name = 'neutron-00000000-0000-4000-8000-000000000000';
  const uuid = await nb.insert('Logical_Switch', {
    name,
    external_ids: wire.map({ 'neutron:network_name': 'unknown' }),
  });
  await nb.insert(
    'DNS',
    { external_ids: wire.map({ ls_name: name }), records: wire.map({ vm: '192.0.2.1' }) },
    { table: 'Logical_Switch', uuid, column: 'dns_records' },
  );
  const before = await nb.rows('DNS');
  const { metric } = await start(t);
  await waitFor(
    'both',
    () => metric('ovnkeeper_maintenance_task_runs_total') === 1 && metric('ovnkeeper_drift_resources') === 2,
  );
  t.same(await nb.rows('DNS'), before);
});

await t.test(
  'against the wrong database, neither the tasks nor the start-up sync delete anything',
  async (t) => {
    await nb.insert('DNS', {
      external_ids: wire.map({ ls_name: 'neutron-elsewhere' }),
      records: wire.map({ vm: '192.0.2.1' }),
    });
    const tables = (await sql.query('SHOW TABLES'))
      .flatMap((row) => Object.values(row))
      .filter((name) => name !== 'alembic_version');
    await sql.query(`SET foreign_key_checks = 0; ${tables.map(() => 'DELETE FROM ??').join('; ')}`, tables);
    const before = await nb.dump();
    const { logs, metric } = await start(t, { ovn: { neutron_sync_mode: 'repair' } });
    await waitFor(
      'both',
      () => metric('ovnkeeper_maintenance_task_runs_total') === 1 && metric('ovnkeeper_drift_resources') > 0,
    );
    t.equal(logs.filter(({ level }) => level === 'error').length, 2);
    t.same(await nb.dump(), before);
  },
);
