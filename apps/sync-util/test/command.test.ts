import { readdir, readFile, writeFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import { stripVTControlCharacters } from 'node:util';
import {
  bin,
  contentDifferences,
  installedSchemas,
  northboundContent,
  run,
  Sandbox,
  wire,
} from '@ovnkeeper/testbed';
import t from 'tap';
import { MODE, startRecorded, sync, syncJson } from './support/command.js';

const sandbox = Sandbox.for(t);
const cloud = await startRecorded(sandbox, 'basic');
const { nb, sql } = cloud;
const healthy = await northboundContent(nb);
const [router] = await nb.rows('Logical_Router');
const port = (await nb.rows('Logical_Switch_Port')).find((row) => row.port_security.length > 0 && row.up)!;
const portSwitch = (await nb.rows('Logical_Switch')).find((row) => row.ports.includes(port._uuid))!;
const STALE = '00000000-0000-4000-8000-000000000001';

t.beforeEach(() => cloud.resetNorthbound());
const drift = async () => contentDifferences(healthy, await northboundContent(nb), [/revision_number$/]);
const unfilterPort = () => nb.update('Logical_Switch_Port', port._uuid, { port_security: wire.set() });
const disableRouter = () => nb.update('Logical_Router', router!._uuid, { enabled: false });
const inShell = (script: string, ...args: string[]) =>
  run('bash', ['-c', script, 'bash', bin('ovnkeeper-sync'), ...cloud.configArgs, ...args]);
const addStalePort = () =>
  nb.insert(
    'Logical_Switch_Port',
    { name: STALE, external_ids: wire.map({ 'neutron:port_name': 'stale' }) },
    { table: 'Logical_Switch', uuid: portSwitch._uuid, column: 'ports' },
  );

await t.test('in a pipe: plain lines with names, old and new values, and exit 0 unless asked', async (t) => {
  await disableRouter();
  const { status, stdout, stderr } = await sync(cloud);
  t.equal(status, 0);
  t.equal(stderr, '');
  t.match(stdout, /^router:\S+ \(router\): ~ Logical_Router neutron-\S+ enabled: false -> true$/m);
  t.match(stdout, /^1 difference in 1 of \d+ resources/m);
  t.equal((await sync(cloud, '--detailed-exitcode')).status, 3);
});

await t.test("on a terminal: a coloured plan by resource, in which users' text cannot act", async (t) => {
  await nb.setKey(
    'Logical_Router',
    router!._uuid,
    'external_ids',
    'neutron:router_name',
    '\x1b[2J\x9b1m\nforged',
  );
  const command = [bin('ovnkeeper-sync'), ...cloud.configArgs].join(' ');
  const env = { TERM: 'xterm-256color', CI: '', FORCE_COLOR: '1' };
  const { stdout } = await run('script', ['-qec', command, '/dev/null'], { env });
  t.ok(stdout.includes('\x1b[32m"router"'));
  t.notOk(stdout.includes('\x1b[2J\x9b') || stdout.includes('\x9b') || stdout.includes('\nforged'));
  t.match(stripVTControlCharacters(stdout), /router:\S+ \(router\)\r\n {2}~ Logical_Router neutron-\w{8}… /);
});

await t.test('JSON and saved plans hold no character that misleads a terminal', async (t) => {
  const [name, file] = ['a\x9b2J\u202eb', sandbox.freshPath('plan')];
  await nb.setKey('Logical_Router', router!._uuid, 'external_ids', 'neutron:router_name', name);
  const { stdout } = await sync(cloud, '--format', 'json', '--save-plan', file);
  for (const text of [stdout, await readFile(file, 'utf8')]) {
    t.notMatch(text, /[\x9b\u202e]/);
    t.equal(JSON.parse(text).units.find(({ changes }) => changes.length > 0).changes[0].from, name);
  }
});

await t.test('a report that cannot be written is a failure, but a reader may leave', async (t) => {
  await disableRouter();
  t.match(await inShell('"$@" >/dev/full'), { status: 1, stderr: /cannot write the output: ENOSPC/ });
  t.match(await inShell('set -o pipefail; "$@" | true', MODE, 'repair'), { status: 0, stderr: /^$/ });
  t.same(await drift(), []);
});

await t.test('a plan that cannot be saved whole leaves the one that was there', async (t) => {
  const file = sandbox.freshPath('plan');
  await writeFile(file, 'reviewed');
  await nb.transact({ op: 'delete', table: 'Logical_Router', where: [] });
  t.match(await inShell('ulimit -f 1; "$@"', '--save-plan', file), {
    status: 1,
    stderr: /cannot save the plan/,
  });
  t.equal(await readFile(file, 'utf8'), 'reviewed');
  t.notOk((await readdir(dirname(file))).some((name) => name.endsWith('.tmp')));
});

await t.test('a read-only SQL server is audited, but nothing is repaired from it', async (t) => {
  await disableRouter();
  await sql.query('SET GLOBAL read_only = 1');
  t.teardown(() => sql.query('SET GLOBAL read_only = 0'));
  t.match(await sync(cloud, MODE, 'repair'), { status: 1, stderr: /read-only/ });
  t.match(await syncJson(cloud), { status: 0, summary: { differences: 1 } });
});

await t.test('differences go to the configured log file too', async (t) => {
  await disableRouter();
  await sync(cloud, '--log-file', sandbox.path('sync.log'));
  t.match(await readFile(sandbox.path('sync.log'), 'utf8'), /WARN.*enabled: false -> true/);
});

await t.test('--only repairs that unit and nothing else, and notices an unknown id', async (t) => {
  await Promise.all([disableRouter(), addStalePort()]);
  await sync(cloud, MODE, 'repair', '--only', router!.name.replace('neutron-', 'router:'));
  t.match((await syncJson(cloud)).changes, [{ kind: 'delete', key: STALE }]);
  t.match(await sync(cloud, '--only', 'security-group:typo'), {
    status: 1,
    stdout: /is the id right/,
    stderr: /neither Neutron nor OVN has securityGroup:typo/,
  });
  const [network] = await sql.query('SELECT id FROM networks LIMIT 1');
  t.equal(
    (await sync(cloud, '--only', `pvlan:${String(network!.id)}`)).status,
    0,
    'a resource may need no rows',
  );
});

await t.test("upstream's plugins select a half", async (t) => {
  await disableRouter();
  await sync(cloud, MODE, 'repair', '--sync_plugin', 'neutron_sb_sync');
  t.equal((await drift()).length, 1);
  await sync(cloud, MODE, 'repair', '--sync_plugin', 'neutron_nb_sync');
  t.same(await drift(), []);
});

await t.test('mode add corrects and inserts, and deletes nothing', async (t) => {
  await Promise.all([unfilterPort(), addStalePort()]);
  await nb.transact({ op: 'delete', table: 'DHCP_Options', where: [] });
  t.match(await syncJson(cloud, MODE, 'add'), { status: 0, mode: 'add', summary: { withheld: 1 } });
  t.same(
    (await syncJson(cloud)).changes.map(({ kind, key }) => [kind, key]),
    [['delete', STALE]],
  );
});

await t.test('SNAT deletions and the foreign children of a deleted parent are shown apart', async (t) => {
  const snat = { type: 'snat', external_ip: '203.0.113.9', logical_ip: '10.9.0.0/24' };
  await nb.insert('NAT', snat, { table: 'Logical_Router', uuid: router!._uuid, column: 'nat' });
  const uuid = await nb.insert('Logical_Switch', {
    name: `neutron-${STALE}`,
    external_ids: wire.map({ 'neutron:network_name': 'x' }),
  });
  await nb.insert(
    'Logical_Switch_Port',
    { name: 'lodger' },
    { table: 'Logical_Switch', uuid, column: 'ports' },
  );
  const { stdout } = await sync(cloud);
  t.match(stdout, /^unmarked SNAT: router:.* - NAT .*10\.9\.0\.0/m);
  t.match(stdout, /^foreign: network:.* - Logical_Switch_Port lodger/m);
});

await t.test('apply does what was reviewed and is still needed, and no more', async (t) => {
  const file = sandbox.freshPath('plan');
  await unfilterPort();
  const stale = await addStalePort();
  t.match((await sync(cloud, MODE, 'repair', '--save-plan', file)).stdout, /^Nothing was changed/m);
  await nb.mutate('Logical_Switch', portSwitch._uuid, ['ports', 'delete', wire.uuid(stale)]);
  await disableRouter();
  const { status, stdout } = await run(bin('ovnkeeper-sync'), ['apply', file, ...cloud.configArgs]);
  t.equal(status, 0);
  t.match(stdout, /^withheld: router:/m);
  t.match(stdout, /^No longer needed as saved, so left out: 1 change/m);
  t.match(await drift(), [/^Logical_Router.* enabled: true -> false/]);
  t.equal((await drift()).length, 1);
});

await t.test("another cloud's plan is refused, whether or not it names its database", async (t) => {
  const file = sandbox.freshPath('plan');
  await disableRouter();
  await sync(cloud, '--save-plan', file);
  const plan = JSON.parse(await readFile(file, 'utf8'));
  t.equal(plan.origin, (await nb.rows('NB_Global'))[0]!._uuid);
  const units = [{ ...plan.units.find(({ unit }) => unit.startsWith('router')), unit: `router:${STALE}` }];
  for (const foreign of [{ origin: STALE }, { origin: undefined, units }]) {
    await writeFile(file, JSON.stringify({ ...plan, ...foreign }));
    t.match(await sync(cloud, 'apply', file), { status: 1, stderr: /another cloud/ });
  }
});

await t.test('on an old copy not even --only deletes, and the advice finishes the repair', async (t) => {
  await addStalePort();
  for (const table of ['Logical_Switch', 'Logical_Switch_Port', 'Logical_Router', 'Port_Group']) {
    for (const { _uuid, external_ids: ids } of await nb.rows(table))
      if (ids['neutron:revision_number'])
        await nb.setKey(table, _uuid, 'external_ids', 'neutron:revision_number', '999');
  }
  const refusal = { status: 1, stderr: /whole cloud.*old copy.*give --force:/ };
  t.match(await sync(cloud, MODE, 'repair', '--only', `port:${STALE}`), refusal);
  t.equal((await nb.rows('Logical_Switch_Port', { name: STALE })).length, 1);
  const [rule] = (await nb.rows('ACL')).filter(({ action }) => action !== 'drop');
  const group = (await nb.rows('Port_Group')).find(({ acls }) => acls.includes(rule!._uuid))!;
  await nb.mutate('Port_Group', group._uuid, ['acls', 'delete', ['uuid', rule!._uuid]]);
  const unit = `securityGroup:${group.external_ids['neutron:security_group_id']}`;
  t.match(await sync(cloud, MODE, 'repair', '--only', unit), { status: 1, stdout: /old copy/ });
  t.notOk(
    (await nb.rows('ACL')).some(({ _uuid }) => _uuid === rule!._uuid),
    'a revoked rule stays away',
  );
  t.equal((await sync(cloud, MODE, 'repair', '--force')).status, 0);
  t.same(await drift(), []);
});

await t.test('undo puts NB back exactly, and reports what it must skip', async (t) => {
  const journal = sandbox.freshPath('journal');
  const stale = await addStalePort();
  const [drop] = await nb.rows('Port_Group', { name: 'neutron_pg_drop' });
  await nb.mutate('Port_Group', drop!._uuid, ['ports', 'insert', wire.uuid(stale)]);
  await nb.transact({ op: 'delete', table: 'Logical_Router', where: [] });
  await unfilterPort();
  const damaged = await nb.dump();
  await sync(cloud, MODE, 'repair', '--journal', journal);
  t.equal((await sync(cloud, 'undo', journal)).status, 0);
  t.same(await nb.dump(), damaged);

  const second = sandbox.freshPath('journal');
  await sync(cloud, MODE, 'repair', '--journal', second);
  await nb.update('Logical_Switch_Port', port._uuid, { port_security: 'fa:16:3e:00:00:09' });
  t.match(await sync(cloud, 'undo', second), {
    status: 1,
    stdout: new RegExp(`^skipped: port:${port.name}`, 'm'),
  });
});

await t.test('undo --only reverses that unit alone', async (t) => {
  const journal = sandbox.freshPath('journal');
  await Promise.all([disableRouter(), unfilterPort()]);
  await sync(cloud, MODE, 'repair', '--journal', journal);
  t.match(await sync(cloud, 'undo', journal, '--only', 'port:typo'), { status: 1, stderr: /port:typo/ });
  await sync(cloud, 'undo', journal, '--only', `port:${port.name}`);
  t.match(await drift(), { length: 1, 0: /port_security/ });
});

await t.test("rebuilds the installed OVN's older schema too", async (t) => {
  await nb.replace({ schema: installedSchemas.northbound });
  t.equal((await sync(cloud, MODE, 'repair')).status, 0);
  t.match(await syncJson(cloud), { summary: { differences: 0, problems: 0 } });
  t.equal((await nb.rows('NAT')).length, 2);
});

await t.test('a repair that leaves something wrong mends the rest and exits 1', async (t) => {
  await nb.setKey('Logical_Router', router!._uuid, 'external_ids', 'neutron:revision_number', '999');
  await Promise.all([disableRouter(), unfilterPort()]);
  t.match(await sync(cloud, MODE, 'repair'), { status: 1, stdout: /^not repaired: router:.*revision 999/m });
  t.equal((await drift()).length, 1);
  t.equal((await sync(cloud, MODE, 'repair', '--force')).status, 0);
  t.same(await drift(), []);
});

await t.test('a plan that restores a metadata port does not show its route as going', async (t) => {
  await sql.query("DELETE FROM ports WHERE device_owner = 'network:distributed'");
  const { changes, sql: repairs } = await syncJson(cloud, MODE, 'repair');
  t.ok(repairs.length > 0);
  t.notOk(changes.some(({ field }) => field === 'options:classless_static_route'));
  t.match(await syncJson(cloud), { summary: { differences: 0 } });
  t.ok(
    (await nb.rows('DHCP_Options')).some(({ options }) =>
      /169.254.169.254/.test(options.classless_static_route),
    ),
  );
});

await t.test('the wrong database is refused before any write, until a flag allows it', async (t) => {
  const tables = (await sql.query('SHOW TABLES'))
    .flatMap((row) => Object.values(row))
    .filter((name) => name !== 'alembic_version');
  await sql.query(`SET foreign_key_checks = 0; ${tables.map(() => 'DELETE FROM ??').join('; ')}`, tables);
  t.match(await sync(cloud, MODE, 'repair'), { status: 1, stderr: /right database.*--allow-mass-deletion/ });
  t.match(await sync(cloud, MODE, 'repair', '--only', `port:${port.name}`), {
    status: 1,
    stderr: /whole cloud/,
  });
  t.same(await drift(), []);
  t.equal((await sync(cloud, MODE, 'repair', '--allow-mass-deletion')).status, 0);
  t.same(
    [await nb.rows('Logical_Switch'), await nb.rows('Logical_Router'), await nb.rows('HA_Chassis_Group')],
    [[], [], []],
  );
});
