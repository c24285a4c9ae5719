// A firewall and a mirror, written with nothing but what the package exports.
import { inGroup } from '@ovnkeeper/oslo-config';
import { ref, type UnitKey } from '@ovnkeeper/revision-sync';
import { Sandbox, startCloud, wire } from '@ovnkeeper/testbed';
import t from 'tap';
import {
  applySync,
  loadSettings,
  neutronModel,
  openCloud,
  optionsOf,
  ownFields,
  ownTable,
  planSync,
  rowsWhere,
  sqlRevisionStore,
  unitKeyParser,
  type Extension,
  type Source,
} from '../../src/index.js';

t.setTimeout(300_000);

const options = inGroup('guard', {
  sink: { type: 'string', default: '192.0.2.1', help: 'Where mirrors send.' },
} as const);
const unitOf =
  (kind: string) =>
  ({ external_ids }): UnitKey | undefined =>
    external_ids[kind] && `${kind}:${external_ids[kind]}`;
const groups = ownTable('Port_Group', {
  key: (row) => row.name,
  unit: (row) => (fail('rule'), unitOf('wall')(row)),
  columns: ['name'],
  keys: { external_ids: ['wall'] },
});
const mirrors = ownTable('Mirror', {
  key: (row) => row.name,
  unit: unitOf('mirror'),
  columns: ['name', 'sink', 'filter', 'type'],
  keys: { external_ids: ['mirror'] },
});
const portFields = ownFields('Logical_Switch_Port', { keys: { options: ['guarded-by'] } });

let failsIn: string | undefined;
function fail(place: string) {
  if (failsIn === place) throw new Error(`no ${place}`);
}
async function read({ sql }: Source, column: 'id' | 'port_id', ids: readonly string[] | 'all') {
  const table = sql.withTables<{ guards: { id: string; port_id: string } }>().selectFrom('guards');
  return rowsWhere(table.selectAll(), column, ids);
}

const guard: Extension = {
  name: 'guard',
  options,
  tables: [groups, mirrors],
  fields: [portFields],
  links: [
    { table: 'Port_Group', column: 'ports' },
    { table: 'Logical_Switch_Port', column: 'mirror_rules' },
  ],
  kinds: {
    wall: {
      after: 'securityGroup',
      revisionTypes: ['walls'],
      async load(ids, source) {
        const found = (await read(source, 'id', ids)).map(({ id }) => id);
        return {
          ids: () => found,
          project(id) {
            fail('project');
            const rows = found.includes(id)
              ? [groups.row(`wall_${id}`, { name: `wall_${id}`, external_ids: { wall: id } })]
              : [];
            return { rows, related: () => (fail('related'), []) };
          },
        };
      },
    },
    mirror: {
      after: 'port',
      async load(ids, source) {
        const ports = new Map((await read(source, 'id', ids)).map((row) => [row.id, row.port_id]));
        const { sink } = optionsOf(options, source.settings).guard;
        const row = (id: string, portId: string) =>
          mirrors.row(
            id,
            { name: id, sink, filter: 'to-lport', type: 'gre', external_ids: { mirror: id } },
            { memberOf: [{ holder: ref('Logical_Switch_Port', portId), column: 'mirror_rules' }] },
          );
        return {
          ids: () => ports.keys(),
          project: (id) => ({ rows: ports.has(id) ? [row(id, ports.get(id)!)] : [] }),
        };
      },
    },
  },
  additions: {
    async port(ids, source) {
      const guards = new Map((await read(source, 'port_id', ids)).map((row) => [row.port_id, row.id]));
      return (portId) => {
        const id = guards.get(portId);
        if (!id) return undefined;
        fail('addition');
        const memberOf = [{ holder: ref('Port_Group', `wall_${id}`), column: 'ports' }];
        return {
          amends: [portFields.row(portId, { options: { 'guarded-by': id } }, { memberOf })],
          needs: () => [`wall:${id}`],
          related: () => [`mirror:${id}`],
        };
      };
    },
  },
  checks: [
    {
      id: 'count',
      run: async () => (fail('check'), [{ unit: 'wall:W', severity: 'warning', message: 'checked' }]),
    },
  ],
};

const sandbox = Sandbox.for(t);
const servers = await startCloud(sandbox, 'basic', {
  'ovnkeeper.grace_period': 0,
  'guard.sink': '192.0.2.9',
});
const { nb, sql } = servers;
await sql.query(
  "CREATE TABLE guards SELECT 'W' id, id port_id FROM ports WHERE device_owner LIKE 'compute:%' LIMIT 1",
);
const portId = String((await sql.query<{ port_id: string }>('SELECT port_id FROM guards'))[0]?.port_id);
const settings = await loadSettings({ args: servers.configArgs, extensions: [guard] });
const open = (extension = guard) => openCloud(settings, { extensions: [extension] });

async function repair(scope: UnitKey[] | 'all' = 'all', extension = guard) {
  await using cloud = await open(extension);
  const { units } = await cloud.sync.reconcile(scope);
  return units
    .filter(({ outcome }) => outcome === 'blocked')
    .map(({ unit }) => unit)
    .sort();
}
const switchPort = async () => (await nb.rows('Logical_Switch_Port')).find((row) => row.name === portId);
const wall = async () => (await nb.rows('Port_Group')).find((row) => row.name === 'wall_W');
async function state() {
  const port = await switchPort();
  return {
    inWall: Boolean((await wall())?.ports.includes(port?._uuid)),
    mirrors: port?.mirror_rules.length,
    field: port?.options['guarded-by'],
  };
}
const whole = { inWall: true, mirrors: 1, field: 'W' };
async function losePort() {
  const uuid = wire.uuid((await switchPort())!._uuid);
  await nb.transact({
    op: 'mutate',
    table: 'Logical_Switch',
    where: [],
    mutations: [['ports', 'delete', uuid]],
  });
}

await t.test('its rows are made beside those of Neutron, with its options, and its checks run', async (t) => {
  await using cloud = await open();
  const plan = await planSync(cloud, { mode: 'repair' });
  t.match(
    plan.findings.filter(({ unit }) => unit === 'wall:W'),
    [{ message: 'checked' }],
  );
  await applySync(cloud, plan);
  t.strictSame(await state(), whole);
  t.match(await nb.rows('Mirror'), [{ sink: '192.0.2.9' }]);
  t.strictSame(
    (await cloud.sync.plan('all')).units.flatMap(({ changes }) => changes),
    [],
  );
});

await t.test('a port that is inserted again returns into its group, with its mirror', async (t) => {
  await losePort();
  await nb.transact({ op: 'delete', table: 'Port_Group', where: [['name', '==', 'wall_W']] });
  t.strictSame(await repair([`port:${portId}`]), []);
  t.strictSame(await state(), whole);
});

await t.test('while it is off, its rows stay', async (t) => {
  t.strictSame(await repair('all', { ...guard, enabled: () => false }), []);
  t.strictSame(await state(), whole);
});

await t.test('whatever throws, only its own kinds are blocked and nothing of it is lost', async (t) => {
  const everything = ['guard:*', 'mirror:W', 'wall:W'];
  const cases: [string, UnitKey[] | 'all', string[]][] = [
    ['project', 'all', ['wall:W']],
    ['related', ['wall:W', `port:${portId}`], ['wall:W']],
    ['addition', 'all', []],
    ['rule', 'all', ['guard:*', 'mirror:W']],
    ['table', 'all', everything],
  ];
  for (const [place, scope, blocked] of cases) {
    failsIn = place;
    if (place === 'table') await sql.query('RENAME TABLE guards TO gone');
    await nb.update('Logical_Switch_Port', (await switchPort())!._uuid, { enabled: false });
    t.strictSame(await repair(scope), blocked, place);
    t.strictSame(await state(), whole);
    t.equal((await switchPort())?.enabled, true);
  }
  await sql.query('RENAME TABLE gone TO guards');

  failsIn = 'project';
  await losePort();
  await nb.transact({ op: 'delete', table: 'Port_Group', where: [['name', '==', 'wall_W']] });
  t.strictSame(await repair(), ['wall:W'], 'a group that cannot be made holds up no port');
  t.ok(await switchPort());

  failsIn = 'check';
  await using cloud = await open();
  const { findings } = await planSync(cloud, { mode: 'log' });
  t.match(
    findings.filter(({ unit }) => unit === 'guard:count'),
    [{ severity: 'problem', message: 'extension guard failed: no check' }],
  );
  failsIn = undefined;
  await repair();
});

await t.test('the revision loop finds its deleted resources, and settles them', async (t) => {
  await sql.query(
    "DELETE FROM guards; INSERT INTO ovn_revision_numbers (resource_uuid, resource_type, revision_number, created_at) VALUES ('W', 'walls', 0, now())",
  );
  await using cloud = await open();
  const pending = async () =>
    sqlRevisionStore(cloud.db, { walls: 'wall' }).pending(await cloud.sync.observe());
  t.strictSame(await pending(), ['wall:W']);
  await cloud.sync.reconcile(await pending());
  t.strictSame([await wall(), await pending()], [undefined, []]);
});

await t.test(
  'kinds take their place, are read as people type them, and bad ones are refused at once',
  async (t) => {
    const model = (extension: Extension) =>
      neutronModel({ db: undefined as never, settings, chassis: () => [], extensions: [extension] });
    t.equal(
      model(guard).order.join(' '),
      'global network addressGroup securityGroup wall pvlan subnet port mirror dns router floatingIp',
    );
    t.strictSame(['Wall:W', 'port:AB'].map(unitKeyParser([guard])), ['wall:W', 'port:ab']);
    const { load } = guard.kinds!.wall!;
    const bad: [Partial<Extension>, RegExp][] = [
      [{ kinds: { port: { load } } }, /a kind "port" already/],
      [{ kinds: { 'a:b': { load } } }, /cannot name a kind/],
      [{ kinds: { a: { load, after: 'prot' } } }, /"a" comes after "prot"/],
      [{ kinds: { a: { load, after: 'b' }, b: { load, after: 'a' } } }, /after each other/],
      [{ additions: { prot: guard.additions!.port! } }, /no kind "prot"/],
    ];
    for (const [fields, message] of bad) t.throws(() => model({ name: 'bad', ...fields }), message);
  },
);
