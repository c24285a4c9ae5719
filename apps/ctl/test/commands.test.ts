import { connectNorthbound, loadSettings, ringNode } from '@ovnkeeper/neutron';
import {
  bin,
  documentedUser,
  fixture,
  repositoryRoot,
  run,
  Sandbox,
  startCloud,
  waitFor,
  wire,
} from '@ovnkeeper/testbed';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { createServer, type AddressInfo } from 'node:net';
import { join } from 'node:path';
import t from 'tap';
import { ovnkeeper } from './run-command.js';

const sandbox = Sandbox.for(t);
const cloud = await startCloud(sandbox, 'full');
const offline = (...args: string[]) => ovnkeeper(args);
const ctl = (...args: string[]) => offline(...cloud.configArgs, ...args);
const json = async (...args: string[]) => JSON.parse((await ctl(...args, '--format', 'json')).stdout);
const chassisOn = async (hostname: string) => (await cloud.sb.rows('Chassis', { hostname }))[0];
const generation = async () => (await cloud.nb.rows('NB_Global'))[0];

await cloud.configure({ 'database.connection': await documentedUser(cloud.sql, 'agents delete') });
await cloud.sql.query(
  `INSERT INTO agents (id, agent_type, \`binary\`, topic, host, created_at, started_at, heartbeat_timestamp, configurations)
   VALUES ('sriov', 'NIC Switch agent', 'neutron-sriov-nic-agent', 'N/A', ?, '2020-01-01', '2020-01-01', '2020-01-01', '{}')`,
  ['odd\x1b[2Jhost'],
);

await t.test('agents list tells behind from dead, and pings unless told not to', async (t) => {
  const { _uuid = '', nb_cfg } = (await generation()) ?? { nb_cfg: 0 };
  await cloud.nb.update('NB_Global', _uuid, { nb_cfg: nb_cfg + 5 });
  for (const [host, nb_cfg_timestamp] of [
    ['compute1', Date.now() + 3_600_000],
    ['compute2', 1],
  ] as const) {
    const where = [['name', '==', (await chassisOn(host))?.name]];
    await cloud.sb.transact({
      op: 'update',
      table: 'Chassis_Private',
      where,
      row: { nb_cfg, nb_cfg_timestamp },
    });
  }

  const { stdout } = await ctl('agents', 'list', '--no-ping');
  t.match(stdout, /^compute1 +Controller +behind +5 /m);
  t.match(stdout, /^compute2 +Controller +dead +5 /m);
  t.match(stdout, /^odd\\u001b\[2Jhost +NIC Switch +dead /m);
  t.equal((await generation())?.nb_cfg, nb_cfg + 5);

  t.match(stdout, (await chassisOn('compute1'))?.name);
  const narrow = await ovnkeeper([...cloud.configArgs, 'agents', 'list', '--no-ping'], { columns: 80 });
  t.same(
    narrow.stdout.split('\n').filter((line) => line.length > 80),
    [],
  );
  t.match(narrow.stdout, /^compute2 +Controller +dead[^]*The ID column does not fit/m);

  const shown = async (...flags: string[]) => {
    const lines = (await ctl('agents', 'list', '--no-ping', ...flags)).stdout.trimEnd().split('\n');
    return [...new Set(lines.slice(1).map((line) => line.split(/  +/)[2]!))].sort();
  };
  t.strictSame(await shown('--state', 'behind'), ['behind']);
  t.strictSame(await shown('--state', 'alive,dead', '--state', 'behind'), ['behind', 'dead']);
  t.strictSame(await json('agents', 'list', '--no-ping', '--state', 'behind', '--host', 'compute2'), []);
  t.match(await ctl('agents', 'list', '--state', 'down'), { status: 2, stderr: /The states are alive, / });

  const agents = await json('agents', 'list', '--host', 'compute2');
  t.match(agents[0], { agent_type: 'OVN Controller agent', host: 'compute2', alive: false });
  t.equal((await generation())?.nb_cfg, nb_cfg + 6);
});

await t.test(
  'agents list takes a short host name, and waits to call a silent metadata agent dead',
  async (t) => {
    const chassis = await chassisOn('compute1');
    const where = [['name', '==', chassis?.name]];
    const [saved] = await cloud.sb.rows('Chassis_Private', { name: chassis?.name });
    const nb_cfg = (await generation())?.nb_cfg;
    const ids = { 'neutron:ovn-metadata-id': 'silent', 'neutron:ovn-metadata-sb-cfg': `${nb_cfg - 3}` };
    const set = (hostname: string, { external_ids, ...row }: Record<string, unknown>) =>
      cloud.sb.transact(
        { op: 'update', table: 'Chassis', where, row: { hostname } },
        {
          op: 'update',
          table: 'Chassis_Private',
          where,
          row: { ...row, external_ids: wire.map(external_ids as never) },
        },
      );
    t.teardown(() => set('compute1', { nb_cfg, external_ids: saved?.external_ids }));
    await set('hv040.rack2.example', { nb_cfg, nb_cfg_timestamp: Date.now() - 13_000, external_ids: ids });

    const list = async (host: string) => (await ctl('agents', 'list', '--no-ping', '--host', host)).stdout;
    t.match(await list('hv040'), /^hv040.rack2.example +Metadata +dead +3 +unknown /m);
    t.match(await list('hv040.rack2'), /^hv040.rack2.example +Controller +alive /m);
    t.equal(await list('hv04'), "None of the cloud's agents matches.\n");
  },
);

await t.test('agents delete removes a dead agent at once, and a live one only with --yes', async (t) => {
  const [live, dead] = [(await chassisOn('compute1'))?.name, (await chassisOn('compute2'))?.name];
  t.match(await ctl('agents', 'delete', live), { status: 1, stderr: /is alive.*--yes/ });
  t.match(await ovnkeeper([...cloud.configArgs, 'agents', 'delete', live], { typed: 'no\r' }), {
    status: 1,
    stderr: /\[y\/N\][^]*Nothing was changed/,
  });
  t.ok(await chassisOn('compute1'));
  t.match(await ctl('agents', 'delete', live, '--yes'), {
    status: 0,
    stdout: /^Deleted OVN Controller agent/,
  });
  t.match(await json('agents', 'delete', dead), [{ id: dead }]);
  t.strictSame([await chassisOn('compute1'), await chassisOn('compute2')], [undefined, undefined]);

  t.match(await ctl('agents', 'delete', 'sriov'), { status: 0 });
  t.match(await ctl('agents', 'delete', 'sriov'), {
    status: 1,
    stderr: 'ovnkeeper: Agent sriov could not be found.\n',
  });
});

await t.test('ring shows ages and shares', async (t) => {
  await cloud.sql.query('DELETE FROM ovn_hash_ring');
  for (const [host, age] of [
    ['fresh', -600],
    ['stale', 7200],
  ] as const) {
    const { id, group, hostname } = ringNode('ovnkeeper', host, 1);
    await cloud.sql.query(
      `INSERT INTO ovn_hash_ring (node_uuid, group_name, hostname, created_at, updated_at)
       VALUES (?, ?, ?, now(), now() - INTERVAL ? SECOND)`,
      [id, group, hostname, age],
    );
  }
  t.match(
    (await ctl('ring')).stdout,
    /fresh:ovnkeeper +live +0s ago +100 .*\n.*stale:ovnkeeper +expired +2h ago +0 /,
  );
});

await t.test('top, in a pipe, gives one reading with the lock and the drift', async (t) => {
  const [port] = await cloud.nb.rows('Logical_Switch_Port', { type: '' });
  await cloud.nb.update('Logical_Switch_Port', port?._uuid ?? '', { addresses: 'unknown' });
  const { status, stdout } = await ctl('top');
  t.equal(status, 0);
  t.match(stdout, /^Ring: 1 live, 1 expired\n(.|\n)*^Lock: nobody holds(.|\n)*^Gateways: \d+ chassis/m);
  t.match(stdout, `port:${port?.name}`);

  const client = await connectNorthbound(await loadSettings(cloud.configFiles));
  t.teardown(() => client.close());
  const reading = await client.whileLocked('ovn_db_inconsistencies_periodics', async (lost) => {
    const { lock } = await json('top');
    return [lock.value.held, lost.aborted];
  });
  t.strictSame(reading, [true, false]);
});

await t.test('top draws on a narrow terminal, and gives it back on q', async (t) => {
  const command = ['stty cols 80 rows 24;', 'node', bin('ovnkeeper'), ...cloud.configArgs, 'top'].join(' ');
  const keys = sandbox.path('keys');
  await run('mkfifo', [keys]);
  const script = 'exec 3<>"$1"; exec script -qefc "$0" /dev/null <&3';
  const terminal = sandbox.spawn('sh', ['-c', script, command, keys], { env: { CI: 'false' } });
  await waitFor('the audit on the screen', () => terminal.stdout.includes('resources differ'), 300_000);
  writeFileSync(keys, 'q');
  const { status, stdout } = await terminal.finished;
  t.equal(status, 0);
  t.ok(stdout.includes('\x1b[?1049l'));
});

await t.test('config shows origins and masks secrets', async (t) => {
  const folder = fixture('configs/rhoso');
  const args = [
    'config',
    '--offline',
    '--config-file',
    `${folder}/neutron.conf`,
    '--config-dir',
    `${folder}/neutron.conf.d`,
  ];
  const { stdout } = await offline(...args, '--ovn-localnet_learn_fdb');
  t.match(stdout, /^agent_down_time = 300 +# .*\.conf:\d+$/m);
  t.match(stdout, /^localnet_learn_fdb = true +# --ovn-localnet_learn_fdb$/m);
  t.match(stdout, /^connection = mysql\+pymysql:\/\/neutron_7c1e:\*{4}@/m);
  const asJson = (await offline(...args, '--changed', '--format=json')).stdout;
  t.ok(JSON.parse(asJson).options.every(({ origin }) => origin.kind === 'file'));
  t.notMatch(stdout + asJson, /madeUp/);
});

await t.test("config shows Neutron's release, and does without it if a database is silent", async (t) => {
  t.match((await ctl('config')).stdout, /^# Neutron 2026\.2: the schema is that of 2026\.2\.$/m);
  t.match(await json('config'), { release: { name: '2026.2' }, releaseOptions: [] });

  let callers = 0;
  const silent = createServer((socket) => void (callers++, socket.resume())).listen(0, '127.0.0.1');
  t.teardown(() => void silent.close());
  await once(silent, 'listening');
  const { port } = silent.address() as AddressInfo;
  const file = sandbox.path('silent.conf');
  writeFileSync(
    file,
    `[database]\nconnection = mysql+pymysql://neutron:hunter2hunter2@127.0.0.1:${port}/neutron\n`,
  );
  const sql = ['--config-file', file];
  for (const flag of ['--offline', '--changed']) await ctl('config', flag, ...sql);
  t.equal(callers, 0, 'these connect to nothing');

  const results = await Promise.all(
    [sql, ['--ovn-ovn_nb_connection', `tcp:127.0.0.1:${port}`]].map((flags) => ctl('config', ...flags)),
  );
  for (const { status, stdout, stderr } of results) {
    t.strictSame([status, stderr], [0, '']);
    t.match(stdout, new RegExp(`^# Neutron's release is not known: .*${port}[^]*^agent_down_time = `, 'm'));
    t.notMatch(stdout, /hunter2/);
  }
});

await t.test('config lists every bad value, and fails', async (t) => {
  const path = sandbox.path('bad.conf');
  writeFileSync(path, '[ovn]\nbfd_mult = 0\n[nova]\npassword = pa$sword\n');
  const { status, stdout, stderr } = await offline('config', '--config-file', path);
  t.equal(status, 1);
  t.match(stdout, /^bfd_mult = <invalid>/m);
  t.match(stderr, /bad.conf:2: \[ovn\] bfd_mult must be at least 1.*bad.conf:4: \[nova\] password/);
});

await t.test('the sample files are current', async (t) => {
  for (const [file, args] of [
    ['ovnkeeper', []],
    ['ovnkeeper-metadata-agent', ['--metadata-agent']],
  ] as const) {
    const shipped = readFileSync(join(repositoryRoot, `deploy/${file}.conf.sample`), 'utf8');
    const command = ['config', '--sample', ...args];
    t.equal(shipped, (await offline(...command)).stdout, `made by: ovnkeeper ${command.join(' ')}`);
  }
});

await t.test('bad flags exit 2, and a database that is away gives one line', async (t) => {
  t.match(await ctl('ring', '--ovn-neutron_sync_mode', 'fix'), { status: 2, stderr: /must be one of/ });
  t.match(await ctl('agents', 'delete'), { status: 2 });
  await cloud.sb.process?.stop();
  const real = await run('node', [bin('ovnkeeper'), ...cloud.configArgs, 'agents', 'list']);
  t.match(real, { status: 1, stdout: /^$/, stderr: /^ovnkeeper: [^\n]+\n$/ });
  t.match(await ctl('top'), {
    status: 1,
    stdout: /^Ring: 1 live/,
    stderr: /could not read: agents, gateways, drift/,
  });
});
