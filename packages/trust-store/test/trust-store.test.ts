import { copyFileSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { rootCertificates } from 'node:tls';
import { readmeExample } from '@ovnkeeper/checkout';
import { output, Sandbox } from '@ovnkeeper/testing';
import t from 'tap';
import { readTrustStore, trustStoreReader, type TrustOptions } from '../src/index.js';

const sandbox = Sandbox.for(t);
const [a, b] = [sandbox.path('a.pem'), sandbox.path('b.pem')];
// Nothing is parsed, so two made-up certificates will do.
writeFileSync(a, '-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n');
writeFileSync(b, '-----BEGIN CERTIFICATE-----\nBBBB\n-----END CERTIFICATE-----\n');
const [plain, hashed, empty, gone] = ['plain', 'hashed', 'empty', 'gone'].map((name) =>
  sandbox.path(name),
) as [string, string, string, string];
for (const directory of [plain, hashed, `${plain}/inner`]) mkdirSync(directory);
copyFileSync(a, `${plain}/a.pem`);
copyFileSync(a, `${hashed}/a.pem`);
copyFileSync(b, `${hashed}/0123abcd.0`);
writeFileSync(empty, '');

const names = new Map(
  Object.entries({ a, b }).map(([name, file]) => [readFileSync(file, 'utf8').trim(), name]),
);
const trusted = (options: TrustOptions) =>
  [...new Set(readTrustStore({ env: {}, ...options }).ca.map((pem) => names.get(pem) ?? 'system'))].join();

await t.test('trusts what Python would', async (t) => {
  const like = 'requests';
  const cases: [TrustOptions, string][] = [
    [{ paths: ['', undefined] }, 'system'],
    [{ paths: [a], env: { SSL_CERT_FILE: b, NODE_EXTRA_CA_CERTS: b } }, 'a'],
    [{ paths: [plain] }, 'a'],
    [{ paths: [hashed] }, 'b'],
    [{ env: { SSL_CERT_FILE: a, SSL_CERT_DIR: `${gone}:${hashed}` } }, 'a,b'],
    [{ env: { SSL_CERT_FILE: gone, SSL_CERT_DIR: plain } }, ''],
    [{ env: { REQUESTS_CA_BUNDLE: a, NODE_EXTRA_CA_CERTS: b } }, 'system,b'],
    [{ like, env: { SSL_CERT_FILE: a } }, 'system'],
    [{ like, env: { REQUESTS_CA_BUNDLE: plain, CURL_CA_BUNDLE: b } }, 'a'],
    [{ like, env: { REQUESTS_CA_BUNDLE: '', CURL_CA_BUNDLE: b } }, 'b'],
  ];
  for (const [options, expected] of cases) t.equal(trusted(options), expected, JSON.stringify(options));
});

await t.test('a reader gives the same store until a file changes', async (t) => {
  const file = sandbox.path('rotated.pem');
  copyFileSync(a, file);
  const read = trustStoreReader({ paths: [file] });
  t.equal(read(), read());
  copyFileSync(b, file);
  t.same(
    read().ca.map((pem) => names.get(pem)),
    ['b'],
  );
});

await t.test('never falls back from a path that was named', async (t) => {
  t.throws(() => trusted({ paths: [gone] }), /gone/);
  t.throws(() => trusted({ paths: [empty] }), /no PEM certificate is in .*empty/);
  t.throws(() => trusted({ like: 'requests', env: { REQUESTS_CA_BUNDLE: gone } }), /gone/);
});

await t.test("the README's example runs", async (t) => {
  const example = await readmeExample(sandbox, 'trust-store');
  writeFileSync(sandbox.path('real.pem'), rootCertificates[0] ?? '');
  t.equal(
    await output('node', [example], { env: { MY_CA_FILE: sandbox.path('real.pem') } }),
    '1 authorities\n',
  );
});
