import { text } from 'node:stream/consumers';
import { MetadataNova, Sandbox } from '@ovnkeeper/testbed';
import fc from 'fast-check';
import t from 'tap';
import { identity, message, startProxy } from './harness.js';

const sandbox = Sandbox.for(t);
const nova = await MetadataNova.start(sandbox);
const { send, warnings } = await startProxy(sandbox, nova);
const ask = (network: string, address: string) => send(message(undefined, identity(network, address)));
t.afterEach(() => void (nova.intercept = undefined));

await t.test('finds an instance by its network and whole address', async (t) => {
  const cases = [
    ['red', '192.0.2.5', 'red-5'],
    ['blue', '192.0.2.5', 'blue-5'],
    ['red', '::ffff:192.0.2.6', 'red-6'],
    ['red', '::FFFF:c000:206', 'red-6'],
    ['red', '2001:db8::6', 'red-6'],
    ['blue', '2001:0db8:0:0:0:0:0:0005', 'blue-5'],
    ['blue', 'fe80::f816:3eff:fe00:5', 'blue-5'],
  ] as const;
  for (const [network, address, body] of cases)
    t.has(await ask(network, address), { status: 200, body }, address);
});

await t.test('zero or several matches give 404', async (t) => {
  const cases = [
    ['red', '192.0.2.50'],
    ['blue', '192.0.2.6'],
    ['green', '192.0.2.5'],
    ['red', '192.0.2.7'],
    ['red', '192.0.2.8'],
    ['red', 'fe80::f816:3e00:100:5'],
    ['red', 'fe80:1::f816:3eff:fe00:5'],
    ['red', '2001:db8::f816:3eff:fe00:5'],
  ] as const;
  for (const [network, address] of cases) t.has(await ask(network, address), { status: 404 }, address);
  t.match(warnings.join('\n'), '2 ports have this address');
});

await t.test('a missing, repeated or malformed identity is refused', async (t) => {
  const padding = Array.from({ length: 2500 }, () => 'a:');
  const cases = {
    'no headers': [],
    'no address': identity().slice(0, 1),
    'a MAC for an address': identity('red', 'fa:16:3e:00:00:06'),
    'a zone': identity('red', 'fe80::f816:3eff:fe00:6%eth0'),
    'a list of addresses': identity('red', '192.0.2.6, 192.0.2.5'),
    'a list of networks': identity('blue,red'),
    'a second network': ['x-ovn-network-id: blue', ...identity()],
    'copies that are far apart': [...identity('blue'), ...padding, ...identity()],
  };
  for (const [name, headers] of Object.entries(cases)) {
    t.has(await send(message(undefined, headers)), { status: 400 }, name);
  }
});

await t.test('Nova gets the four identity headers, and nothing of the guest', async (t) => {
  nova.intercept = (request, response) => void response.end(JSON.stringify(request.headers));
  const own = [
    'Host: elsewhere',
    'X-Instance-ID: red-6',
    'X-Metadata-Provider: lb',
    'X_Tenant_ID: x',
    'Cookie: a',
  ];
  const { body } = await send(message(undefined, [...own, ...identity()]));
  t.strictSame(JSON.parse(body), {
    host: `127.0.0.1:${nova.port}`,
    connection: 'keep-alive',
    'x-forwarded-for': '192.0.2.5',
    'x-instance-id': 'red-5',
    'x-tenant-id': 'project-of-red-5',
    // printf red-5 | openssl dgst -sha256 -hmac sandbox-metadata-secret
    'x-instance-id-signature': '5279dff2e10efbac25bf92326d605716eaa969c4f39b8a225198aaab55ab5da8',
  });
});

await t.test("a port's device id, which a tenant may choose, cannot add a header", async (t) => {
  let asked = false;
  nova.intercept = (_request, response) => {
    asked = true;
    response.end();
  };
  const findInstances = () => [{ instanceId: 'a\r\nX-Tenant-ID: project-of-red-6', projectId: 'own' }];
  t.has(await (await startProxy(sandbox, nova, { findInstances })).send(), { status: 503 });
  t.notOk(asked);
});

await t.test('a path is passed on as it is, and never changes the host', async (t) => {
  nova.intercept = (request, response) => void response.end(request.url);
  const paths = {
    '/a/../b%0d%0a?x=%20&y': '/a/../b%0d%0a?x=%20&y',
    '//other.example/x': '//other.example/x',
    'http://other.example/latest?x': '/latest?x',
    'http://other.example': '/',
  };
  for (const [path, body] of Object.entries(paths))
    t.has(await send(message(`GET ${path} HTTP/1.1`)), { body });
  for (const line of ['OPTIONS *', 'GET /\xa0', 'CONNECT other.example:80', 'GET ftp://other.example/']) {
    t.has(await send(message(`${line} HTTP/1.1`)), { status: 400 }, line);
  }
});

await t.test('a body that Nova leaves unread never shares a connection with another request', async (t) => {
  const sockets = new Set();
  nova.intercept = (request, response) => {
    sockets.add(request.socket);
    response.end();
  };
  const hidden = message(undefined, ['Host: nova']);
  for (const method of ['GET', 'POST', 'GET']) {
    await send(message(`${method} / HTTP/1.1`, [...identity(), `Content-Length: ${hidden.length}`], hidden));
  }
  await send();
  t.equal(sockets.size, 4);
});

await t.test('whatever a guest adds to its request, it is served as itself or refused', async (t) => {
  const asked = new Set();
  nova.intercept = (request, response) => {
    asked.add(MetadataNova.instanceOf(request));
    text(request).then(
      () => response.end(MetadataNova.instanceOf(request)),
      () => {},
    );
  };
  const forged = message(undefined, identity('blue'));
  const header = fc
    .tuple(
      fc.mixedCase(
        fc.constantFrom('x-ovn-network-id', 'x-forwarded-for', 'x-instance-id', 'connection', 'a'),
      ),
      fc.constantFrom(':', ': ', ' : ', ':\t', ':\r\n '),
      fc.constantFrom('blue', '192.0.2.6', 'red-6', 'keep-alive', 'close', 'upgrade', 'x-forwarded-for', ''),
    )
    .map((parts) => parts.join(''));
  const framing = fc.constantFrom(
    [[], ''],
    [[], forged.repeat(3)],
    [['Content-Length: 0'], forged],
    [[`Content-Length: ${forged.length}`], forged],
    [['Transfer-Encoding: chunked'], `0\r\n\r\n${forged}`],
    [['Content-Length: 5', 'Transfer-Encoding: chunked'], `0\r\n\r\n${forged}`],
    [['Upgrade: h2c', 'Connection: upgrade'], forged],
  );
  const version = fc.constantFrom('1.0', '1.1');
  await fc.assert(
    fc.asyncProperty(
      version,
      fc.array(header, { maxLength: 3 }),
      framing,
      async (version, own, [frame, rest]) => {
        const { status, body } = await send(
          message(`POST / HTTP/${version}`, [...own, ...frame, ...identity()], rest),
        );
        return status === 400 || (status === 200 && body === 'red-5');
      },
    ),
    { seed: 7, numRuns: 300 },
  );
  t.strictSame([...asked], ['red-5']);
});
