import { copyFile } from 'node:fs/promises';
import { bin, output, run, Sandbox, startCloud, waitFor, wire } from '@ovnkeeper/testbed';
import t from 'tap';
import { roles, timedJob } from '../../src/index.js';
import { startManager } from '../support/manager.js';

t.setTimeout(600_000);
const sandbox = Sandbox.for(t);
const cloud = await startCloud(sandbox, 'basic', {
  'ovnkeeper.grace_period': 0,
  'ovnkeeper.revision_poll_interval': 1,
});
const { nb, sql } = cloud;
const sync = (...args: string[]) => run(bin('ovnkeeper-sync'), [...cloud.configArgs, ...args]);
const repair = () => sync('--ovn-neutron_sync_mode', 'repair');
await repair();

async function start(t, heal: 'log' | 'repair') {
  const refusals: string[] = [];
  const stranger = timedJob({ name: 'stranger', everyMs: 200 }, async ({ nb, contents }) => {
    if (contents!.state === 'sound') return;
    const transaction = nb.client.transaction();
    transaction.insert('Address_Set', { name: 'fragment' });
    await transaction.commit().catch((error: Error) => refusals.push(error.message));
  });
  const running = await startManager(
    sandbox,
    cloud,
    (settings) => [...roles.events(settings), ...roles.maintenance(settings), stranger],
    { overrides: { ovnkeeper: { heal, python_head_start: 0, sweep_interval: 1 } } },
  );
  t.teardown(() => running.stop());
  const { metric } = running;
  return {
    ...running,
    refusals,
    lost: (value: number) =>
      waitFor(`lost to be ${value}`, () => metric('ovnkeeper_northbound_lost') === value),
    audited: (after = Date.now() / 1000) =>
      waitFor('an audit', () => metric('ovnkeeper_last_audit_timestamp_seconds') > after),
  };
}

const OWED =
  'SELECT 1 FROM ovn_revision_numbers r LEFT JOIN standardattributes s ON s.id = r.standard_attr_id WHERE NOT s.revision_number <=> r.revision_number';

async function empty() {
  await nb.wipe();
  await nb.insert('NB_Global', {});
}

await t.test(
  'in mode log, an empty database is said to be lost, and stays empty until it is repaired',
  async (t) => {
    const running = await start(t, 'log');
    await running.audited(0);
    await empty();
    const emptied = await nb.dump();
    await sql.query(
      'UPDATE standardattributes SET revision_number = revision_number + 1 WHERE resource_type = ?',
      ['securitygroups'],
    );
    const started = await start(t, 'log');
    for (const { lost, manager, logs, refusals } of [running, started]) {
      await lost(1);
      t.match(manager.checks()['northbound-contents'], /lost or an old copy/);
      t.match(
        logs.filter(({ level }) => level === 'error'),
        { length: 1, 0: { fields: { advice: /ovnkeeper-sync/ } } },
      );
      t.match(await waitFor('a refusal', () => refusals[0]), /writes are stopped/);
    }
    await waitFor(
      'the audit',
      () => running.metric('ovnkeeper_drift_resources') + started.metric('ovnkeeper_drift_resources') > 10,
    );
    t.same(await nb.dump(), emptied);

    await repair();
    await Promise.all([running.lost(0), started.lost(0)]);
  },
);

await t.test('so is one whose networks were deleted one by one', async (t) => {
  // What rightly has no row is not lacking, however much of it there is.
  await sql.query(`INSERT INTO ovn_revision_numbers (standard_attr_id, resource_uuid, resource_type, revision_number, created_at)
    SELECT id, UUID(), 'ports', 1000000, NOW() FROM standardattributes`);
  const { lost, context } = await start(t, 'log');
  await sql.query('DELETE FROM ovn_revision_numbers WHERE revision_number = 1000000');
  t.equal(context.contents!.replacements, 0);

  await nb.insert('Logical_Switch', { name: 'transit' });
  for (const { name } of await nb.rows('Logical_Switch'))
    if (name !== 'transit')
      await nb.transact({ op: 'delete', table: 'Logical_Switch', where: [['name', '==', name]] });
  await lost(1);
  await repair();
  await t.resolves(lost(0));
});

/** Puts back the file as it was before a rule was revoked. */
async function rollBackPastRevocation(port: number, idle: () => Promise<unknown>) {
  const isAllowed = async () =>
    (await nb.rows('ACL')).some(({ match }) => match.includes(port ? `== ${port}` : 'icmp'));
  const file = sandbox.freshPath('backup');
  await copyFile(nb.file, file);
  await sql.query(
    `BEGIN; DELETE a FROM standardattributes a JOIN securitygrouprules r ON r.standard_attr_id = a.id WHERE ${port ? `port_range_min = ${port}` : "protocol = 'icmp'"};
     COMMIT`,
  );
  await waitFor('the revocation', async () => !(await isAllowed()) && (await sql.query(OWED)).length === 0);
  await idle();
  await nb.replace({ file });
  return isAllowed;
}

await t.test('an old copy is known by a revision that has fallen', async (t) => {
  const { lost, audited, logs } = await start(t, 'log');
  await audited(0);
  const file = sandbox.freshPath('backup');
  await copyFile(nb.file, file);
  await sql.query(
    `BEGIN; UPDATE routers SET admin_state_up = 0;
     UPDATE standardattributes SET revision_number = revision_number + 1 WHERE resource_type = 'routers'; COMMIT`,
  );
  await waitFor('the change to be delivered', async () => (await sql.query(OWED)).length === 0);
  await nb.replace({ file });
  await lost(1);
  t.match(logs.find(({ level }) => level === 'error')?.fields.sign, /earlier revision/);
  await repair();
});

await t.test('and by a revoked rule that is back', async (t) => {
  const { lost, audited, idle, logs } = await start(t, 'log');
  await audited(0);
  const isAllowed = await rollBackPastRevocation(22, idle);
  await Promise.all([lost(1), audited()]);
  t.ok(await isAllowed());
  t.match(logs.find(({ level }) => level === 'error')?.fields.sign, /deleted ACL row is back/);
  await repair();
  await lost(0);
});

await t.test('in mode repair, both come back, and a restart of the database is no loss', async (t) => {
  const { audited, idle, logs, context } = await start(t, 'repair');
  await audited(0);
  await nb.process?.stop();
  await nb.resume();
  await idle();
  t.equal(context.contents!.replacements, 0);

  const isAllowed = await rollBackPastRevocation(0, idle);
  await waitFor('the rule to go again', async () => !(await isAllowed()));
  await waitFor('the verdict', () => context.contents!.state === 'sound');
  const errors = logs.filter(({ level }) => level === 'error').length;
  await empty();
  await waitFor('the loss', () => logs.filter(({ level }) => level === 'error').length > errors);
  await waitFor('the rebuild', () => context.contents!.state === 'sound');
  t.ok(await waitFor('a clean log', async () => (await sync('--detailed-exitcode')).status === 0));
});

await t.test('drift that is older than a sign proves no loss', async (t) => {
  await nb.transact({
    op: 'update',
    table: 'Logical_Router',
    where: [],
    row: { enabled: false, nat: wire.set() },
  });
  const { audited, context, logs, metric } = await start(t, 'log');
  await audited(0);
  const verdicts = () => logs.filter(({ message }) => message.startsWith('nothing is lost')).length;
  await nb.transact(
    { op: 'delete', table: 'NB_Global', where: [] },
    { op: 'insert', table: 'NB_Global', row: {} },
  );
  await waitFor('a verdict', () => verdicts() === 1);

  // This gives every row another UUID.
  const backup = sandbox.freshPath('backup');
  await output('sh', [
    '-c',
    'ovsdb-client backup "$0" > "$1" && ovsdb-client restore "$0" < "$1"',
    nb.remote,
    backup,
  ]);
  await waitFor('another', () => verdicts() === 2);
  t.same([context.contents!.state, logs.filter(({ level }) => level === 'error')], ['sound', []]);
  t.ok(metric('ovnkeeper_drift_resources') > 0);
});
