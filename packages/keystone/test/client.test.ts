import {
  CertificateAuthority,
  output,
  readmeExample,
  Sandbox,
  StubKeystone,
  StubPlacement,
  waitFor,
} from '@ovnkeeper/testbed';
import { copyFileSync, readFileSync } from 'node:fs';
import t, { type Test } from 'tap';
import { clientFromConfig, createClient, type ClientOptions, type ClientSection } from '../src/index.js';

const list = { method: 'GET', path: '/resource_providers' } as const;

async function start(t: Test) {
  const sandbox = Sandbox.for(t);
  const keystone = await StubKeystone.start(sandbox);
  const service = await StubPlacement.start(sandbox, { keystone });
  keystone.endpoints = [{ service: 'placement', url: `${service.url}/` }];
  const clock = { now: 0 };
  const auth = {
    type: 'password',
    authUrl: keystone.url,
    user: { id: 'u' },
    password: keystone.secret,
  } as const;
  const open = (options: Partial<ClientOptions> = {}) => {
    const client = createClient({ service: 'placement', auth, now: () => clock.now, ...options });
    sandbox.defer(() => client.close());
    return client;
  };
  const fromConfig = (section: ClientSection) => {
    const client = clientFromConfig({ auth_url: keystone.url, ...section }, 'placement');
    sandbox.defer(() => client?.close());
    return client;
  };
  return { sandbox, keystone, service, clock, open, fromConfig };
}

await t.test('a burst of requests shares one login, and one renewal after a revocation', async (t) => {
  const { keystone, open } = await start(t);
  const client = open();
  const burst = async () =>
    new Set(await Promise.all(Array.from({ length: 20 }, async () => (await client.request(list)).status)));
  t.strictSame(await burst(), new Set([200]));
  t.equal(keystone.requests.length, 1);
  keystone.tokens.clear();
  t.strictSame(await burst(), new Set([200]));
  t.equal(keystone.requests.length, 2);
});

await t.test('a status is an answer, and a lasting 401 is repeated only once', async (t) => {
  const { service, open } = await start(t);
  const client = open();
  service.intercept = () => ({ status: 503, body: { busy: true } });
  t.hasStrict(await client.request(list), { status: 503, body: { busy: true } });
  service.intercept = () => ({ status: 401 });
  t.equal((await client.request(list)).status, 401);
  service.intercept = () => ({ status: 302, headers: { location: `${service.url}/elsewhere` } });
  t.equal((await client.request(list)).status, 302);
  t.equal(service.requests.length, 4);
});

await t.test('a token is renewed early, and serves to its end while Keystone is away', async (t) => {
  const { keystone, clock, open } = await start(t);
  const client = open();
  for (clock.now of [0, 3_470_000, 3_490_000]) await client.request(list);
  t.equal(keystone.requests.length, 2);
  await keystone.stop();
  clock.now += 3_590_000;
  t.equal((await client.request(list)).status, 200);
  clock.now += 20_000;
  await t.rejects(client.request(list), { reason: 'unreachable', message: /^cannot reach/ });
  await keystone.resume();
  t.equal((await client.request(list)).status, 200);
});

await t.test(
  'the endpoint is chosen by region and interface, from a fresh catalog after a failure',
  async (t) => {
    const { sandbox, keystone, service, clock, open } = await start(t);
    const client = open({ region: 'two', interfaces: ['internal', 'public'] });
    await t.rejects(client.request(list), { reason: 'no-endpoint', message: /placement in region two$/ });

    const gone = await StubPlacement.start(sandbox);
    await gone.stop();
    clock.now += 60_000;
    keystone.endpoints.push({ service: 'placement', region: 'two', url: gone.url });
    await t.rejects(client.request(list), { reason: 'unreachable', message: /^cannot reach/ });

    keystone.endpoints.push({ service: 'placement', region: 'two', interface: 'internal', url: service.url });
    t.equal((await client.request(list)).status, 200);
  },
);

await t.test('an outage of the service costs one login a minute, and not the token', async (t) => {
  const { keystone, service, clock, open } = await start(t);
  const client = open();
  await service.stop();
  for (; clock.now < 100_000; clock.now += 10_000) await t.rejects(client.request(list));
  t.equal(keystone.requests.length, 3);
  await keystone.stop();
  clock.now += 60_000;
  await t.rejects(client.request(list));
  await service.resume();
  t.equal((await client.request(list)).status, 200);
});

await t.test(
  "takes an intermediate CA from the given environment, and the section's limits on TLS",
  async (t) => {
    const sandbox = Sandbox.for(t);
    const ca = await CertificateAuthority.create(sandbox, await CertificateAuthority.create(sandbox));
    const { keyFile, certFile } = await ca.issue('server', 'IP:127.0.0.1');
    const ciphers = 'ECDHE-ECDSA-AES128-GCM-SHA256';
    const { url } = await StubPlacement.start(sandbox, {
      tls: { key: readFileSync(keyFile), cert: readFileSync(certFile), maxVersion: 'TLSv1.2', ciphers },
    });
    const send = async (section: ClientSection, env = { CURL_CA_BUNDLE: ca.certFile }) => {
      const client = clientFromConfig({ auth_type: 'none', endpoint: url, ...section }, 'placement', { env });
      sandbox.defer(() => client?.close());
      return (await client?.request(list))?.status;
    };
    t.equal(await send({ tls_min_version: '1.2', tls_ciphers: ciphers }), 200);
    await t.rejects(send({}, { CURL_CA_BUNDLE: '' }), { message: /certificate/ });
    await t.rejects(send({ tls_min_version: '1.3' }), { message: /protocol version/ });
    await t.rejects(send({ tls_ciphers: 'ECDHE-ECDSA-AES256-GCM-SHA384' }), { message: /handshake failure/ });
    await t.rejects(send({ tls_min_version: '1.1' }), { message: /tls_min_version.* must be 1.2 or 1.3/ });
  },
);

await t.test("wrong credentials are reported without Keystone's echo of them", async (t) => {
  const { keystone, open } = await start(t);
  keystone.intercept = ({ body }) => ({ status: 400, body: { error: { message: JSON.stringify(body) } } });
  await t.rejects(open().request(list), {
    reason: 'refused',
    message: /refused the credentials \(HTTP 400\)$/,
  });
});

await t.test('a request that hangs ends by its time limit or its signal', async (t) => {
  const { keystone, open } = await start(t);
  keystone.intercept = () => new Promise(() => {});
  const abort = new AbortController();
  const waiting = open().request({ ...list, signal: abort.signal });
  await waitFor('the login', () => keystone.requests.length);
  abort.abort(new Error('stopping'));
  await t.rejects(waiting, { message: 'stopping' });
  await t.rejects(open({ timeoutMs: 20 }).request(list), { reason: 'unreachable', message: /within 20 ms/ });
});

await t.test('TLS checks the server, shows our certificate, and picks up rotated files', async (t) => {
  const { sandbox, open } = await start(t);
  const [ca, other] = [
    await CertificateAuthority.create(sandbox),
    await CertificateAuthority.create(sandbox),
  ];
  const server = await ca.issue('server', 'IP:127.0.0.1');
  const [key, cert, trusted] = [
    readFileSync(server.keyFile),
    readFileSync(server.certFile),
    readFileSync(ca.certFile),
  ];
  const service = await StubPlacement.start(sandbox, { tls: { key, cert, ca: trusted, requestCert: true } });
  const options = { ...(await ca.issue('client')), auth: { type: 'none' }, endpoint: service.url } as const;

  const caFile = sandbox.path('trusted.pem');
  copyFileSync(other.certFile, caFile);
  const client = open({ ...options, caFile });
  await t.rejects(client.request(list), { message: /certificate/ });
  t.equal((await open({ ...options, caFile, insecure: true }).request(list)).status, 200);
  copyFileSync(ca.certFile, caFile);
  t.equal((await client.request(list)).status, 200);
  await t.rejects(open({ ...options, certFile: undefined }).request(list), {
    reason: 'unreachable',
    message: /^cannot reach/,
  });
  await t.rejects(open({ ...options, caFile: sandbox.path('gone.pem') }).request(list), {
    message: /gone\.pem/,
  });

  const withoutCaFile = () => open({ ...options, caFile: undefined }).request(list);
  await t.rejects(withoutCaFile(), { message: /certificate/ });
  for (const variable of ['REQUESTS_CA_BUNDLE', 'NODE_EXTRA_CA_CERTS']) {
    const earlier = process.env[variable];
    process.env[variable] = ca.certFile;
    t.equal((await withoutCaFile()).status, 200, variable);
    process.env[variable] = earlier ?? '';
  }
});

await t.test('a version that both the endpoint and the path name is sent once', async (t) => {
  const { service, open } = await start(t);
  for (const suffix of ['', '/v1', '/bare/v1/', '/v11']) {
    await open({ auth: { type: 'none' }, endpoint: service.url + suffix }).request({
      ...list,
      path: '/v1/x',
    });
  }
  t.same(
    service.requests.map(({ path }) => path),
    ['/v1/x', '/v1/x', '/bare/v1/x', '/v11/v1/x'],
  );
});

await t.test("a section's options become Keystone's request", async (t) => {
  const { keystone, fromConfig } = await start(t);
  const { secret } = keystone;
  const login = async (section: ClientSection) => {
    await fromConfig(section)?.request(list);
    return keystone.requests.at(-1);
  };

  const password = { auth_type: 'password', username: 'nova', password: secret, default_domain_id: 'd' };
  const user = { name: 'nova', domain: { id: 'd' }, password: secret };
  const auth_url = `${keystone.url}/identity/v3/`;
  t.hasStrict(
    await login({ ...password, auth_url, project_name: 'p', project_domain_name: 'D', cafile: '' }),
    {
      path: '/identity/v3/auth/tokens',
      body: {
        auth: {
          identity: { methods: ['password'], password: { user } },
          scope: { project: { name: 'p', domain: { name: 'D' } } },
        },
      },
    },
  );
  t.hasStrict((await login({ ...password, system_scope: 'all' }))?.body, {
    auth: { scope: { system: { all: true } } },
  });

  const credential = { auth_type: 'v3applicationcredential', application_credential_secret: secret };
  t.strictSame((await login({ ...credential, application_credential_id: 'a', project_id: 'p' }))?.body, {
    auth: { identity: { methods: ['application_credential'], application_credential: { id: 'a', secret } } },
  });
});

await t.test('a section may name the endpoint itself', async (t) => {
  const { keystone, service, fromConfig } = await start(t);
  await fromConfig({ auth_type: 'http_basic', username: 'a', password: 'b', endpoint: service.url })?.request(
    list,
  );
  t.equal(service.requests.at(-1)?.headers.authorization, 'Basic YTpi');
  await fromConfig({ auth_type: 'none', endpoint: `${service.url}/v1` })?.request(list);
  t.equal(service.requests.at(-1)?.path, '/v1/resource_providers');
  t.equal(keystone.requests.length, 0);

  const endpoint_override = `${service.url}/%(project_id)s`;
  await fromConfig({ auth_type: 'token', token: keystone.secret, endpoint_override })?.request(list);
  t.equal(service.requests.at(-1)?.path, '/service-project/resource_providers');
});

await t.test('an empty auth_type means not configured, and a gap in a section is named', async (t) => {
  const { fromConfig } = await start(t);
  t.equal(fromConfig({ auth_type: '' }), undefined);
  const password = { auth_type: 'password', user_id: 'u', password: 'p' };
  const cases: [ClientSection, RegExp][] = [
    [{ auth_type: 'v3oidcpassword' }, /is not supported/],
    [{ auth_type: 'none' }, /needs an endpoint/],
    [{ ...password, password: '' }, /needs password/],
    [{ ...password, project_name: 'p' }, /needs project_domain_name/],
    [{ ...password, project_id: 'p', domain_id: 'd' }, /only one of/],
    [{ ...password, auth_url: 'keystone:5000' }, /auth_url .* not an http/],
  ];
  for (const [section, message] of cases)
    t.throws(() => fromConfig(section), { reason: 'settings', message });
});

await t.test("the README's example runs", async (t) => {
  const { sandbox, keystone } = await start(t);
  const example = await readmeExample(sandbox, 'keystone', { 'https://keystone.example:5000': keystone.url });
  const env = { OS_PASSWORD: keystone.secret, FORCE_COLOR: '0' };
  t.equal(await output('node', [example], { env }), '200 { resource_providers: [] }\n');
});
