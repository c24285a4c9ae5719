import { createPrivateKey, sign } from 'node:crypto';
import { appendFile, readFile } from 'node:fs/promises';
import { gunzipSync } from 'node:zlib';
import {
  CertificateAuthority,
  CuttingProxy,
  fixture,
  freePort,
  MariaDb,
  Sandbox,
  waitFor,
} from '@ovnkeeper/testbed';
import { sql } from 'kysely';
import t from 'tap';
import { rowsWhere } from '../../src/db/bulk.js';
import { signEd25519 } from '../../src/db/ed25519.js';
import { inSnapshot } from '../../src/db/transactions.js';
import {
  connectDatabase,
  DatabaseError,
  defaultSettings,
  inTransaction,
  probeDatabase,
  type ConnectOptions,
  type Database,
  type Settings,
} from '../../src/index.js';

const sandbox = Sandbox.for(t);
const ca = await CertificateAuthority.create(sandbox);
const intermediate = await CertificateAuthority.create(sandbox, ca);
const identity = await intermediate.issue('sql', 'IP:127.0.0.1');
await appendFile(identity.certFile, await readFile(intermediate.certFile));
const server = await MariaDb.start(sandbox, [
  `--ssl-ca=${ca.certFile}`,
  `--ssl-cert=${identity.certFile}`,
  `--ssl-key=${identity.keyFile}`,
  '--default-time-zone=+09:00',
  '--transaction-isolation=READ-COMMITTED',
  '--sql-mode=NO_BACKSLASH_ESCAPES',
  '--init-connect=SET NAMES latin1, autocommit = 0',
]);
await server.load(gunzipSync(await readFile(fixture('clouds/basic/neutron.sql.gz'))));

async function connect(
  connection = server.url,
  section: Partial<Settings['database']> = {},
  options?: ConnectOptions,
) {
  const db = await connectDatabase(defaultSettings({ database: { connection, ...section } }), options);
  sandbox.defer(() => db.destroy());
  return db;
}

async function failure(attempt: Promise<unknown>) {
  const error = await attempt.then(
    () => undefined,
    (thrown: unknown) => thrown,
  );
  if (!(error instanceof DatabaseError)) throw new Error('expected a DatabaseError', { cause: error });
  if (/\n|secret/.test(error.message)) throw new Error(`not one safe line: ${error.message}`);
  return `${error.reason}: ${error.message}`;
}

const valueOf = async (db: Database, expression: string) =>
  (await sql<{ value: unknown }>`select ${sql.raw(expression)} as value`.execute(db)).rows[0]?.value;
const through = (port: number) => server.url.replace(`:${server.port}/`, `:${port}/`);

await t.test('says in one line why it cannot connect', async (t) => {
  await server.query("CREATE DATABASE blank; GRANT ALL ON blank.* TO neutron@'127.0.0.1'");
  const cases: [string, RegExp][] = [
    [through(await freePort()), /^unreachable: .*127\.0\.0\.1:\d+: connection refused$/],
    [`${server.url}?unix_socket=${sandbox.path('none')}`, /^unreachable: .*no such socket$/],
    [server.url.replace('secret', 'secret-but-wrong'), /^refused: .*wrong user or password/],
    [server.url.replace(/neutron$/, 'nova'), /^refused: .*has no database "nova"/],
    [server.url.replace(/neutron$/, 'blank'), /^schema: .*does not hold Neutron's tables/],
    [`${server.url}?ssl_ca=${sandbox.path('none.pem')}`, /^refused: cannot read a TLS file/],
  ];
  for (const [url, message] of cases) t.match(await failure(connect(url)), message);
});

await t.test('refuses a schema that it does not know', async (t) => {
  await server.query("INSERT INTO alembic_version VALUES ('0123456789ab')");
  t.match(await failure(connect()), /^schema: .*alembic heads are \["0123456789ab",/);
  await server.query(
    "DELETE FROM alembic_version WHERE version_num = '0123456789ab'; ALTER TABLE networks RENAME COLUMN qinq TO q",
  );
  t.match(await failure(connect()), /^schema: .*column networks\.qinq cannot be found/);
  await server.query('ALTER TABLE networks RENAME COLUMN q TO qinq');
});

await t.test('does not wait for ever on a silent server, and recovers', async (t) => {
  const proxy = await CuttingProxy.start(sandbox, `tcp:127.0.0.1:${server.port}`);
  const db = await connect(through(proxy.port), {}, { silenceLimitMs: 2000 });
  proxy.freeze();
  const attempts = [valueOf(db, '1'), connect(`${through(proxy.port)}?connect_timeout=1`)];
  t.match(await Promise.all(attempts.map(failure)), [
    /^unreachable: .*no answer for 2 s$/,
    /^unreachable: .*no answer for 1 s$/,
  ]);
  proxy.thaw();
  t.equal(await valueOf(db, '1'), 1);
  proxy.cutAfter(0);
  t.match(await failure(inSnapshot(db, (snapshot) => valueOf(snapshot, '1'))), /^unreachable: /);
  t.equal(await valueOf(db, '2'), 2);
});

await t.test('checks the certificate of a server that demands TLS', async (t) => {
  await server.query(
    "CREATE USER tls@'127.0.0.1' IDENTIFIED BY 'secret' REQUIRE X509; GRANT SELECT ON neutron.* TO tls@'127.0.0.1'",
  );
  const url = `mysql+pymysql://tls:secret@127.0.0.1:${server.port}/neutron`;
  const client = await ca.issue('client');
  const withKey = `${url}?ssl_cert=${client.certFile}&ssl_key=${client.keyFile}&ssl_verify_cert=true&ssl_verify_identity=true`;
  t.equal(await valueOf(await connect(`${withKey}&ssl_ca=${ca.certFile}`), '1'), 1);
  t.match(await failure(connect(url)), /^refused: .*demands TLS/);
  const stranger = await CertificateAuthority.create(sandbox);
  t.match(
    await failure(connect(`${withKey}&ssl_ca=${stranger.certFile}`)),
    /^refused: .*failed the TLS handshake/,
  );
});

await t.test("trusts the system's store, or an intermediate CA alone", async (t) => {
  t.equal(await valueOf(await connect(`${server.url}?ssl_ca=${intermediate.certFile}`), '1'), 1);
  const url = `${server.url}?ssl_verify_cert=true`;
  t.match(await failure(connect(url)), /^refused: .*failed the TLS handshake/);
  const { SSL_CERT_FILE = '' } = process.env;
  t.teardown(() => void Object.assign(process.env, { SSL_CERT_FILE }));
  process.env.SSL_CERT_FILE = ca.certFile;
  t.equal(await valueOf(await connect(url), '1'), 1);
});

/** A new account, which no other client has logged in to. */
async function account(name: string, host: string, options = '') {
  await server.query(
    `CREATE USER ${name}@'${host}' IDENTIFIED BY 'secret' ${options}; GRANT ALL ON neutron.* TO ${name}@'${host}'`,
  );
  return `mysql+pymysql://${name}:secret@127.0.0.1:${server.port}/neutron`;
}

await t.test('honours unix_socket, bind_address and init_command', async (t) => {
  const local = await connect(`${await account('near', 'localhost')}?unix_socket=${server.socket}`);
  t.equal(await valueOf(local, 'current_user()'), 'near@localhost');
  const url = await account('bound', '127.0.0.7');
  const bound = await connect(`${url}?bind_address=127.0.0.7&init_command=set+%40mark%3D7`);
  t.equal(await valueOf(bound, 'concat(current_user(), " ", @mark)'), 'bound@127.0.0.7 7');
  t.match(await failure(connect(`${url}?bind_address=here`)), /^refused: bind_address/);
});

await t.test('does not wait for what only an operator can mend', async (t) => {
  t.match(await failure(connect(await account('shut', '127.0.0.1', 'ACCOUNT LOCK'))), /^refused: .*locked/);
  t.match(
    await failure(connect(await account('stale', '127.0.0.1', 'PASSWORD EXPIRE'))),
    /^refused: .*password/i,
  );
  t.match(await failure(connect(server.url, { mysql_sql_mode: 'NONSENSE' })), /^refused: .*sql_mode/);
});

await t.test(
  'an ed25519 login is a standard signature where the password has the length of a key',
  async (t) => {
    const pkcs8 = Buffer.from('302e020100300506032b657004220420', 'hex');
    for (const letter of 'abcdefgh') {
      const [password, challenge] = [letter.repeat(32), Buffer.alloc(32, letter.toUpperCase())];
      const key = createPrivateKey({
        key: Buffer.concat([pkcs8, Buffer.from(password)]),
        format: 'der',
        type: 'pkcs8',
      });
      t.strictSame(await signEd25519(password, challenge), sign(null, challenge, key));
    }
  },
);

await t.test('uses TLS unasked where the server offers it, as Neutron does', async (t) => {
  await server.query(
    "CREATE USER any@'127.0.0.1' IDENTIFIED BY 'secret' REQUIRE SSL; GRANT SELECT ON neutron.* TO any@'127.0.0.1'",
  );
  const url = `mysql+pymysql://any:secret@127.0.0.1:${server.port}/neutron`;
  t.equal(await valueOf(await connect(url), '1'), 1);
  t.match(await failure(connect(`${url}?ssl_disabled=true`)), /^refused: .*demands TLS/);
});

await t.test('honours mysql_wsrep_sync_wait on every connection, and waits by default', async (t) => {
  const db = await connect(server.url, { mysql_wsrep_sync_wait: 7 });
  t.strictSame(await Promise.all([1, 2, 3].map(() => valueOf(db, '@@wsrep_sync_wait'))), [7, 7, 7]);
  t.equal(await valueOf(await connect(), '@@wsrep_sync_wait'), 1);
});

await t.test("works in UTC, and keeps text as text, whatever the server's defaults", async (t) => {
  const db = await connect(server.url, { mysql_sql_mode: '' });
  t.equal(await valueOf(db, 'timestampdiff(minute, now(), utc_timestamp())'), 0);
  t.equal(await valueOf(db, "char_length('网络')"), 2);
  t.equal(await valueOf(db, '@@autocommit'), 1);
  t.strictSame(await rowsWhere(db.selectFrom('ports').select('id'), 'name', ["') or 1 -- ", '\\']), []);
});

await t.test('a snapshot shows one moment, from its start', async (t) => {
  const names = await inSnapshot(await connect(), async (snapshot) => {
    await server.query("UPDATE networks SET name = 'later'");
    return snapshot.selectFrom('networks').select('name').orderBy('name').execute();
  });
  t.same(names, [{ name: 'private' }, { name: 'public' }]);
});

await t.test('retries a deadlock', async (t) => {
  const db = await connect();
  let attempts = 0;
  let bothHoldOne = () => {};
  const barrier = new Promise<void>((resolve) => (bothHoldOne = resolve));
  const raise = (first: number, second: number) =>
    inTransaction(db, async (tx) => {
      for (const id of [first, second]) {
        await sql`update standardattributes set revision_number = revision_number + 1 where id = ${id}`.execute(
          tx,
        );
        if (id === first && ++attempts === 2) bothHoldOne();
        await barrier;
      }
    });
  await Promise.all([raise(1, 2), raise(2, 1)]);
  t.equal(attempts, 3);
  t.equal(await valueOf(db, '(select min(revision_number) from standardattributes where id in (1, 2))'), 2);
});

await t.test('queues callers beyond the size of the pool', async (t) => {
  const db = await connect(server.url, { max_pool_size: 1, max_overflow: 1 });
  const sessions = await Promise.all(Array.from({ length: 20 }, () => valueOf(db, 'connection_id()')));
  t.equal(new Set(sessions).size, 2);
});

const rename = (db: Database, name: string) =>
  inTransaction(db, (tx) => tx.updateTable('networks').set({ name }).execute());
const readNetworks = (db: Database) =>
  inSnapshot(db, (snapshot) => snapshot.selectFrom('networks').select(['name', 'qinq']).execute());

await t.test('notices a schema that changes while it is connected', async (t) => {
  const db = await connect();
  t.equal(await probeDatabase(db), undefined);
  for (const use of [readNetworks, () => rename(db, 'wrong')]) {
    await server.query("INSERT INTO alembic_version VALUES ('0123456789ab')");
    t.match(await failure(use(db)), /^schema: .*alembic heads/);
    t.match(await probeDatabase(db), { kind: 'schema', message: /alembic heads/ });
    await server.query("DELETE FROM alembic_version WHERE version_num = '0123456789ab'");
    t.notMatch(JSON.stringify(await readNetworks(db)), 'wrong');
  }
  await server.query('ALTER TABLE networks RENAME COLUMN qinq TO q');
  t.match(await failure(readNetworks(db)), /^schema: .*column networks\.qinq/);
  t.match(await failure(rename(db, 'wrong')), /^schema: /, 'also work that does not need the column');
  t.match(await probeDatabase(db), { kind: 'schema' });
  await server.query('ALTER TABLE networks RENAME COLUMN q TO qinq');
  t.equal(await probeDatabase(db), undefined);
});

await t.test('a transaction sees what was committed before its first read', async (t) => {
  const seen = await inTransaction(await connect(), async (tx) => {
    await server.query("UPDATE networks SET name = 'meanwhile'");
    return valueOf(tx, '(select min(name) from networks)');
  });
  t.equal(seen, 'meanwhile');
});

await t.test('reads from a read-only server, and leaves it when it must write', async (t) => {
  await server.query(
    "CREATE USER admin@'127.0.0.1' IDENTIFIED BY 'secret'; GRANT ALL ON *.* TO admin@'127.0.0.1'",
  );
  await server.query('SET GLOBAL read_only = 1');
  t.teardown(() => server.query('SET GLOBAL read_only = 0'));
  const db = await connect();
  const sessions = () => Promise.all([1, 2, 3].map(() => valueOf(db, 'connection_id()')));
  const before = await sessions();
  t.equal((await readNetworks(db)).length, 2);
  t.equal(await probeDatabase(db, { writes: false }), undefined);
  t.match(await failure(rename(db, 'x')), /^unreachable: .* is read-only$/);
  t.equal(new Set([...before, ...(await sessions())]).size, 6, 'every session is replaced');
  t.match(await probeDatabase(db), { kind: 'read-only' });
  const admin = await connect(`mysql+pymysql://admin:secret@127.0.0.1:${server.port}/neutron`);
  t.match(await probeDatabase(admin), { kind: 'read-only' });
});

await t.test('the probe tells a server that is locked for a backup from one that is silent', async (t) => {
  const proxy = await CuttingProxy.start(sandbox, `tcp:127.0.0.1:${server.port}`);
  const db = await connect(through(proxy.port));
  const admin = await connect(`mysql+pymysql://admin:secret@127.0.0.1:${server.port}/neutron`);
  await admin.connection().execute(async (backup) => {
    await sql`flush tables with read lock`.execute(backup);
    t.match(await probeDatabase(db), { kind: 'paused' });
    await sql`unlock tables`.execute(backup);
  });
  t.equal(await probeDatabase(db), undefined);
  proxy.freeze();
  t.match(await probeDatabase(db, { timeoutMs: 100 }), { kind: 'unreachable' });
  proxy.thaw();
});

await t.test('a stalled transaction loses its locks, while a snapshot may take its time', async (t) => {
  const db = await connect(server.url, { max_pool_size: 1 });
  await rename(db, 'first');
  const networks = await inSnapshot(db, async (snapshot) => {
    const stalled = inTransaction(db, async (tx) => {
      await tx.selectFrom('networks').select('id').forUpdate().execute();
      await server.query("SET innodb_lock_wait_timeout = 15; UPDATE networks SET name = 'heir'");
      await tx.updateTable('networks').set({ name: 'stalled' }).execute();
    });
    t.match(await failure(stalled), /^unreachable: /);
    return snapshot.selectFrom('networks').select('name').execute();
  });
  t.match(networks, [{ name: 'first' }]);
  t.match(await readNetworks(db), [{ name: 'heir' }]);
});

await t.test('replaces a session by its age, however busy it is', async (t) => {
  const db = await connect(server.url, { connection_recycle_time: 1 });
  const first = await valueOf(db, 'connection_id()');
  await t.resolves(waitFor('a new session', async () => (await valueOf(db, 'connection_id()')) !== first));
});

await t.test('takes turns with the last connection that the server has', async (t) => {
  const url = await account('one', '127.0.0.1', 'WITH MAX_USER_CONNECTIONS 1');
  const db = await connect(url);
  const work = Array.from({ length: 30 }, () => valueOf(db, 'connection_id() + sleep(0.01)'));
  t.equal(await probeDatabase(db), undefined);
  t.equal(new Set(await Promise.all(work)).size, 1);
  t.match(await failure(connect(url)), /^unreachable: .*max_user_connections/);
});

await t.test('every SET has literals alone, so that ProxySQL can parse it', async (t) => {
  await server.query("SET GLOBAL log_output = 'TABLE', general_log = 1");
  const db = await connect();
  await inTransaction(db, (tx) => valueOf(tx, '1'));
  await server.query('SET GLOBAL general_log = 0');
  const rows = await server.query<{ argument: string }>(
    "SELECT argument FROM mysql.general_log WHERE argument LIKE BINARY 'set %=%'",
  );
  const statements = rows.map(({ argument }) => argument);
  t.match(statements.join(), /sql_mode.*wait_timeout/);
  t.same(
    statements.filter((text) => !/^set (\w+ = (\d+|'[^']*')(, |$))+$/.test(text)),
    [],
  );
});
