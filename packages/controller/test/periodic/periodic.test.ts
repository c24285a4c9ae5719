import { defaultSettings } from '@ovnkeeper/neutron';
import { Sandbox, startCloud, waitFor } from '@ovnkeeper/testbed';
import t, { type Test } from 'tap';
import type { Controller, Role } from '../../src/index.js';
import { floatingIpJanitor } from '../../src/roles/periodic/floating-ip-janitor.js';
import { periodicControllers } from '../../src/roles/periodic/index.js';
import { startManager } from '../support/manager.js';

const sandbox = Sandbox.for(t);
const cloud = await startCloud(sandbox, 'full');
const { sql } = cloud;
const withQuotas = { 'quotas.quota_driver': 'neutron.db.quota.driver_nolock.DbQuotaNoLockDriver' };
const column = async (query: string, values: unknown[] = []) =>
  (await sql.query(query, values)).map((row) => Object.values(row)[0]);

async function start(t: Test, controllers: Controller[] | Role, dryRun = false) {
  const running = await startManager(sandbox, cloud, controllers, { dryRun });
  t.teardown(() => running.stop());
  const logged = (text: string) =>
    waitFor(text, () => running.logs.find(({ message }) => message.includes(text)));
  return { ...running, logged };
}

const floatingIps = await sql.query<{ id: string; port: string; address: string }>(
  'SELECT id, floating_port_id AS port, floating_ip_address AS address FROM floatingips ORDER BY id',
);

/** Leaves a floating IP as an API worker would that died before creating it, or just after. */
async function interrupt(index: number, when: 'before' | 'after') {
  const floatingIp = floatingIps[index]!;
  if (when === 'before') await sql.query('DELETE FROM floatingips WHERE id = ?', [floatingIp.id]);
  await sql.query('UPDATE ports SET device_id = "PENDING" WHERE id = ?', [floatingIp.port]);
  return floatingIp;
}

await t.test('clears old reservations and ring rows, and logs the agents that are dead', async (t) => {
  await sql.query(`
    INSERT INTO reservations VALUES
      ('old', 'p', NOW() - INTERVAL 125 SECOND), ('just-expired', 'p', NOW()), ('open', 'p', NULL);
    INSERT INTO resourcedeltas VALUES ('port', 'old', 1), ('port', 'open', 1);
    INSERT INTO ovn_hash_ring VALUES
      ('six-days', 'any', 'h', NOW(), NOW() - INTERVAL 6 DAY), ('four-days', 'any', 'h', NOW(), NOW() - INTERVAL 4 DAY);
    INSERT INTO agents (id, agent_type, \`binary\`, topic, host, admin_state_up, created_at, started_at, heartbeat_timestamp, configurations)
    VALUES
      ('1', 'NIC Switch agent', '', '', 'dead', 1, NOW(), NOW(), NOW() - INTERVAL 80 SECOND, ''),
      ('2', 'NIC Switch agent', '', '', 'disabled', 0, NOW(), NOW(), NOW() - INTERVAL 1 DAY, ''),
      ('3', 'NIC Switch agent', '', '', 'alive', 1, NOW(), NOW(), NOW() + INTERVAL 1 HOUR, '')`);
  await cloud.configure(withQuotas);
  const { logged } = await start(t, periodicControllers);

  await Promise.all([logged('quota reservations'), logged('hash ring rows')]);
  t.strictSame(await column('SELECT id FROM reservations ORDER BY id'), ['just-expired', 'open']);
  t.strictSame(await column('SELECT reservation_id FROM resourcedeltas'), ['open']);
  t.strictSame(await column('SELECT node_uuid FROM ovn_hash_ring WHERE group_name = "any"'), ['four-days']);
  t.match((await logged('agents are dead')).fields, { count: 1, agents: [{ host: 'dead' }] });
});

await t.test('leaves reservations to a quota driver that clears them itself', async (t) => {
  const names = (quota_driver: string) =>
    periodicControllers(defaultSettings({ quotas: { quota_driver } })).map(({ name }) => name);
  t.notOk(names('neutron.db.quota.driver.DbQuotaDriver').includes('quota-reservations'));
  t.ok(names(withQuotas['quotas.quota_driver']).includes('quota-reservations'));
});

await t.test('the janitor', async (t) => {
  const [finished, abandoned] = [await interrupt(0, 'after'), await interrupt(1, 'before')];
  const pending = () => column('SELECT id FROM ports WHERE device_id = "PENDING" ORDER BY id');
  const both = [finished.port, abandoned.port].sort();

  await t.test('leaves a port that it has seen only once', async (t) => {
    const janitor = floatingIpJanitor();
    const { context } = await start(t, []);
    const stop = new AbortController();
    const pass = janitor.run?.({ ...context, signal: stop.signal, lock: undefined });
    stop.abort();
    await pass;
    t.strictSame(await pending(), both);
  });

  await t.test('writes nothing in a dry run', async (t) => {
    const { logged } = await start(t, [floatingIpJanitor(20)], true);
    await logged('would delete a port');
    t.strictSame(await pending(), both);
  });

  await t.test(
    'finishes a floating IP, but deletes no port whose address another IPAM driver holds',
    async (t) => {
      const revision =
        'SELECT revision_number FROM ports p JOIN standardattributes s ON s.id = standard_attr_id WHERE p.id = ?';
      const [before] = await column(revision, [finished.port]);
      await cloud.configure({ 'DEFAULT.ipam_driver': 'infoblox' });
      const { logged } = await start(t, [floatingIpJanitor(20)]);
      await Promise.all([logged('its device id'), logged('through the API')]);
      t.strictSame(await column('SELECT device_id FROM ports WHERE id = ?', [finished.port]), [finished.id]);
      t.strictSame(await column(revision, [finished.port]), [Number(before) + 1]);
      t.strictSame(await pending(), [abandoned.port]);
    },
  );

  await t.test('deletes an abandoned port, frees its address, and touches nothing else', async (t) => {
    const tables = ['ports', 'standardattributes', 'ipallocations', 'ipamallocations', 'floatingips'];
    const counts = () =>
      Promise.all(tables.map(async (table) => Number(await column('SELECT COUNT(*) FROM ??', [table]))));
    const [addresses] = await column('SELECT COUNT(*) FROM ipallocations WHERE port_id = ?', [
      abandoned.port,
    ]);
    const before = await counts();
    await cloud.configure({});
    const { logged } = await start(t, [floatingIpJanitor(20)]);
    await logged('deleted a port');
    t.strictSame(await pending(), []);
    t.strictSame(await column('SELECT 1 FROM ipamallocations WHERE ip_address = ?', [abandoned.address]), []);
    t.strictSame(
      (await counts()).map((count, index) => before[index]! - count),
      [1, 1, addresses, addresses, 0],
    );
  });
});
