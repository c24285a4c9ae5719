// The real server and sync, on a Galera cluster behind haproxy. The subtests build on each other.
import { readFile } from 'node:fs/promises';
import { gunzipSync } from 'node:zlib';
import { connectDatabase, defaultSettings, inTransaction, probeDatabase } from '@ovnkeeper/neutron';
import {
  bin,
  CloudPorts,
  fixture,
  run,
  Sandbox,
  setUp,
  startCloud,
  startServer,
  TestServer,
  waitFor,
} from '@ovnkeeper/testbed';
import { sql } from 'kysely';
import t from 'tap';
import { startGalera, statusOf } from './cluster.js';

const sandbox = Sandbox.for(t);
const cloud = await startCloud(sandbox, 'basic');
await cloud.sql.process?.stop();
const galera = await startGalera(sandbox, gunzipSync(await readFile(fixture('clouds/basic/neutron.sql.gz'))));
const [first, second, third] = galera.nodes;

// The third node is never harmed, so the test reads and writes there.
await third.query('SET GLOBAL wsrep_sync_wait = 1');
const ports = new CloudPorts({ ...cloud, sql: third });
const [original] = await ports.where("p.device_owner = 'compute:nova' AND p.status = 'ACTIVE'");
const copies = await ports.copy(original?.id ?? '', 40);

const useDatabase = (connection: string) =>
  cloud.configure({ 'database.connection': connection, 'ovnkeeper.grace_period': 0 });
const sync = (mode: string) =>
  run(process.execPath, [bin('ovnkeeper-sync'), ...cloud.configArgs, '--ovn-neutron_sync_mode', mode]);
const untilUnready = (server: TestServer, why: RegExp) =>
  waitFor(`/readyz to say ${why}`, async () => {
    const { ready, checks } = await server.readiness();
    if (ready || !why.test(JSON.stringify(checks))) throw new Error(JSON.stringify(checks));
    return true;
  });

async function connect(connection: string) {
  const db = await connectDatabase(defaultSettings({ database: { connection } }));
  sandbox.defer(() => db.destroy());
  return db;
}

let up = false;
/** Turns every copy up, or down, and waits until SQL has it and the revision has reached OVN. */
async function flip() {
  up = !up;
  await cloud.nb.transact(...setUp(copies.values(), up));
  return waitFor('the ports to follow', async () => {
    const rows = await ports.where('p.id IN (?)', [...copies.keys()]);
    const status = up ? 'ACTIVE' : 'DOWN';
    return rows.every((row) => row.status === status && row.carried === row.revision) && rows;
  });
}

await t.test('competing writes on three nodes lose no update', async (t) => {
  await useDatabase(galera.spreadUrl);
  const servers = await Promise.all([1, 2].map(() => startServer(sandbox, cloud)));
  const writers = await Promise.all(galera.nodes.map(({ url }) => connect(url)));
  const before = await flip();

  // As API workers do, each raises the revisions of the ports whose status the servers are changing.
  const FLIPS = 4;
  const raised = new Map(before.map(({ id, revision }) => [id, revision + FLIPS]));
  for (let round = 0; round < FLIPS; round++) {
    const compete = writers.map(async (db) => {
      for (const id of copies.keys()) {
        await inTransaction(db, (tx) =>
          sql`update standardattributes s join ports p on p.standard_attr_id = s.id
            set s.revision_number = s.revision_number + 1 where p.id = ${id}`.execute(tx),
        );
        raised.set(id, (raised.get(id) ?? 0) + 1);
      }
    });
    await Promise.all([flip(), ...compete]);
  }

  const after = await ports.where('p.id IN (?)', [...copies.keys()]);
  t.strictSame(new Map(after.map(({ id, revision }) => [id, revision])), raised);
  let conflicts = 0;
  for (const node of galera.nodes) {
    for (const name of ['wsrep_local_cert_failures', 'wsrep_local_bf_aborts'])
      conflicts += Number(await statusOf(node, name));
  }
  t.ok(conflicts > 0, `Galera refused ${conflicts} commits`);
  for (const server of servers) t.equal((await server.process.stop()).status, 0);
  t.equal((await sync('repair')).status, 0);
});

await t.test('a node that lags is not believed', async (t) => {
  await useDatabase(galera.activeUrl);
  const db = await connect(first.url);
  await first.query("CREATE USER backup@'127.0.0.1'; GRANT ALL ON *.* TO backup@'127.0.0.1'");
  const backup = await connect(first.url.replace(/\/\/.*@/, '//backup@'));
  const { id, server } = await backup.connection().execute(async (session) => {
    await sql`flush tables with read lock`.execute(session);
    // To the first node, this port is a stray row in OVN.
    const [id = ''] = (await ports.copy(original?.id ?? '', 1)).keys();
    t.match(await probeDatabase(db), { kind: 'paused' });
    t.match(await sync('repair'), { status: 1, stderr: /is paused/ });
    const server = await TestServer.spawn(sandbox, [
      ...cloud.configArgs,
      '--ovn-neutron_sync_mode',
      'repair',
    ]);
    await untilUnready(server, /is paused/);
    await sql`unlock tables`.execute(session);
    return { id, server };
  });
  await server.ready();
  await flip();
  t.equal((await sync('repair')).status, 0);
  t.ok(await ports.switchPort(id), 'the new port is still in OVN');
  await server.process.stop();
});

await t.test('a switch-over away from a node that stays up, read-only', async (t) => {
  await galera.prefer(second);
  const server = await startServer(sandbox, cloud);
  t.teardown(() => Promise.all([server.process.stop(), second.query('SET GLOBAL read_only = 0')]));
  await second.query('SET GLOBAL read_only = 1');
  await untilUnready(server, /is read-only/);
  t.equal((await sync('log')).status, 0, 'an audit still runs there');
  await galera.prefer(first);
  await flip();
  await server.ready();
});

await t.test('a node outside the primary component is waited for, and then left', async (t) => {
  const running = await startServer(sandbox, cloud);
  const db = await connect(first.url);
  await first.query("SET GLOBAL wsrep_provider_options = 'gmcast.isolate=1'");
  await untilUnready(running, /primary component/);
  t.match(await probeDatabase(db), { kind: 'not-primary' });
  t.match(await sync('repair'), { status: 1, stderr: /Galera node/ });
  const starting = await TestServer.spawn(sandbox, cloud.configArgs);
  await untilUnready(starting, /Galera node/);

  await galera.prefer(second);
  await Promise.all([running.ready(), starting.ready()]);
  await flip();

  await t.test('and so is one that dies in the middle of the work', async (t) => {
    await galera.prefer(third);
    // Alone, the third node would have no quorum.
    await third.query("SET GLOBAL wsrep_provider_options = 'pc.weight=3'");
    await Promise.all([flip(), second.process?.stop('SIGKILL')]);
    await Promise.all([running.ready(), starting.ready()]);
    const audit = await run(process.execPath, [
      bin('ovnkeeper-sync'),
      ...cloud.configArgs,
      '--ovn-neutron_sync_mode=log',
      '--detailed-exitcode',
    ]);
    t.equal(audit.status, 0, 'nothing differs', audit);
  });
});
