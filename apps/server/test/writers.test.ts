import { bin, output, run, Sandbox, startCloud, startServer, StubNova, waitFor } from '@ovnkeeper/testbed';
import { hostname, userInfo } from 'node:os';
import t from 'tap';

const sandbox = Sandbox.for(t);
const nova = await StubNova.start(sandbox);
const cloud = await startCloud(sandbox, 'basic', { ...nova.overrides, 'ovnkeeper.grace_period': 0 });
const BY = ` by ${userInfo().username}@${hostname()}`;
const MODE = '--ovn-neutron_sync_mode';

/** The comment of each transaction that the northbound database has logged, without the common end. */
async function comments() {
  const records = (await output('ovsdb-tool', ['show-log', cloud.nb.file])).split(/^record \d+: /m);
  return records.map(
    (record) => /"(.*)"/s.exec(record)?.[1]?.replace(BY, '*').replace('\n', ' | ') ?? 'none',
  );
}

async function commentsOf(work: () => Promise<unknown>) {
  const before = (await comments()).length;
  await work();
  return [...new Set((await comments()).slice(before))].sort();
}

const damage = () =>
  cloud.nb.transact({ op: 'update', table: 'NB_Global', where: [], row: { options: ['map', []] } });

await t.test("a repair and an operator's command name themselves in the database's log", async (t) => {
  await damage();
  const repair = () => run(bin('ovnkeeper-sync'), [...cloud.configArgs, MODE, 'repair']);
  t.same(await commentsOf(repair), ['sync repair | ovnkeeper-sync*']);
  const ping = () => run(bin('ovnkeeper'), ['agents', 'list', ...cloud.configArgs]);
  t.same(await commentsOf(ping), ['ovnkeeper (agents list)*']);
});

await t.test('a log that cannot be written stops a repair, and not an audit', async (t) => {
  const sync = (mode: string, ...args: string[]) =>
    run(bin('ovnkeeper-sync'), [...cloud.configArgs, MODE, mode, '--log-dir', sandbox.path('none'), ...args]);
  t.match(await sync('log'), {
    status: 0,
    stdout: /No differences/,
    stderr: /warning: cannot write the log/,
  });
  t.match(await sync('repair'), { status: 1, stderr: /cannot write the log.*--log-dir ''/ });
  t.has(await sync('repair', '--log-dir', '', '--log-file', ''), { status: 0 });
});

await t.test("each of the server's writes names its controller, and no signal harms it", async (t) => {
  await damage();
  await cloud.sql.query("UPDATE ports SET status = 'DOWN' WHERE device_owner = 'compute:nova'");
  const seen = await commentsOf(async () => {
    const server = await startServer(sandbox, cloud);
    server.process.signal('SIGUSR1');
    server.process.signal('SIGUSR2');
    for (const text of ['the state of this server', 'the maintenance tasks are done', 'updated a port'])
      await waitFor(text, () => server.process.stderr.includes(text));
    t.has(await server.process.stop(), { status: 0 });
    t.notMatch(server.process.stderr, /debugger|inspector/i);
  });
  t.same(
    seen.filter((comment) => !/ovnkeeper-server \([a-z-]+\)\*$/.test(comment)),
    [],
  );
  for (const job of ['maintenance-tasks', 'port-revisions'])
    t.match(seen.join(), `ovnkeeper-server (${job})`);
});

await t.test('no signal harms a one-shot command', async (t) => {
  // A stopped database keeps each waiting until the signals have come.
  cloud.nb.process?.signal('SIGSTOP');
  const sessions = async () =>
    (await cloud.sql.query("SELECT 1 FROM information_schema.processlist WHERE user = 'neutron'")).length;
  const before = await sessions();
  const audit = sandbox.spawn(process.execPath, [bin('ovnkeeper-sync'), ...cloud.configArgs, MODE, 'log']);
  await waitFor('it to connect', async () => (await sessions()) > before);
  audit.signal('SIGUSR1');
  audit.signal('SIGUSR2');
  cloud.nb.process?.signal('SIGCONT');
  await waitFor('it to end', () => !audit.running);
  t.has(await audit.stop(), { status: 0, stderr: '' });
});
