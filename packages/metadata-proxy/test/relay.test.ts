import { once } from 'node:events';
import { copyFileSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import type { ServerResponse } from 'node:http';
import { createServer as createTlsServer } from 'node:https';
import { connect } from 'node:net';
import { text } from 'node:stream/consumers';
import { setImmediate } from 'node:timers/promises';
import { gzipSync } from 'node:zlib';
import { createMetadataProxy } from '@ovnkeeper/metadata-proxy';
import { CertificateAuthority, MetadataNova, readmeExample, Sandbox, waitFor } from '@ovnkeeper/testbed';
import t from 'tap';
import { exchange, findInstances, identity, message, startProxy } from './harness.js';

const sandbox = Sandbox.for(t);
const nova = await MetadataNova.start(sandbox);
const { send, socket, warnings } = await startProxy(sandbox, nova, { maxBodyBytes: 100_000 });
const post = (header: string, body = '') => message('POST / HTTP/1.1', [...identity(), header], body);
t.afterEach(() => void (nova.intercept = undefined));

await t.test('every method reaches Nova with its body', async (t) => {
  nova.intercept = (request, response) =>
    void text(request).then((body) =>
      response.end(`${request.method} ${request.headers['content-length']} ${body}`),
    );
  const body = 'x'.repeat(100_000);
  for (const method of ['GET', 'POST', 'PUT', 'PATCH', 'DELETE', 'OPTIONS']) {
    const answer = await send(
      message(`${method} / HTTP/1.1`, [...identity(), 'Content-Length: 100000'], body),
    );
    t.ok(answer.body === `${method} 100000 ${body}`, method);
  }
  t.has(await send(post('Transfer-Encoding: chunked', '2\r\nab\r\n1\r\nc\r\n0\r\n\r\n')), {
    body: 'POST 3 abc',
  });
  t.has(await send(message('HEAD / HTTP/1.1')), { status: 200, body: '' });
});

await t.test('a chunked body that trickles in arrives whole and in order', async (t) => {
  nova.intercept = (request, response) => void text(request).then((body) => response.end(body));
  const letters = Array.from({ length: 600 }, (_, index) => (index % 36).toString(36));
  const guest = connect(socket);
  guest.write(post('Transfer-Encoding: chunked'));
  for (const letter of letters) {
    guest.write(`1\r\n${letter}\r\n`);
    await setImmediate();
  }
  guest.write('0\r\n\r\n');
  t.equal((await text(guest)).split('\r\n\r\n')[1], letters.join(''));
});

await t.test('a large answer waits for a slow guest, and Nova is let go when that leaves', async (t) => {
  const large = Buffer.alloc(4_000_000, 'x');
  nova.intercept = (_request, response) => void response.end(large);
  t.equal((await send()).body.length, large.length);

  nova.intercept = (_request, response) => void response.write(large);
  const guest = connect(socket);
  guest.write(message());
  const [, response] = await once(nova.server, 'request');
  await once(guest, 'readable');
  guest.destroy();
  await once(response, 'close');
  nova.intercept = undefined;
  t.has(await send(message(undefined, identity('blue'))), { body: 'blue-5' }, 'the rest reaches nobody');
});

await t.test('a body is streamed, and Nova is let go when the guest leaves', async (t) => {
  nova.intercept = () => {};
  const guest = connect(socket);
  guest.write(post('Content-Length: 1000', 'first'));
  const [request, response] = await once(nova.server, 'request');
  t.equal(String(await once(request, 'data')), 'first');
  guest.destroy();
  await once(response, 'close');
});

await t.test("relays Nova's statuses with their headers and body, also an empty one", async (t) => {
  for (const status of [200, 400, 403, 404, 409, 500, 502, 503, 504]) {
    for (const body of ['', 'text']) {
      nova.intercept = (_request, response) =>
        void response.writeHead(status, { 'content-type': 'a/b', 'content-length': body.length }).end(body);
      const answer = await send();
      t.has(answer, { status, body });
      t.match(answer.head, `content-type: a/b\r\ncontent-length: ${body.length}`);
    }
  }
  t.match(warnings.join('\n'), 'do the shared secrets match');
  for (const status of [204, 302, 401, 405]) {
    nova.intercept = (_request, response) => void response.writeHead(status, { location: '/x' }).end();
    t.has(await send(), { status: 502 });
  }
});

await t.test('undoes the compression of an answer, but not of user data', async (t) => {
  const packed = gzipSync('#cloud-config');
  nova.intercept = (_request, response) => void response.setHeader('content-encoding', 'gzip').end(packed);
  const answer = await send(message('GET / HTTP/1.0'));
  t.equal(answer.body, '#cloud-config');
  t.notMatch(answer.head, /content-(encoding|length)/);
  t.has(await send(message('HEAD / HTTP/1.1')), { status: 200, body: '' });
  nova.intercept = (_request, response) => void response.setHeader('content-encoding', 'gzip').end('broken');
  t.notMatch((await send()).body, /0\r\n\r\n$/, 'a corrupt answer does not pass for a whole one');
  nova.intercept = (_request, response) => void response.end(packed);
  t.equal((await send()).body, packed.toString('latin1'));
});

await t.test('an answer that Nova cuts short is seen to be short', async (t) => {
  nova.intercept = (_request, response) => void response.write('half', () => response.destroy());
  t.notMatch((await send()).body, /0\r\n\r\n$/);
});

await t.test('a Nova that is down or silent gives a well-framed reply with no trace', async (t) => {
  nova.intercept = () => {};
  const impatient = await startProxy(sandbox, nova, { nova: { timeoutMs: 50 } });
  t.has(await impatient.send(), { status: 504 });

  const gone = await MetadataNova.start(sandbox);
  const orphan = await startProxy(sandbox, gone);
  gone.stop();
  const body = '503 Service Unavailable: the metadata service cannot be reached; try again later\n';
  for (const request of [message(), post('Content-Length: 2', 'ab')]) {
    t.match(await orphan.send(request), { status: 503, body, head: `content-length: ${body.length}` });
  }
  t.match(orphan.warnings[0], 'ECONNREFUSED');

  const broken = await startProxy(sandbox, nova, {
    findInstances: () => Promise.reject(new Error('private')),
  });
  t.has(await broken.send(), { status: 500, body: '500 Internal Server Error: internal error\n' });
});

await t.test('slow answers delay no other, and each goes to its own guest', async (t) => {
  const held: [ServerResponse, string | undefined][] = [];
  nova.intercept = (request, response) => void held.push([response, MetadataNova.instanceOf(request)]);
  const networks = Array.from({ length: 200 }, (_, index) => (index % 2 ? 'red' : 'blue'));
  const slow = networks.map((network) => send(message(undefined, identity(network))));
  await waitFor('Nova to hold them all', () => held.length === 200);
  nova.intercept = undefined;
  t.has(await send(), { status: 200 });
  for (const [response, instance] of held.reverse()) response.end(instance);
  const bodies = (await Promise.all(slow)).map(({ body }) => body);
  t.strictSame(
    bodies,
    networks.map((network) => `${network}-5`),
  );
});

await t.test('keeps its connection to Nova, and asks again if Nova has dropped it', async (t) => {
  const own = await MetadataNova.start(sandbox);
  own.server.keepAliveTimeout = 600_000;
  const proxy = await startProxy(sandbox, own);
  for (let count = 0; count < 20; count++) await proxy.send();
  t.ok(own.connections <= 2, `${own.connections} connections`);
  own.intercept = (request) => {
    own.intercept = undefined;
    request.socket.destroy();
  };
  t.has(await proxy.send(), { status: 200, body: 'red-5' });
});

await t.test(
  'a malformed, oversized or endless request is refused without waiting for its end',
  async (t) => {
    t.has(await send('\x16\x03\x01 not HTTP'), { status: 400 });
    t.has(await send(`GET /${'a'.repeat(20_000)}`), { status: 431 });
    t.has(await send(`GET / HTTP/1.1\r\n${'name: value\r\n'.repeat(3000)}`), { status: 431 });
    t.has(await send(post('Content-Length: 100001')), { status: 413 });
    t.has(await send(post('Transfer-Encoding: chunked', `ffffff\r\n${'a'.repeat(100_001)}`)), {
      status: 413,
    });
    t.has(await send(post('Transfer-Encoding: chunked', 'zz\r\n')), { status: 400 });

    nova.intercept = () => {};
    const impatient = await startProxy(sandbox, nova, { requestTimeoutMs: 100 });
    for (const unfinished of ['', 'GET / HT', post('Content-Length: 10', 'a')]) {
      t.has(await impatient.send(unfinished), { status: 408 });
    }
  },
);

await t.test('speaks TLS with a client certificate, and picks up rotated files', async (t) => {
  const [root, stranger] = [
    await CertificateAuthority.create(sandbox),
    await CertificateAuthority.create(sandbox),
  ];
  const ca = await CertificateAuthority.create(sandbox, root);
  const server = await ca.issue('nova', 'IP:127.0.0.1');
  const client = { ...(await root.issue('agent')), caFile: ca.certFile };
  const [key, cert, trusted] = [server.keyFile, server.certFile, root.certFile].map((file) =>
    readFileSync(file),
  );
  const secure = await MetadataNova.start(
    sandbox,
    createTlsServer({ key, cert, ca: trusted, requestCert: true }),
  );
  const proxyWith = (tls, host = '127.0.0.1') =>
    startProxy(sandbox, secure, { nova: { url: `https://${host}:${secure.port}`, tls } });

  t.has(await (await proxyWith(client)).send(), { status: 200, body: 'red-5' });
  t.has(await (await proxyWith({ caFile: ca.certFile })).send(), { status: 503 }, 'no client certificate');
  t.has(await (await proxyWith(client, 'localhost')).send(), { status: 503 }, 'another host name');
  const distrusting = { ...client, caFile: stranger.certFile };
  t.has(await (await proxyWith({ ...distrusting, insecure: true })).send(), { status: 200 });
  const rotating = await proxyWith(distrusting);
  t.has(await rotating.send(), { status: 503 }, 'another authority');
  copyFileSync(ca.certFile, stranger.certFile);
  t.has(await rotating.send(), { status: 200 });
  await t.rejects(proxyWith({ caFile: sandbox.path('absent.pem') }), /TLS files for Nova.*absent\.pem/);
});

await t.test("takes the socket's mode, and neither a live socket nor another file", async (t) => {
  const proxy = createMetadataProxy({
    nova: { url: `http://127.0.0.1:${nova.port}`, sharedSecret: '' },
    findInstances,
  });
  t.teardown(() => proxy.close());
  writeFileSync(sandbox.path('file'), 'kept');
  await t.rejects(proxy.listen(sandbox.path('file')), /is not a socket/);
  await t.rejects(proxy.listen(socket), /another process listens/);
  await t.rejects(proxy.listen(sandbox.path('a'.repeat(108))), /longer than 107 bytes/);
  await proxy.listen(sandbox.path('new/socket'), { mode: 0o664 });
  t.equal(statSync(sandbox.path('new/socket')).mode & 0o777, 0o664);
  t.has(
    await exchange(sandbox.path('new/socket'), message()),
    { status: 403 },
    'Nova refuses another secret',
  );
});

await t.test('closing lets a request in flight finish', async (t) => {
  nova.intercept = () => {};
  const answers: number[] = [];
  const closing = await startProxy(sandbox, nova, { onAnswer: ({ status }) => answers.push(status) });
  const answer = closing.send();
  const [, response] = await once(nova.server, 'request');
  const closed = closing.proxy.close(60_000);
  response.end('late');
  t.has(await answer, { body: 'late' });
  await closed;
  t.strictSame(answers, [200]);
});

await t.test('closing cuts off a request that outlasts the grace period', async (t) => {
  nova.intercept = () => {};
  const answers: number[] = [];
  const closing = await startProxy(sandbox, nova, { onAnswer: ({ status }) => answers.push(status) });
  closing.send().catch(() => {});
  await once(nova.server, 'request');
  await closing.proxy.close(0);
  await waitFor('the answer to be counted', () => answers.length > 0);
  t.strictSame(answers, [499]);
});

await t.test("the README's example serves its instance", async (t) => {
  const path = sandbox.path('example');
  const example = await readmeExample(sandbox, 'metadata-proxy', {
    '127.0.0.1:8775': `127.0.0.1:${nova.port}`,
    'the secret in nova.conf': MetadataNova.secret,
    '/var/lib/neutron/metadata_proxy': path,
  });
  sandbox.spawn(process.execPath, [example]);
  t.equal(
    await waitFor('an answer', async () => (await exchange(path, message(undefined, identity('blue')))).body),
    'web-1',
  );
});
