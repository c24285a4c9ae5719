import { cp, mkdir, readdir, readFile, stat, writeFile } from 'node:fs/promises';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync, gzipSync } from 'node:zlib';
import {
  bin,
  fixture,
  installedSchemas,
  output,
  Process,
  run,
  Sandbox,
  startCloud,
  waitFor,
  wire,
} from '@ovnkeeper/testbed';
import t from 'tap';
import { ovnkeeper } from './run-command.js';

const SECRET = 'hunter2-sealed';
const NAME = "grüne 网 'port';\n\\! x";
const sandbox = Sandbox.for(t);
const cloud = await startCloud(sandbox, 'plugins', {
  'nova.password': SECRET,
  'DEFAULT.transport_url': `rabbit://neutron:${SECRET}@127.0.0.1:1/`,
  'DEFAULT.control_exchange': '${nova.password}',
  'DEFAULT.agent_down_time': 2,
});
const { sql, nb, sb } = cloud;
const [snapshot, temporary] = [sandbox.path('snapshot'), sandbox.path('tmp')];
await mkdir(temporary);

const syncArgs = (args: string[]) => [bin('ovnkeeper-sync'), ...args];
const sync = (...args: string[]) => run(process.execPath, syncArgs(args), { env: { TMPDIR: temporary } });
async function planOf(...args: string[]) {
  const { stdout, stderr } = await sync(...args, '--format', 'json');
  if (stdout === '') throw new Error(stderr);
  return JSON.parse(stdout);
}
const everything = () => Promise.all([sql.checksums(), nb.dump(), sb.dump()]);

// Secrets wherever they are kept, some drift, and an agent that reports.
await sql.query(`update ports set name = ? where device_owner like 'compute:%'`, [NAME]);
await sql.query('update ipsec_site_connections set psk = ?', [SECRET]);
await sql.query('create table other_plugin (note text); insert into other_plugin values (?)', [SECRET]);
await nb.transact(
  { op: 'insert', table: 'SSL', row: { private_key: SECRET }, 'uuid-name': 'ssl' },
  { op: 'update', table: 'NB_Global', where: [], row: { ssl: ['named-uuid', 'ssl'] } },
);
await sb.setKey('Encap', (await sb.rows('Encap'))[0]!._uuid, 'options', 'psk', SECRET);
await nb.transact({ op: 'update', table: 'Port_Group', where: [], row: { acls: wire.set() } });
const live = await planOf(...cloud.configArgs);
const hourAgo = 'utc_timestamp() - interval 1 hour';
for (const [host, heartbeat] of [
  ['reporting', 'utc_timestamp()'],
  ['silent', hourAgo],
])
  await sql.query(
    `insert into agents (id, agent_type, \`binary\`, topic, host, created_at, started_at, heartbeat_timestamp, configurations)
     values (?, 'Baremetal Node', 'agent', 'none', ?, ${hourAgo}, ${hourAgo}, ${heartbeat}, ?)`,
    [host, host, JSON.stringify({ api_token: SECRET })],
  );

await t.test('a snapshot holds no secret, and writes nothing', async (t) => {
  const before = await everything();
  t.notSame(await sql.query('select psk from ipsec_site_connections'), []);
  t.match(await ovnkeeper([...cloud.configArgs, 'snapshot', snapshot]), {
    status: 0,
    stdout: /^Saved the cloud/,
  });
  t.same(await everything(), before);
  t.equal((await stat(snapshot)).mode & 0o777, 0o700);
  const files = await readdir(snapshot);
  t.same(files.sort(), ['nb.db.gz', 'neutron.sql.gz', 'sb.db.gz', 'snapshot.json']);
  for (const name of files) {
    const bytes = await readFile(join(snapshot, name));
    t.notMatch(
      String(name.endsWith('.gz') ? gunzipSync(bytes) : bytes),
      /hunter2|sandbox-secret|ipsec_site/,
      name,
    );
  }
  t.match(await ovnkeeper([...cloud.configArgs, 'snapshot', snapshot]), {
    status: 1,
    stderr: /exists already/,
  });
  t.same((await readdir(snapshot)).sort(), files);
});

await t.test('with no config file, it gives the plan of the live cloud', async (t) => {
  t.ok(live.summary.differences > 10);
  t.match(JSON.stringify(live), 'grüne 网');
  t.same(await planOf('--snapshot', snapshot), live);
  t.same(await readdir(temporary), []);
});

await t.test('a repair changes only copies, though the config names the live cloud', async (t) => {
  const [before, log] = [await everything(), sandbox.path('live.log')];
  const args = [
    '--snapshot',
    snapshot,
    '--log-file',
    log,
    '--ovn-neutron_sync_mode',
    'repair',
    '--format',
    'json',
  ];
  const { stdout, stderr } = await sync(...cloud.configArgs, ...args);
  t.match(stderr, /Only the copies are changed/);
  t.ok(JSON.parse(stdout).summary.repaired > 0);
  t.same(await everything(), before);
  t.notOk(existsSync(log));
});

await t.test('a dump of all databases and a clustered file give that plan too', async (t) => {
  await sql.query(`create database nova; create view nova.v as select 1;
    create trigger noted before insert on other_plugin for each row set new.note = 'a;b';
    create table blobs (bytes blob); insert into blobs values (x'00ff275c0a3b80')`);
  const dump = await run('sh', [
    '-c',
    'mariadb-dump --no-defaults -uroot -S "$0" --all-databases --routines | base64',
    sql.socket,
  ]);
  const asOfMySql8 = Buffer.from(dump.stdout, 'base64')
    .toString('latin1')
    .replaceAll('CHARSET=utf8mb3 COLLATE=utf8mb3_general_ci', 'CHARSET=utf8mb4 COLLATE=utf8mb4_0900_ai_ci');
  t.match(asOfMySql8, /DEFINER=[^]*USE `nova`/);
  const [sqlFile, nbFile] = [sandbox.path('all.dump'), sandbox.path('clustered.db')];
  await writeFile(sqlFile, gzipSync(Buffer.from(asOfMySql8, 'latin1')));
  await output('ovsdb-tool', ['create-cluster', nbFile, nb.file, `unix:${sandbox.path('raft.sock')}`]);
  const plan = await planOf(
    ...cloud.configArgs,
    '--sql-file',
    sqlFile,
    '--nb-file',
    nbFile,
    '--sb-file',
    sb.file,
  );
  t.same(plan.units, live.units);
});

await t.test(
  'a snapshot of version 1 opens, and its agents are as they were when it was saved',
  async (t) => {
    const { stdout, stderr } = await ovnkeeper([
      '--snapshot',
      fixture('formats/v1/snapshot'),
      'agents',
      'list',
    ]);
    t.match(stderr, /^A rehearsal, on copies: SQL as of 20/);
    t.match(stdout, /^compute1 +Controller +dead/m);
    t.match(stdout, /^compute2 +Controller +behind +2 +\d+ ?s ago/m);
    t.match(stdout, /^reporting +Baremetal Node +alive +- +\d+ ?s ago/m);
    t.match(stdout, /^silent +Baremetal Node +dead/m);
  },
);

await t.test('check finds the same, and does not vouch for liveness', async (t) => {
  const { stdout } = await ovnkeeper([
    '--snapshot',
    fixture('formats/v1/snapshot'),
    'check',
    '--wait',
    '0',
    '--format',
    'json',
  ]);
  const { findings, skipped } = JSON.parse(stdout);
  const dead = findings.filter(({ code }) => code.endsWith('-dead')).map(({ resource }) => resource);
  t.same(dead.sort(), ['host:compute1', 'host:silent']);
  t.match(skipped, [{ check: 'liveness' }]);
});

await t.test('what cannot be rehearsed is refused', async (t) => {
  const [cut, changed, later] = [sandbox.path('cut.db'), sandbox.path('changed'), sandbox.path('later')];
  await writeFile(cut, (await readFile(nb.file)).subarray(0, -20));
  await cp(snapshot, changed, { recursive: true });
  await writeFile(join(changed, 'sb.db.gz'), '');
  await mkdir(later);
  await writeFile(join(later, 'snapshot.json'), '{"format":"ovnkeeper-snapshot","version":2}');
  const saved = ['--snapshot', snapshot];
  const cases: [string[], RegExp][] = [
    [['--nb-file', nb.file, 'check'], /no live database, so it needs --sql-file and --sb-file too/],
    [['--snapshot', '', 'check'], /it does not exist/],
    [['--snapshot', temporary, 'check'], /has no snapshot.json/],
    [['--snapshot', later, 'check'], /version 2 of the format/],
    [['--snapshot', changed, 'check'], /sb.db.gz is not as it was saved/],
    [[...saved, '--nb-file', cut, 'check'], /cut.db: it is damaged or cut off/],
    [
      [...saved, '--nb-file', installedSchemas.southbound, 'check'],
      /holds OVN_Southbound, not OVN_Northbound/,
    ],
    [[...saved, '--sb-file', cloud.configFiles[0]!, 'check'], /neither an OVSDB database nor a schema/],
    [[...saved, 'check', '--ping'], /nothing answers --ping/],
    [[...saved, 'gateways', 'rebalance', '--yes'], /give --dry-run/],
    [[...saved, 'agents', 'delete', 'silent'], /needs a live cloud/],
  ];
  for (const [args, stderr] of cases)
    t.match(await ovnkeeper([...cloud.configArgs, ...args]), { status: 1, stderr }, String(stderr));
  t.match(await sync(...saved, '--journal', sandbox.path('journal')), {
    status: 2,
    stderr: /writes no --journal/,
  });
});

await t.test('a killed rehearsal leaves neither a server nor a file', async (t) => {
  const command = new Process(process.execPath, syncArgs(['--snapshot', snapshot]), {
    env: { TMPDIR: temporary },
  });
  const folder = await waitFor('a server', async () => {
    const [name = ''] = await readdir(temporary);
    return existsSync(join(temporary, name, 'sql.sock')) && join(temporary, name);
  });
  const users = async () => {
    const lines = (await readdir('/proc')).map((pid) =>
      readFile(`/proc/${pid}/cmdline`, 'utf8').catch(() => ''),
    );
    return (await Promise.all(lines)).filter((line) => line.includes(folder));
  };
  t.match((await users()).join(), /--skip-networking/);
  await command.stop('SIGKILL');
  await t.resolves(waitFor('the clean-up', async () => !existsSync(folder) && (await users()).length === 0));
});
