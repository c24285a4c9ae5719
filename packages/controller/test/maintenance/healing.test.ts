import { readdir } from 'node:fs/promises';
import { bin, run, Sandbox, startCloud, waitFor, wire } from '@ovnkeeper/testbed';
import t from 'tap';
import { roles } from '../../src/index.js';
import { startManager } from '../support/manager.js';

t.setTimeout(600_000);
const sandbox = Sandbox.for(t);
const cloud = await startCloud(sandbox, 'basic');
const { nb, sql } = cloud;
const sync = (...args: string[]) => run(bin('ovnkeeper-sync'), [...cloud.configArgs, ...args]);
const repair = (...args: string[]) => sync('--ovn-neutron_sync_mode', 'repair', ...args);
await repair();

async function start(t, ovnkeeper: object, isAudited = true) {
  const running = await startManager(
    sandbox,
    cloud,
    (settings) => [...roles.events(settings), ...roles.maintenance(settings)],
    { overrides: { ovnkeeper: { python_head_start: 0, ...ovnkeeper } } },
  );
  t.teardown(() => running.stop());
  if (isAudited)
    await waitFor('the first audit', () => running.metric('ovnkeeper_last_audit_timestamp_seconds'));
  const drift = (count: number) =>
    waitFor(`a drift of ${count}`, () => running.metric('ovnkeeper_drift_resources') === count);
  const lines = (message: RegExp) => running.logs.filter((line) => message.test(line.message));
  return { ...running, drift, lines };
}

const router = async () => (await nb.rows('Logical_Router'))[0]!;
const disableRouter = async () => nb.update('Logical_Router', (await router())._uuid, { enabled: false });
const sshRule = async () => (await nb.rows('ACL')).find(({ match }) => match.includes('== 22'));
async function removeSshRule() {
  const acl = wire.uuid((await sshRule())!._uuid);
  await nb.transact({ op: 'mutate', table: 'Port_Group', where: [], mutations: [['acls', 'delete', acl]] });
}
const addStaleSwitches = (count: number) =>
  nb.transact(
    ...Array.from({ length: count }, (_, at) => ({
      op: 'insert',
      table: 'Logical_Switch',
      row: {
        name: `neutron-00000000-0000-4000-8000-${String(at).padStart(12, '0')}`,
        external_ids: wire.map({ 'neutron:network_name': 'stale' }),
      },
    })),
  );
const staleSwitches = async () =>
  (await nb.rows('Logical_Switch')).filter(({ name }) => name.includes('-0000-4000-'));

await t.test('mode log shows damage and edits of SQL, each in one line, and writes nothing', async (t) => {
  const { drift, lines } = await start(t, { audit_interval: 1 });
  await disableRouter();
  // An edit by hand raises no revision.
  await sql.query("UPDATE dnsnameservers SET address = CONCAT(address, '0') LIMIT 1");
  await drift(2);
  t.equal((await router()).enabled, false);
  t.same(
    lines(/OVN differs/)
      .map(({ fields }) => String(fields.unit).replace(/:.*/, ''))
      .sort(),
    ['router', 'subnet'],
  );
  await repair();
  await t.resolves(drift(0));
});

await t.test('mode add deletes nothing, and what it writes can be undone', async (t) => {
  const heal_journal = sandbox.path('healed');
  const { drift, stop, metric } = await start(t, { heal: 'add', heal_journal });
  // The group is young, but its rule was seen to go, so nobody is about to insert it.
  await sql.query(
    "UPDATE standardattributes SET updated_at = UTC_TIMESTAMP() + INTERVAL 1 HOUR WHERE resource_type = 'securitygroups'",
  );
  await Promise.all([disableRouter(), removeSshRule(), addStaleSwitches(1)]);
  await waitFor('both repairs', () => metric('ovnkeeper_healed_resources_total') === 2, 50_000);
  await drift(1);
  t.ok((await router()).enabled && (await sshRule()));
  t.equal((await staleSwitches()).length, 1);

  await stop();
  await sql.query("UPDATE standardattributes SET updated_at = '2020-01-01'");
  t.match(await sync('undo', heal_journal), { status: 0 });
  t.notOk((await router()).enabled || (await sshRule()));
  t.same(
    (await readdir(sandbox.directory)).filter((name) => name.startsWith('healed')),
    ['healed'],
  );
});

await t.test('mode repair', async (t) => {
  const { drift, lines, metric, manager } = await start(t, { heal: 'repair', revision_poll_interval: 3600 });

  await t.test('mends what it finds at its start', async (t) => {
    await drift(0);
    t.ok((await router()).enabled && (await sshRule()));
    t.same(await staleSwitches(), []);
  });

  await t.test(
    'replaces renamed rows, with their children and members, and the brake counts none',
    async (t) => {
      const { sync } = await manager.context();
      const before = sync.brake.recentDeletions;
      const [own] = (await nb.rows('Port_Group')).filter(
        ({ name, ports }) => name.startsWith('pg_') && ports.length > 0,
      );
      const { _uuid, name } = await router();
      await nb.update('Port_Group', own!._uuid, { name: `${own!.name}_odd` });
      await nb.update('Logical_Router', _uuid, { name: `${name}-odd` });
      const contents = async () =>
        JSON.stringify([await nb.rows('Port_Group'), await nb.rows('Logical_Router')]);
      await waitFor('their successors', async () => !/[-_]odd"/.test(await contents()), 60_000);
      t.same((await nb.rows('Port_Group', { name: own!.name }))[0]?.ports, own!.ports);
      t.equal((await router()).name, name);
      await drift(0);
      t.equal(sync.brake.recentDeletions, before);
    },
  );

  await t.test("follows SQL, and leaves the API's write in flight alone", async (t) => {
    const healed = metric('ovnkeeper_healed_resources_total');
    await sql.query(
      `BEGIN; UPDATE networks SET name = 'lost' ORDER BY id LIMIT 1; UPDATE routers SET name = 'late';
       UPDATE standardattributes SET revision_number = revision_number + 1 WHERE resource_type IN ('networks', 'routers'); COMMIT`,
    );
    await nb.setKey('Logical_Router', (await router())._uuid, 'external_ids', 'neutron:router_name', 'late');
    await waitFor('the lost write', () => metric('ovnkeeper_healed_resources_total') > healed);
    t.ok(
      (await nb.rows('Logical_Switch')).some((row) => row.external_ids['neutron:network_name'] === 'lost'),
    );
    t.notMatch(JSON.stringify(lines(/repaired a resource/)), '"late"');
  });

  await t.test(
    'leaves a field to a tool that keeps changing it back, and still mends the others',
    async (t) => {
      const mtu = async () => (await nb.rows('Logical_Switch'))[0]!;
      await waitFor(
        'a contest',
        async () => {
          const row = await mtu();
          await nb.setKey('Logical_Switch', row._uuid, 'external_ids', 'neutron:mtu', '9');
          return metric('ovnkeeper_contested_resources') === 1;
        },
        120_000,
      );
      t.equal(lines(/repaired a resource/).filter(({ fields }) => fields.changes[0]?.from === '9').length, 3);
      t.match(lines(/contested/), { length: 1, 0: { fields: { field: /neutron:mtu/ } } });
      await nb.setKey('Logical_Switch', (await mtu())._uuid, 'other_config', 'mcast_snoop', 'odd');
      await waitFor('the other field', async () => (await mtu()).other_config.mcast_snoop !== 'odd');
      t.equal((await mtu()).external_ids['neutron:mtu'], '9');
    },
  );

  await t.test('follows no old copy of SQL, even if nothing in OVN is ahead of it', async (t) => {
    // The copy lacks a port that was made since, and has a rule that was revoked since.
    const id = String((await sql.query("SELECT id FROM ports WHERE name = 'vm2'"))[0]?.id);
    const hasPort = async () => (await nb.rows('Logical_Switch_Port', { name: id })).length > 0;
    await sql.query(
      `BEGIN; DELETE FROM ovn_revision_numbers WHERE resource_uuid = '${id}';
       DELETE a FROM standardattributes a JOIN ports ON standard_attr_id = a.id WHERE name = 'vm2';
       UPDATE securitygrouprules SET port_range_min = 23, port_range_max = 23 WHERE port_range_min = 22;
       UPDATE standardattributes SET revision_number = revision_number - 1 WHERE resource_type = 'securitygroups'; COMMIT`,
    );
    await waitFor('the alarm', () => /old copy/.test(manager.checks().sync ?? ''));
    await disableRouter();
    await waitFor('other damage to heal', async () => (await router()).enabled);
    t.ok((await hasPort()) && (await sshRule()));

    await repair('--force', '--ovnkeeper-grace_period', '0');
    await t.resolves(waitFor('its end', () => manager.checks().sync === undefined));
  });

  await t.test('holds a mass deletion, and lets go once an operator has made it', async (t) => {
    await addStaleSwitches(60);
    await waitFor('the brake', () => metric('ovnkeeper_brake_holding') === 1);
    t.match(manager.checks().brake, /refusing to make 60 deletions/);
    await disableRouter();
    await waitFor('other damage to heal', async () => (await router()).enabled);
    t.equal((await staleSwitches()).length, 60);
    await repair('--allow-mass-deletion');
    await t.resolves(waitFor('its release', () => metric('ovnkeeper_brake_holding') === 0));
  });
});
