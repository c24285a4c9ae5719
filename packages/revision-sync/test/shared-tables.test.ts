import { connect } from '@ovnkeeper/ovsdb';
import { Sandbox, wire } from '@ovnkeeper/testbed';
import t from 'tap';
import { defineModel, mergeTables, monitoredColumns, Reconciler, ref } from '../src/index.js';
import { kinds, outcomes, startNorthbound } from './support/toy.js';

const nb = await startNorthbound(Sandbox.for(t));
const client = await connect({ name: 'OVN_Northbound' }, { remotes: nb.remote });
t.teardown(() => client.close());

const holder = (kind: string, prefix = '') => ({
  key: (row) => prefix + row.name,
  unit: (row) => row.external_ids[kind] && `${kind}:${row.external_ids[kind]}`,
  columns: ['name'],
  keys: { external_ids: [kind, `${kind}-note`] },
});
const acl = (kind: string, table: string) => ({
  parent: { table, column: 'acls' },
  key: (row, parent) => parent && `${parent.key} ${row.match}`,
  unit: (_row, parent) => (parent?.unit?.startsWith(kind) ? parent.unit : undefined),
  columns: ['match', 'action', 'direction'],
});
const tables = mergeTables([
  { Port_Group: holder('group'), ACL: acl('group', 'Port_Group') },
  { Port_Group: holder('wall', 'wall/'), ACL: acl('wall', 'Port_Group') },
  { Logical_Switch: holder('switch'), ACL: acl('switch', 'Logical_Switch') },
  { Port_Group: { keys: { external_ids: ['extra'] } } },
]);
const rowsOf = (table: string, kind: string, name: string, key = name, more = {}) => [
  {
    table: 'ACL',
    key: `${key} ip`,
    parent: ref(table, key),
    values: { match: 'ip', action: 'drop', direction: 'to-lport' },
  },
  { table, key, values: { name, external_ids: { [kind]: name, ...more } } },
];
const wanted = {
  'group:a': rowsOf('Port_Group', 'group', 'a', 'a', { extra: 'yes' }),
  'wall:b': rowsOf('Port_Group', 'wall', 'b', 'wall/b'),
  'switch:c': rowsOf('Logical_Switch', 'switch', 'c'),
};
const model = defineModel({
  tables,
  load: async () => ({
    now: 0,
    units: () => Object.keys(wanted) as never,
    project: (unit) => ({ rows: wanted[unit] ?? [] }),
  }),
});
const replica = await client.monitor(monitoredColumns(model, client.schema));
const sync = new Reconciler({ client, replica, model, graceMs: 0 });
const group = async (name: string) => (await nb.rows('Port_Group', { name }))[0]!;
const mark = async (name: string, marks: Record<string, string>) =>
  nb.update('Port_Group', (await group(name))._uuid, { external_ids: wire.map(marks) });

await t.test('each rule writes its own rows, under its own parent', async (t) => {
  t.same(Object.values(outcomes(await sync.reconcile('all'))), ['applied', 'applied', 'applied']);
  t.equal((await nb.rows('ACL')).length, 3);
  t.equal((await nb.rows('Logical_Switch'))[0]!.acls.length, 1);
  t.same((await sync.plan('all')).units, []);
});

await t.test("a row has the fields of the rule that claims it, and not another's", async (t) => {
  const strays = { 'group-note': 'x', 'wall-note': 'x', extra: 'x' };
  await Promise.all([mark('a', { group: 'a', ...strays }), mark('b', { wall: 'b', ...strays })]);
  await sync.reconcile('all');
  t.same((await group('a')).external_ids, { group: 'a', 'wall-note': 'x', extra: 'yes' });
  t.same((await group('b')).external_ids, { wall: 'b', 'group-note': 'x', extra: 'x' });
});

await t.test('a later rule adopts its row that has lost the marker', async (t) => {
  await mark('b', {});
  const { units } = await sync.reconcile('all');
  t.same((await group('b')).external_ids, { wall: 'b' });
  t.notOk(kinds({ units }).includes('insert wall/b'));
  t.equal((await group('b')).acls.length, 1);
  t.same((await sync.plan('all')).units, []);
});

await t.test('two claims block both units, and the row stays', async (t) => {
  await mark('a', { group: 'a', wall: 'gone' });
  const before = await nb.dump();
  const report = await sync.reconcile('all');
  t.same(outcomes(report), { 'group:a': 'blocked', 'wall:gone': 'blocked' });
  t.match(report.units[0]!.reason, /two rules claim the Port_Group a/);
  t.same(await nb.dump(), before);
  await mark('a', { group: 'a', extra: 'yes' });
  t.same((await sync.plan('all')).units, []);
});

await t.test("a later rule's row is deleted from its own parent", async (t) => {
  wanted['switch:c'].shift();
  t.same(kinds(await sync.reconcile(['switch:c'])), ['delete c ip']);
  t.equal((await nb.rows('ACL')).length, 2);
});

t.throws(() => mergeTables([{ NAT: { columns: ['type'] } }]), /no rule says whose/);
