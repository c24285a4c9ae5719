import type { Socket } from 'node:net';
import { PassThrough } from 'node:stream';
import { buildConnector, Client } from 'undici';
import { pemReader, secureContextOf, type NovaTls, type Pems } from './nova-tls.js';

export type ReadPems = () => Pems | Promise<Pems>;

const CONNECT_TIMEOUT_MS = 10_000;

/** Opens connections to Nova. Without `readPems` it reads the TLS files itself, and throws at once if they are unusable. */
export function novaConnector(tls: NovaTls | undefined, readPems?: ReadPems): buildConnector.connector {
  if (!tls) return buildConnector({ timeout: CONNECT_TIMEOUT_MS });
  const read = readPems ?? pemReader(tls);
  let built: { pems: Pems; connector: buildConnector.connector } | undefined;

  const current = async (): Promise<buildConnector.connector> => {
    const pems = await read();
    if (built?.pems !== pems) {
      const options = { secureContext: secureContextOf(pems), rejectUnauthorized: !tls.insecure };
      built = { pems, connector: buildConnector({ ...options, timeout: CONNECT_TIMEOUT_MS }) };
    }
    return built.connector;
  };
  return (options, callback) => {
    current()
      .then((connect) => connect(options, callback))
      .catch((error: unknown) => callback(error as Error, null));
  };
}

/** undici loads its parser from disk at the first connection. This one only hears its own echo. */
export async function loadHttpParser(): Promise<void> {
  const client = new Client('http://echo.invalid', {
    connect: (_options, callback) => setImmediate(callback, null, new PassThrough() as unknown as Socket),
  });
  await client.request({ method: 'GET', path: '/' }).catch(() => {});
  await client.destroy();
}
