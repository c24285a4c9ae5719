import { copyFile, writeFile } from 'node:fs/promises';
import { networkInterfaces } from 'node:os';
import {
  CertificateAuthority,
  CuttingProxy,
  freePort,
  ovsdbTlsArgs,
  Sandbox,
  waitFor,
} from '@ovnkeeper/testbed';
import t from 'tap';
import { connect, type ConnectionError } from '../src/index.js';
import { parseRemotes } from '../src/net/remote.js';
import { open, startServer } from './support.js';

const sandbox = Sandbox.for(t);
const hasIpv6 = Object.values(networkInterfaces()).some((addresses) =>
  addresses?.some(({ address }) => address === '::1'),
);
const [ca, strangers] = [
  await CertificateAuthority.create(sandbox),
  await CertificateAuthority.create(sandbox),
];
const tls = await ca.issue('client');
const [tcpPort, sslPort] = [await freePort(), await freePort()];
const server = await startServer(sandbox, [
  `--remote=ptcp:${tcpPort}:127.0.0.1`,
  ...(hasIpv6 ? [`--remote=ptcp:${tcpPort}:[::1]`] : []),
  ...ovsdbTlsArgs(await ca.issue('server', 'DNS:localhost'), sslPort),
]);
const secure = `ssl:127.0.0.1:${sslPort}`;
const absent = `unix:${sandbox.path('absent')}`;

await t.test('reads remotes as operators write them', async (t) => {
  t.match(
    parseRemotes([
      ' tcp:db-1.example:6641 , ssl:[fd00::1]:6642,',
      'tcp:fd00::2:6641',
      'tcp:192.0.2.1',
      'unix:/a b',
    ]).remotes,
    [
      { scheme: 'tcp', host: 'db-1.example', port: 6641 },
      { scheme: 'ssl', host: 'fd00::1', port: 6642 },
      { host: 'fd00::2', port: 6641 },
      { host: '192.0.2.1', port: 6640 },
      { scheme: 'unix', path: '/a b' },
    ],
  );
  for (const bad of [
    '',
    ' , ',
    'db:6641',
    'ptcp:6641',
    'tcp:',
    'tcp:db:port',
    'tcp:db:0',
    'tcp:db:70000',
    'tcp://db:1',
    `unix:${'x'.repeat(108)}`,
  ]) {
    t.throws(() => parseRemotes(bad), { name: 'ConnectionError', reason: 'bad-options' }, bad);
  }
});

await t.test('connects by socket, address, name and TLS, past remotes that are down', async (t) => {
  const tcp = ['127.0.0.1', 'localhost', ...(hasIpv6 ? ['[::1]'] : [])].map(
    (host) => `tcp:${host}:${tcpPort}`,
  );
  for (const remote of [server.remote, ...tcp, secure]) {
    const client = await open(t, `${absent},${remote}`, { tls });
    t.same([client.remote, await client.select('Parent', [])], [remote, []]);
  }
});

await t.test('a first connection fails at once, naming each remote and its cause', async (t) => {
  const closed = await CuttingProxy.start(sandbox, server.remote);
  closed.refusing = true;
  await t.rejects(open(t, `${absent},${closed.remote}`), {
    reason: 'unreachable',
    message: /^cannot connect to Test: unix:.*absent: no such socket; tcp:127.0.0.1:\d+: .*before any answer/,
  });
  await t.rejects(connect({ name: 'OVN_Southbound' }, { remotes: [absent, server.remote] }), {
    reason: 'wrong-database',
    message: /the server has Test, not OVN_Southbound/,
  });
  const silent = await CuttingProxy.start(sandbox, server.remote);
  silent.freeze();
  await t.rejects(open(t, silent.remote, { connectTimeoutMs: 50, timeoutMs: 100 }), {
    reason: 'unreachable',
    message: /no answer within 50 ms/,
  });
});

await t.test('with retry it reports each failure until the server comes, or the signal aborts', async (t) => {
  const proxy = await CuttingProxy.start(sandbox, server.remote);
  proxy.refusing = true;
  let failures = 0;
  const onConnectionError = () => {
    if (++failures === 3) proxy.refusing = false;
    throw new Error('a callback that throws stops nothing');
  };
  t.ok((await open(t, proxy.remote, { retry: true, onConnectionError })).connected);
  t.equal(failures, 3);

  const stop = new AbortController();
  const waiting = open(t, absent, {
    retry: true,
    signal: stop.signal,
    onConnectionError: () => stop.abort(new Error('enough')),
  });
  await t.rejects(waiting, /enough/);
});

await t.test('TLS checks the chain both ways, and the host name only on request', async (t) => {
  const strict = { tls: { ...tls, verifyHostName: true } };
  t.ok((await open(t, `ssl:localhost:${sslPort}`, strict)).connected);
  const empty = sandbox.path('empty.pem');
  await writeFile(empty, '');
  const stranger = await strangers.issue('stranger');
  const cases = [
    [strict.tls, /does not match certificate|not in the cert's list/],
    [{ ...tls, caFile: strangers.certFile }, /TLS handshake failed: .*certificate/],
    [{ ...stranger, caFile: ca.certFile }, /does the server trust our certificate|TLS handshake failed/],
    [{ ...tls, keyFile: stranger.keyFile }, /key values mismatch/],
    [{ ...tls, caFile: empty }, /empty.pem is not a PEM file/],
    [{ ...tls, certFile: sandbox.path('absent.pem') }, /absent.pem/],
  ] as const;
  for (const [files, message] of cases)
    await t.rejects(open(t, secure, { tls: files }), { reason: 'tls', message });
  await t.rejects(open(t, secure), { reason: 'bad-options', message: /needs a private key/ });
  await t.rejects(open(t, `ssl:127.0.0.1:${tcpPort}`, { tls }), { name: 'ConnectionError', reason: 'tls' });
  await t.rejects(open(t, `tcp:127.0.0.1:${sslPort}`), { name: 'ConnectionError' });
});

await t.test('rotated certificates are read at the next connection', async (t) => {
  const rotated = await strangers.issue('client');
  const nextPort = await freePort();
  await startServer(sandbox, ovsdbTlsArgs(await strangers.issue('server'), nextPort));
  const proxy = await CuttingProxy.start(sandbox, `tcp:127.0.0.1:${sslPort}`);
  const files = {
    keyFile: sandbox.path('live.key'),
    certFile: sandbox.path('live.pem'),
    caFile: sandbox.path('live-ca.pem'),
  };
  const install = async (identity: typeof files) => {
    for (const name of ['keyFile', 'certFile', 'caFile'] as const)
      await copyFile(identity[name], files[name]);
  };
  await install(tls);
  const reasons: string[] = [];
  const client = await open(t, `ssl:127.0.0.1:${proxy.port}`, {
    tls: files,
    onConnectionError: (error) => reasons.push((error as ConnectionError).reason),
  });

  proxy.target = `tcp:127.0.0.1:${nextPort}`;
  proxy.cut();
  await waitFor('the old certificates to be refused', () => reasons.includes('tls'));
  await install(rotated);
  await t.resolves(client.barrier());
});

await t.test('notices a link that drops packets, and moves to the next remote', async (t) => {
  const proxy = await CuttingProxy.start(sandbox, server.remote);
  const spare = await CuttingProxy.start(sandbox, server.remote);
  spare.refusing = true;
  const errors: string[] = [];
  const client = await open(t, `${proxy.remote},${spare.remote}`, {
    probeIntervalMs: 60, // Meant as seconds, and raised to the floor of one.
    retry: true,
    onConnectionError: ({ message }) => errors.push(message),
  });
  await client.monitor({ Parent: true });
  const quiet = proxy.bytes.toClient;
  await waitFor('an echo on the idle link', () => proxy.bytes.toClient > quiet && client.connected);

  errors.length = 0;
  proxy.freeze();
  spare.refusing = false;
  await waitFor('the spare remote', () => client.connected && client.remote === spare.remote);
  t.equal(errors[0], `${proxy.remote}: no answer to an echo within 1000 ms`);
});
