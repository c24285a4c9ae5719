import type { UnitKey } from '@ovnkeeper/revision-sync';
import { Sandbox, startCloud, waitFor, wire } from '@ovnkeeper/testbed';
import t from 'tap';
import { connectDatabase, loadSettings, openCloud, readPorts, sqlRevisionStore } from '../../src/index.js';
import { findUntracked } from '../../src/resources/untracked.js';
import { releasesOf } from '../../src/sync/current-releases.js';
import { loadOwedRevisions } from '../../src/store/revisions.js';

const sandbox = Sandbox.for(t);
const { sql, nb, configFiles } = await startCloud(sandbox, 'full', { 'ovnkeeper.grace_period': 0 });
const cloud = await openCloud(await loadSettings(configFiles));
sandbox.defer(() => cloud.close());
const store = sqlRevisionStore(cloud.db);
await cloud.sync.reconcile('all');

const pending = async () => (await store.pending(await cloud.sync.observe())).sort();
const numbers = async () =>
  (
    await sql.query(
      'SELECT resource_uuid, resource_type, revision_number FROM ovn_revision_numbers ORDER BY 1, 2',
    )
  ).map((row) => ({ ...row }));
const tombstone = (id: string, type: string, ageSeconds: number) =>
  sql.query(
    'INSERT INTO ovn_revision_numbers (resource_uuid, resource_type, created_at) VALUES (?, ?, now() - INTERVAL ? SECOND)',
    [id, type, ageSeconds],
  );

await t.test('every type of revision that is behind is settled by its unit', async (t) => {
  t.strictSame(await pending(), []);
  const before = await numbers();
  await sql.query('UPDATE ovn_revision_numbers SET revision_number = -1');
  const units = await pending();
  const kinds = new Set(units.map((unit) => unit.split(':')[0]));
  t.strictSame(
    [...kinds],
    ['addressGroup', 'floatingIp', 'network', 'port', 'router', 'securityGroup', 'subnet'],
  );
  await cloud.sync.reconcile(units);
  t.strictSame(await numbers(), before);
});

await t.test('never lowers a number, invents a row or deletes the row of a live resource', async (t) => {
  const before = await numbers();
  const { resource_uuid: id, resource_type: type } = before[0] as {
    resource_uuid: string;
    resource_type: string;
  };
  await store.settle([
    { type, id, revision: -1 },
    { type, id, revision: 'deleted' },
    { type, id: 'unknown', revision: 5 },
  ]);
  t.strictSame(await numbers(), before);
});

await t.test("finds a deleted rule's group through its ACL", async (t) => {
  const [rule] = await sql.query<{ id: string; sg: string; attr: number }>(
    'SELECT id, security_group_id sg, standard_attr_id attr FROM securitygrouprules WHERE port_range_min = 22',
  );
  await sql.query('DELETE FROM standardattributes WHERE id = ?', [rule?.attr]);
  const unit: UnitKey = `securityGroup:${rule?.sg}`;
  t.strictSame(await pending(), [unit]);
  await cloud.sync.reconcile([unit]);
  t.strictSame(await pending(), []);
  t.notOk(JSON.stringify(await nb.rows('ACL')).includes(String(rule?.id)));
});

await t.test('settles a tombstone of any type that left nothing in OVN', async (t) => {
  const before = await numbers();
  const types =
    'networks segments subnets ports security_groups security_group_rules address_groups routers router_ports floatingips'.split(
      ' ',
    );
  for (const type of types) await tombstone(`gone-${type}`, type, 400);
  const units = await pending();
  t.equal(units.length, types.length);
  await cloud.sync.reconcile(units);
  t.strictSame(await numbers(), before);
});

await t.test("keeps a young port's tombstone until a late create can no longer come", async (t) => {
  await tombstone('late', 'ports', 0);
  await cloud.sync.reconcile('all');
  await cloud.sync.reconcile(['port:late']);
  t.strictSame(await pending(), []);
  t.ok((await numbers()).some((row) => row.resource_uuid === 'late'));

  const uuid = (await nb.rows('Logical_Switch'))[0]!._uuid;
  const row = { name: 'late', external_ids: wire.map({ 'neutron:port_name': '' }) };
  await nb.insert('Logical_Switch_Port', row, { table: 'Logical_Switch', uuid, column: 'ports' });
  await waitFor('the late row to be seen', async () => (await pending()).includes('port:late'));
  await cloud.sync.reconcile(['port:late']);
  t.strictSame(await nb.rows('Logical_Switch_Port', { name: 'late' }), []);
});

await t.test("keeps a young floating IP's tombstone too", async (t) => {
  await tombstone('late-address', 'floatingips', 0);
  await cloud.sync.reconcile('all');
  t.ok((await numbers()).some((row) => row.resource_uuid === 'late-address'));
});

await t.test('tables that were made under other collations and character sets change nothing', async (t) => {
  const [port] = await sql.query<{ id: string }>("SELECT id FROM ports WHERE name = 'web1'");
  await sql.query(`UPDATE ovn_revision_numbers SET revision_number = -1;
    INSERT INTO ovn_revision_numbers (standard_attr_id, resource_uuid, resource_type, created_at)
    SELECT n.standard_attr_id, s.id, 'segments', NOW() FROM networksegments s JOIN networks n ON n.id = network_id LIMIT 1`);
  const read = async () => [
    await loadOwedRevisions(cloud.db, 'all', await cloud.sync.observe()),
    await readPorts(cloud.db, [port!.id]),
  ];
  const expected = await read();
  for (const collation of ['utf8mb3_unicode_ci', 'utf8mb4_unicode_ci', 'utf8mb4_bin', 'latin1_swedish_ci']) {
    const kind = `CHARACTER SET ${collation.split('_')[0]} COLLATE ${collation}`;
    await sql.query(`ALTER TABLE ovn_revision_numbers CONVERT TO ${kind};
      ALTER TABLE ml2_port_binding_levels MODIFY host varchar(255) ${kind} NOT NULL`);
    t.same(await read(), expected, collation);
  }
  await cloud.sync.reconcile(await pending());
  t.strictSame(await pending(), []);
});

await t.test(
  'a cloud with a switch for each segment lacks no revision row that migrate would start',
  async (t) => {
    const settings = await loadSettings((await startCloud(Sandbox.for(t), 'per-segment')).configFiles);
    const db = await connectDatabase(settings);
    t.strictSame(
      await findUntracked(db, releasesOf({ db, settings }).target).finally(() => db.destroy()),
      [],
    );
  },
);
