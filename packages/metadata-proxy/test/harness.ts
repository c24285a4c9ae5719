import { connect } from 'node:net';
import { createMetadataProxy, indexInstances, type MetadataProxyOptions } from '@ovnkeeper/metadata-proxy';
import { MetadataNova, type Sandbox } from '@ovnkeeper/testbed';

const port = (networkId: string, host: number, instanceId: string) => ({
  networkId,
  mac: `FA:16:3E:00:00:0${host}`,
  addresses: [`192.0.2.${host}`, `2001:DB8:0::${host}`],
  instanceId,
  projectId: `project-of-${instanceId}`,
});

export const findInstances = indexInstances([
  port('red', 5, 'red-5'),
  port('red', 6, 'red-6'),
  port('blue', 5, 'blue-5'),
  port('red', 7, 'twin-a'),
  port('red', 7, 'twin-b'),
  port('red', 8, ''),
]);

export const identity = (network = 'red', address = '192.0.2.5') => [
  `X-OVN-Network-ID: ${network}`,
  `X-Forwarded-For: ${address}`,
];

export const message = (line = 'GET / HTTP/1.1', headers = identity(), body = '') =>
  `${[line, ...headers].join('\r\n')}\r\n\r\n${body}`;

/** Sends bytes, and reads until the proxy closes the connection. */
export function exchange(socketPath: string, text: string) {
  return new Promise<{ status: number; head: string; body: string }>((resolve) => {
    let received = '';
    const socket = connect(socketPath).setEncoding('latin1');
    socket.on('data', (chunk: string) => (received += chunk)).on('error', () => {});
    socket.on('close', () => {
      const [head = '', body = ''] = received.split(/\r\n\r\n(.*)/s);
      resolve({ status: Number(head.slice(9, 12)), head, body });
    });
    socket.write(text, 'latin1');
  });
}

type Overrides = Omit<Partial<MetadataProxyOptions>, 'nova'> & {
  nova?: Partial<MetadataProxyOptions['nova']>;
};

export async function startProxy(sandbox: Sandbox, nova: MetadataNova, overrides: Overrides = {}) {
  const warnings: string[] = [];
  const proxy = createMetadataProxy({
    findInstances,
    logger: { debug() {}, warn: (fields, text) => warnings.push(`${text} ${JSON.stringify(fields)}`) },
    ...overrides,
    nova: { url: `http://127.0.0.1:${nova.port}`, sharedSecret: MetadataNova.secret, ...overrides.nova },
  });
  const socket = sandbox.freshPath('proxy');
  await proxy.listen(socket);
  sandbox.defer(() => proxy.close(0));
  return { proxy, socket, warnings, send: (text = message()) => exchange(socket, text) };
}
