// The API's writes, made by hand on real databases at the worst moments of a repair.
import { Reconciler, type Model, type Report } from '@ovnkeeper/revision-sync';
import { Sandbox, startCloud, wire } from '@ovnkeeper/testbed';
import t from 'tap';
import { loadSettings, neutronModel, openCloud, sqlRevisionStore } from '../../src/index.js';

const HOUR = 3_600_000;
const LSP = 'Logical_Switch_Port';
const STAMP = 'neutron:revision_number';

const sandbox = Sandbox.for(t);
const { sql, nb, configFiles } = await startCloud(sandbox, 'basic', { 'ovnkeeper.grace_period': 0 });
await sql.query("UPDATE standardattributes SET created_at = '2020-01-01', updated_at = '2020-01-01'");
const cloud = await openCloud(await loadSettings(configFiles));
sandbox.defer(() => cloud.close());
t.afterEach(() => cloud.sync.reconcile('all', { force: true }));
await cloud.sync.reconcile('all');

/** A reconciler whose first read of SQL is followed by `afterRead`. */
function racing(graceMs: number, afterRead?: () => Promise<unknown>): Reconciler {
  const real = neutronModel(cloud);
  const pending = [afterRead];
  const load: Model['load'] = async (scope, observed) => {
    const snapshot = await real.load(scope, observed);
    await pending.pop()?.();
    await cloud.nb.client.barrier();
    return snapshot;
  };
  const { nb: replica, db } = cloud;
  return new Reconciler({
    client: replica.client,
    replica,
    model: { ...real, load },
    revisions: sqlRevisionStore(db),
    graceMs,
  });
}

const outcomes = ({ units }: Report) => units.map(({ unit, outcome }) => `${unit.split(':')[0]} ${outcome}`);
const row = async (table: string, equal = {}) => (await nb.rows(table, equal))[0]!;
const vm = (await nb.rows(LSP)).find((each) => each.port_security.length > 0 && each.up)!;
const home = (await nb.rows('Logical_Switch')).find((each) => each.ports.includes(vm._uuid))!;
const revise = (table: string, id: string) =>
  sql.query(
    'UPDATE standardattributes SET revision_number = revision_number + 1, updated_at = now() WHERE id = (SELECT standard_attr_id FROM ?? WHERE id = ?)',
    [table, id],
  );
const remove = (table: string, id: string) =>
  sql.query(
    'DELETE attributes FROM standardattributes attributes JOIN ?? own ON own.standard_attr_id = attributes.id WHERE own.id = ?',
    [table, id],
  );
const createPort = (id: string, mac: string) =>
  sql.query(
    `INSERT INTO standardattributes (resource_type, created_at, updated_at, revision_number) VALUES ('ports', now(), now(), 1);
     INSERT INTO ports (id, name, network_id, mac_address, admin_state_up, status, device_id, device_owner, standard_attr_id)
     VALUES (?, '', ?, ?, 1, 'DOWN', '', '', last_insert_id())`,
    [id, home.name.replace('neutron-', ''), mac],
  );

await t.test('a port that is created after our read of SQL is not deleted', async (t) => {
  const sync = racing(0, async () => {
    await createPort('late', 'fa:16:3e:00:00:01');
    const marked = { name: 'late', external_ids: wire.map({ 'neutron:port_name': '' }) };
    await nb.insert(LSP, marked, { table: 'Logical_Switch', uuid: home._uuid, column: 'ports' });
  });
  t.same(outcomes(await sync.apply(await sync.plan('all'))), []);
  t.ok(await row(LSP, { name: 'late' }));
});

await t.test('an update that lands after our reads is not overwritten', async (t) => {
  await nb.setKey(LSP, vm._uuid, 'external_ids', 'neutron:port_name', 'damaged');
  const sync = racing(0, async () => {
    await sql.query("UPDATE ports SET name = 'newer' WHERE id = ?", [vm.name]);
    await nb.setKey(LSP, vm._uuid, 'external_ids', 'neutron:port_name', 'newer');
  });
  t.same(outcomes(await sync.apply(await sync.plan('all'))), ['port conflict']);
  t.equal((await row(LSP, { name: vm.name })).external_ids['neutron:port_name'], 'newer');
});

await t.test('a route that was just added to an old router is left for the API to write', async (t) => {
  const id = (await row('Logical_Router')).name.replace('neutron-', '');
  await sql.query(
    "INSERT INTO routerroutes (destination, nexthop, router_id) VALUES ('198.51.100.0/24', '10.0.0.9', ?)",
    [id],
  );
  await revise('routers', id);
  const { units } = await racing(HOUR).reconcile('all');
  t.same(outcomes({ units }), ['router deferred']);
  t.ok(units[0]!.waitMs! > HOUR / 2, 'for the grace period');
  t.same(await nb.rows('Logical_Router_Static_Route', { ip_prefix: '198.51.100.0/24' }), []);
});

await t.test('a port that is deleted after our read of SQL does not stay resurrected', async (t) => {
  await createPort('doomed', 'fa:16:3e:00:00:02');
  const { units } = await racing(0, () => remove('ports', 'doomed')).reconcile('all');
  t.match(units[0]?.changes.map(({ kind }) => kind).join(), /^insert,.*delete$/);
  t.same(await nb.rows(LSP, { name: 'doomed' }), []);
});

await t.test('a rule whose ACL and revision row went before its commit does not return', async (t) => {
  await sql.query("UPDATE standardattributes SET updated_at = '2020-01-01'");
  const acl = (await nb.rows('ACL')).find(({ match }) => match.includes('tcp'))!;
  const group = (await nb.rows('Port_Group')).find(({ acls }) => acls.includes(acl._uuid))!;
  const id = acl.external_ids['neutron:security_group_rule_id'];
  await nb.mutate('Port_Group', group._uuid, ['acls', 'delete', wire.uuid(acl._uuid)]);
  await sql.query('DELETE FROM ovn_revision_numbers WHERE resource_uuid = ?', [id]);
  const sync = racing(HOUR);
  t.match((await sync.reconcile('all')).units, [{ outcome: 'deferred', waitMs: HOUR }]);
  await remove('securitygrouprules', id);
  t.same(outcomes(await sync.reconcile('all')), []);
  t.same(await nb.rows('ACL', { match: acl.match }), []);
});

await t.test('a subport that is in OVN ahead of its commit is left alone', async (t) => {
  await nb.update(LSP, vm._uuid, { parent_name: 'trunk', tag_request: 100 });
  await nb.setKey(LSP, vm._uuid, 'external_ids', STAMP, String(Number(vm.external_ids[STAMP]) + 1));
  t.same(outcomes(await racing(HOUR).reconcile('all')), ['port deferred']);
  t.match(await row(LSP, { name: vm.name }), { parent_name: 'trunk', tag_request: 100 });
});

await t.test(
  "a port's new revision is stamped only with the content of the write that it overtakes",
  async (t) => {
    const before = Number((await row(LSP, { name: vm.name })).external_ids[STAMP]);
    await sql.query('UPDATE ports SET admin_state_up = 0 WHERE id = ?', [vm.name]);
    await revise('ports', vm.name);
    await revise('ports', vm.name);
    await racing(HOUR).reconcile([`port:${vm.name}`]);
    t.match(await row(LSP, { name: vm.name }), {
      enabled: false,
      external_ids: { [STAMP]: String(before + 2) },
    });
    t.same(await cloud.sync.pending(), []);
  },
);

await t.test('a floating IP that moves is named by its present port alone', async (t) => {
  const [floatingIp] = await sql.query<Record<'id' | 'address' | 'first', string>>(
    'SELECT id, floating_ip_address address, fixed_port_id first FROM floatingips WHERE fixed_port_id IS NOT NULL',
  );
  const { id, address, first } = floatingIp!;
  const [second, third] = await sql.query<{ id: string }>(
    `SELECT DISTINCT id FROM ports JOIN ipallocations a ON port_id = id
     WHERE device_owner NOT LIKE 'network:%' AND id <> ? AND ip_address LIKE '%.%'`,
    [first],
  );
  const moveTo = async (port: string) => {
    await sql.query(
      `UPDATE floatingips JOIN ipallocations ON port_id = ? AND ip_address LIKE '%.%'
       SET fixed_port_id = port_id, fixed_ip_address = ip_address WHERE id = ?`,
      [port, id],
    );
    await revise('floatingips', id);
  };
  const naming = async () =>
    (await nb.rows(LSP))
      .filter((each) => each.external_ids['neutron:port_fip'] === address)
      .map(({ name }) => name);

  await moveTo(second!.id);
  await revise('ports', first);
  await cloud.sync.reconcile([`port:${first}`]);
  t.same(await naming(), [second!.id], 'when the work on a port is what brings it in');
  t.same(await cloud.sync.pending(), []);

  await moveTo(third!.id);
  await cloud.sync.apply(await cloud.sync.plan([`port:${third!.id}`]));
  await moveTo(first);
  await cloud.sync.reconcile([`floatingIp:${id}`]);
  t.same(await naming(), [first], 'when a port held it too briefly for the NAT row to say so');

  await moveTo(second!.id);
  await cloud.sync.apply(await cloud.sync.plan([`floatingIp:${id}`]));
  t.same(
    await cloud.sync.pending(),
    [`floatingIp:${id}`],
    'a plan that leaves the ports out settles nothing',
  );
});

await t.test(
  'a resource that is deleted after it was found to be owed is not made, and the others are',
  async (t) => {
    await createPort('gone', 'fa:16:3e:00:00:03');
    await createPort('stays', 'fa:16:3e:00:00:04');
    await sql.query(
      `INSERT INTO ovn_revision_numbers (resource_uuid, resource_type, standard_attr_id, revision_number, created_at)
     SELECT id, 'ports', standard_attr_id, -1, '2020-01-01' FROM ports WHERE id IN ('gone', 'stays')`,
    );
    const owed = await cloud.sync.pending();
    t.same(owed.toSorted(), ['port:gone', 'port:stays']);
    await remove('ports', 'gone');
    t.same(
      (await cloud.sync.reconcile(owed)).units.map(({ unit }) => unit),
      ['port:stays'],
    );
    t.same(await cloud.sync.pending(), []);
  },
);

await t.test(
  "a deleted port's row goes though its related rows went first, and its tombstone stays until then",
  async (t) => {
    await sql.query('UPDATE floatingips SET fixed_port_id = NULL, router_id = NULL');
    await remove('ports', vm.name);
    const related = ['DNS', 'DHCP_Options'].map((table) => ({ op: 'delete', table, where: [] }));
    await nb.transact(...related);
    const sync = racing(0, () => nb.setKey(LSP, vm._uuid, 'external_ids', 'theirs', 'x'));
    t.same(outcomes(await sync.apply(await sync.plan([`port:${vm.name}`]))), ['port conflict']);
    t.same(await sync.pending(), [`port:${vm.name}`]);
    await sync.reconcile([`port:${vm.name}`]);
    t.same(await nb.rows(LSP, { name: vm.name }), []);
    t.same(await sql.query('SELECT * FROM ovn_revision_numbers WHERE resource_uuid = ?', [vm.name]), []);
  },
);
