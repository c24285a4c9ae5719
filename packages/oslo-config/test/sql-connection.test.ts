import { fixture, sampleDeployments } from '@ovnkeeper/checkout';
import { Sandbox } from '@ovnkeeper/testing';
import fc from 'fast-check';
import { writeFileSync } from 'node:fs';
import t from 'tap';
import { loadConfig, resolveSqlConnection } from '../src/index.js';
import { parseSqlUrl } from '../src/sql-url.js';

const sandbox = Sandbox.for(t);
const resolve = (query: string, connection_parameters = '') =>
  resolveSqlConnection({ connection: `mysql+pymysql://u:p@db/neutron?${query}`, connection_parameters });

await t.test('URLs are read as SQLAlchemy reads them', async (t) => {
  t.strictSame(parseSqlUrl('mysql://u:a/b?c#d+%zz@[2001:db8::1]:3307/n?x=1&empty'), {
    scheme: 'mysql',
    user: 'u',
    password: 'a/b?c#d+%zz',
    host: '2001:db8::1',
    port: 3307,
    database: 'n',
    query: { x: '1' },
  });
  const property = fc.property(fc.string({ unit: 'grapheme' }), (password) => {
    return parseSqlUrl(`mysql://u:${encodeURIComponent(password)}@db/n`).password === password;
  });
  t.doesNotThrow(() => fc.assert(property, { seed: 3 }));
});

await t.test("the sample deployments' URLs read as in SQLAlchemy", async (t) => {
  const options = { 'database.connection': { type: 'string', default: '' } } as const;
  for (const [name, { args, sql_url }] of sampleDeployments('server')) {
    const config = await loadConfig({ options, args, cwd: fixture('configs') });
    const parts = Object.entries(parseSqlUrl(config.get('database.connection')));
    t.strictSame(
      Object.fromEntries(parts.map(([part, value]) => [part, value ?? null])),
      { scheme: 'mysql+pymysql', ...sql_url },
      name,
    );
  }
});

await t.test('a bad URL is refused without being repeated', async (t) => {
  const cases = [
    [undefined, /is not set/],
    ['hunter2', /is not a URL/],
    ['mysql://u:hun@ter2@db/n', /write it as %40$/],
    ['mysql://u:hunter2/n', /bad port number$/],
    ['mysql://u:hunter2@db', /names no database$/],
    ['postgresql://u:hunter2@db/n', /is for postgresql/],
  ] as const;
  for (const [connection, message] of cases) {
    const error = await resolveSqlConnection({ connection }).catch((error) => error);
    t.match(error, { name: 'ConfigError', message });
    t.notMatch(error.message, /ter2/);
  }
});

await t.test('TLS is verified when there is a CA, unless the URL says otherwise', async (t) => {
  const checks = async (query: string) => {
    const { tls } = await resolve(query);
    return tls && [tls.verifyCertificate, tls.verifyIdentity];
  };
  t.equal(await checks('charset=utf8'), undefined);
  t.equal(await checks('ssl_ca=/ca&ssl_disabled=true'), undefined);
  t.strictSame(await checks('ssl_ca=/ca&ssl_verify_cert'), [true, true]);
  t.strictSame(await checks('ssl_ca=/ca&ssl_check_hostname=false'), [true, false]);
  t.strictSame(await checks('ssl_ca=/ca&ssl_verify_cert=False'), [false, false]);
  t.strictSame(await checks('ssl_ca=/ca&ssl_verify_cert=True'), [true, false]);
  t.strictSame(await checks('ssl_cert=/cert&ssl_key=/key'), [false, false]);
  t.strictSame(await checks('ssl_verify_identity=true'), [true, true]);
});

await t.test('TLS is preferred over TCP when the URL says nothing of it', async (t) => {
  t.equal((await resolve('charset=utf8')).prefersTls, true);
  for (const query of ['ssl_disabled=true', 'ssl_ca=/ca', 'unix_socket=/run/db.sock']) {
    t.equal((await resolve(query)).prefersTls, false, query);
  }
});

await t.test('connection_parameters add to the query', async (t) => {
  t.match(await resolve('ssl_ca=/ca', 'unix_socket=/run/db.sock&connect_timeout=3'), {
    socketPath: '/run/db.sock',
    connectTimeoutMs: 3000,
    tls: { caFile: '/ca' },
  });
});

await t.test('a client file supplies what the URL leaves out', async (t) => {
  t.match(await resolve(`read_default_file=${fixture('configs/rhoso/my.cnf')}`), {
    tls: { caFile: '/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem', verifyIdentity: true },
  });
  const path = sandbox.path('my.cnf');
  writeFileSync(
    path,
    '[client]\nport=1\n[tripleo]\r\nuser = other\r\npassword = "s#t"\r\nport=3310\r\n#ssl\r\n',
  );
  const connection = `mysql://u@db/n?read_default_file=${path}&read_default_group=tripleo`;
  t.hasStrict(await resolveSqlConnection({ connection }), {
    user: 'u',
    password: 's#t',
    port: 3310,
    tls: undefined,
  });
});

await t.test('a missing client file fails, since it may have asked for TLS', async (t) => {
  await t.rejects(resolve(`read_default_file=${sandbox.path('gone')}`), {
    message: /gone: it does not exist/,
  });
});

await t.test('no parameter for security is passed over, and a client file weakens nothing', async (t) => {
  const path = sandbox.path('tls.cnf');
  const withFile = (lines: string) => {
    writeFileSync(path, `[client]\n${lines}`);
    return resolve(`read_default_file=${path}`);
  };
  const checked = { verifyCertificate: true, verifyIdentity: true };
  for (const line of [
    'ssl-disabled',
    'ssl-verify-cert=0',
    'ssl-verify-cert',
    'ssl-check-hostname=0',
    'ssl-mode=DISABLED',
  ])
    t.match((await withFile(`ssl-ca=/ca\n${line}`)).tls, checked, line);
  t.match((await withFile('ssl-mode=VERIFY_IDENTITY')).tls, checked);
  t.match(await withFile('ssl-cert=/c\nssl-password=p\nbind-address=192.0.2.1'), {
    bindAddress: '192.0.2.1',
    tls: { keyPassword: 'p' },
  });
  t.match((await resolve('ssl_mode=verify_identity')).tls, checked);
  t.match((await resolve('ssl_mode=REQUIRED')).tls, { verifyCertificate: false });
  for (const name of ['ssl_crl', 'sslmode', 'ssl-ca', 'tls_versions', 'server_public_key', 'ssl_mode'])
    await t.rejects(resolve(`${name}=x`), { name: 'ConfigError', message: new RegExp(name) });
});
