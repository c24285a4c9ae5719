import { defaultSettings } from '@ovnkeeper/neutron';
import {
  bin,
  repositoryRoot,
  run,
  Sandbox,
  startCloud,
  startServer,
  StubNova,
  TestServer,
  waitFor,
} from '@ovnkeeper/testbed';
import { existsSync, mkdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { defaultRoles, parseRoles } from '../src/choose-roles.js';

const sandbox = Sandbox.for(t);
const nova = await StubNova.start(sandbox);
const cloud = await startCloud(sandbox, 'basic', nova.overrides);
const server = (...args: string[]) => run(bin('ovnkeeper-server'), [...cloud.configArgs, ...args]);
const ownRows = () => cloud.sql.query("SELECT 1 FROM ovn_hash_ring WHERE hostname LIKE '%:ovnkeeper'");
const metricsNamedIn = (file: string) =>
  new Set(readFileSync(join(repositoryRoot, file), 'utf8').match(/\bovnkeeper_[a-z_]+/g));
const LOCK = 'ovnkeeper_lock_held{lock="ovn_db_inconsistencies_periodics"}';

await t.test('roles', async (t) => {
  const transport_url = 'rabbit://localhost/';
  t.same(defaultRoles(defaultSettings()), ['events', 'maintenance', 'periodic']);
  t.ok(defaultRoles(defaultSettings({ DEFAULT: { transport_url } })).includes('rpc'));
  t.notOk(defaultRoles(defaultSettings({ DEFAULT: { transport_url, rpc_workers: 0 } })).includes('rpc'));
  t.same(parseRoles(' periodic, events,', ['events']), ['events', 'periodic']);
  for (const text of ['', 'event', 'constructor']) t.throws(() => parseRoles(text), /The roles are/);
});

await t.test('a mistake ends the server with one line, and no secret', async (t) => {
  t.match(await server('--role', 'evnts'), {
    status: 2,
    stderr: /The roles are events, maintenance, periodic, rpc/,
  });
  t.match(await server('--config-file', '/no/such.conf'), {
    status: 1,
    stderr: /^ovnkeeper-server: .*no\/such.conf.*\n$/,
  });
  t.match(await run(bin('ovnkeeper-server'), cloud.configArgs.toSpliced(2, 2)), {
    status: 1,
    stderr: /mechanism_drivers does not include ovn: name both.*\n$/,
  });
  const denied = await server(
    '--database-connection',
    cloud.sql.url.replace('sandbox-secret', 'wrong-secret'),
  );
  t.match(denied, { status: 1, stderr: /ovnkeeper-server: .*denied access.*\n$/ });
  t.notMatch(denied.stderr, /wrong-secret/);
});

await t.test(
  'it waits for databases that are down, says so, and recovers; then it stops cleanly',
  async (t) => {
    await Promise.all([cloud.sql.process?.stop(), cloud.nb.process?.stop()]);
    // Stands in for systemd's helper.
    const [helpers, notified, logFile] = [
      sandbox.path('bin'),
      sandbox.path('notified'),
      sandbox.path('server.log'),
    ];
    mkdirSync(helpers);
    writeFileSync(join(helpers, 'systemd-notify'), `#!/bin/bash\necho "\${!#}" >> ${notified}\n`, {
      mode: 0o755,
    });
    const env = { NOTIFY_SOCKET: sandbox.path('notify.sock'), PATH: `${helpers}:${process.env.PATH}` };
    const waiting = await TestServer.spawn(
      sandbox,
      [...cloud.configArgs, '--log-file', logFile, '--debug'],
      env,
    );

    const checks = async () => (await waiting.readiness()).checks;
    await waitFor(
      'the reasons',
      async () =>
        /cannot reach/.test((await checks()).sql ?? '') &&
        (await checks()).northbound?.includes(cloud.nb.remote),
    );
    t.same(
      await Promise.all(
        ['healthz', 'readyz'].map(async (path) => (await fetch(`${waiting.url}/${path}`)).status),
      ),
      [200, 503],
    );
    t.equal((await waiting.metrics()).get('ovnkeeper_database_ready{database="sql"}'), 0);
    t.notOk(existsSync(notified));

    await Promise.all([cloud.sql.resume(), cloud.nb.resume()]);
    await waiting.ready();
    await waitFor('systemd to hear', () => existsSync(notified));
    await cloud.sb.process?.stop();
    await waitFor('it to be unready', async () => (await checks()).southbound !== 'ok');
    await cloud.sb.resume();
    await waiting.ready();

    t.equal((await ownRows()).length, 1);
    t.same(await waiting.process.stop(), { status: 0, stdout: '', stderr: '' });
    t.same(await ownRows(), []);
    await waitFor(
      'systemd to hear of the stop',
      () => readFileSync(notified, 'utf8') === 'READY=1\nSTOPPING=1\n',
    );
    const log = readFileSync(logFile, 'utf8');
    t.match(log, /waiting for the SQL database.* ready.* stopped/s);
    t.notMatch(log, /sandbox-secret/);
  },
);

await t.test('it stops at once while it is still waiting', async (t) => {
  const waiting = await TestServer.spawn(sandbox, [
    ...cloud.configArgs,
    '--ovn-ovn_nb_connection',
    `unix:${sandbox.path('none')}`,
  ]);
  await waitFor('the listener', () => waiting.readiness());
  t.has(await waiting.process.stop(), { status: 0 });
});

await t.test('every metric that the alerts, the dashboard and the manual name exists', async (t) => {
  const running = await startServer(Sandbox.for(t), cloud);
  await waitFor('the lock', async () => (await running.metrics()).get(LOCK));
  const text = await (await fetch(`${running.url}/metrics`)).text();
  for (const file of [
    'deploy/prometheus-alerts.yml',
    'deploy/grafana-dashboard.json',
    'docs/monitoring.md',
    'docs/check.md',
  ]) {
    // This server has no broker, and is no metadata agent.
    const named = [...metricsNamedIn(file)].filter((name) => !/^ovnkeeper_(rpc|metadata)_/.test(name));
    t.ok(named.length > 5);
    t.same(
      named.filter((name) => !text.includes(`# TYPE ${name} `)),
      [],
      file,
    );
  }
});

await t.test("a server without the maintenance role leaves Python's lock alone", async (t) => {
  const running = await startServer(Sandbox.for(t), cloud, ['--role', 'events,periodic']);
  t.notOk((await running.metrics()).has(LOCK));
});

await t.test('a sync on the host of live workers neither joins nor cleans the ring', async (t) => {
  await cloud.sql.query(`INSERT INTO ovn_hash_ring VALUES
    ('python', 'mechanism_driver', 'controller', NOW(), NOW()), ('ours', 'g', 'controller:ovnkeeper', NOW(), NOW())`);
  const ring = () => cloud.sql.query('SELECT * FROM ovn_hash_ring ORDER BY node_uuid');
  const before = await ring();
  const repair = [...cloud.configArgs, '--ovn-neutron_sync_mode', 'repair'];
  t.has(await run(bin('ovnkeeper-sync'), repair), { status: 0 });
  t.same(await ring(), before);
  await cloud.sql.query('DELETE FROM ovn_hash_ring');
});

await t.test('a dry run of every role logs a repair, and writes nothing', async (t) => {
  await cloud.sql.query("UPDATE ports SET status = 'DOWN' WHERE device_owner = 'compute:nova'");
  await cloud.nb.transact({ op: 'update', table: 'NB_Global', where: [], row: { options: ['map', []] } });
  const state = async () => [
    await cloud.sql.checksums(),
    statSync(cloud.nb.file).size,
    statSync(cloud.sb.file).size,
  ];
  const before = await state();
  const shadow = await startServer(sandbox, cloud, [
    '--dry-run',
    '--role',
    'events,maintenance,periodic,rpc',
  ]);
  for (const text of [
    'leaves out the rpc role',
    'would update a port',
    'network-vif-plugged',
    'ignore_lsp_down',
  ]) {
    await waitFor(text, () => shadow.process.stderr.includes(text));
  }
  t.same(await state(), before);
  t.has(await shadow.process.stop(), { status: 0 });
  t.same([await state(), nova.writes], [before, []]);
});
