import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import { connect, isIP, type Socket } from 'node:net';
import type { TlsOptions } from '../api/client.js';
import { ConnectionError, messageOf } from '../errors.js';
import type { Remote } from './remote.js';

const KEEPALIVE_MS = 30_000;

const PLAIN_WORDS: Record<string, string> = {
  ECONNREFUSED: 'connection refused',
  ECONNRESET: 'connection reset',
  EPIPE: 'connection reset',
  ENOENT: 'no such socket',
  EACCES: 'permission denied',
  ENOTFOUND: 'host not found',
  EAI_AGAIN: 'host name lookup failed',
  EHOSTUNREACH: 'no route to host',
  ENETUNREACH: 'network unreachable',
  ETIMEDOUT: 'connection timed out',
};

/** Opens a socket to the remote, through the TLS handshake if there is one. `progress` says how far it came. */
export async function dial(
  remote: Remote,
  tls: TlsOptions | undefined,
  signal: AbortSignal,
  progress: { accepted: boolean },
): Promise<Socket> {
  const socket = await createSocket(remote, tls);
  socket.once('connect', () => (progress.accepted = true));
  try {
    await once(socket, remote.scheme === 'ssl' ? 'secureConnect' : 'connect', { signal });
    return remote.scheme === 'unix' ? socket : socket.setNoDelay().setKeepAlive(true, KEEPALIVE_MS);
  } catch (cause) {
    socket.on('error', () => {}).destroy();
    signal.throwIfAborted();
    throw progress.accepted
      ? new ConnectionError('tls', `${remote.text}: TLS handshake failed: ${describeSocketError(cause)}`, {
          cause,
        })
      : new ConnectionError('unreachable', `${remote.text}: ${describeSocketError(cause)}`, { cause });
  }
}

export function describeSocketError(error: unknown): string {
  // OpenSSL's own message is a line of codes and source files; `reason` is the readable part.
  const { code = '', reason } = error as { code?: string; reason?: string };
  return PLAIN_WORDS[code] ?? reason ?? (messageOf(error) || code);
}

async function createSocket(remote: Remote, tls: TlsOptions | undefined): Promise<Socket> {
  if (remote.scheme === 'unix') return connect({ path: remote.path });
  const { host, port } = remote;
  if (remote.scheme === 'tcp') return connect({ host, port });
  if (!tls) throw missingCertificates(remote);
  try {
    const [key, cert, ca] = await Promise.all([tls.keyFile, tls.certFile, tls.caFile].map(readPem));
    // Loaded on demand, to keep it out of the start-up of commands that do not use it.
    const { connect: connectSecurely } = await import('node:tls');
    return connectSecurely({
      host,
      port,
      key,
      cert,
      ca,
      rejectUnauthorized: true,
      ...(isIP(host) ? {} : { servername: host }),
      ...(tls.verifyHostName ? {} : { checkServerIdentity: () => undefined }),
    });
  } catch (cause) {
    const why = (cause as { reason?: string }).reason ?? messageOf(cause);
    throw new ConnectionError('tls', `${remote.text}: cannot use the TLS key and certificates: ${why}`, {
      cause,
    });
  }
}

async function readPem(file: string): Promise<string> {
  const text = await readFile(file, 'utf8');
  // Given an empty CA, Node would trust the public authorities instead.
  if (!text.includes('-----BEGIN ')) throw new Error(`${file} is not a PEM file`);
  return text;
}

export function missingCertificates(remote: Remote): ConnectionError {
  return new ConnectionError(
    'bad-options',
    `${remote.text} needs a private key, a certificate and a CA certificate`,
  );
}
