import { X509Certificate } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { connect, isIP, type Socket } from 'node:net';
import { userInfo } from 'node:os';
import type { SqlConnection, SqlTls } from '@ovnkeeper/oslo-config';
import { readTrustStore } from '@ovnkeeper/trust-store';
import { createConnection, type Connection, type SslOptions } from 'mysql2';
import { signEd25519 } from './ed25519.js';
import { DatabaseError, firstLine } from './errors.js';

export interface Dialled {
  readonly socket: Socket;
  readonly connection: Connection;
}

/** Starts to connect and log in, as PyMySQL would. The socket is our own, so that it can be watched and cut. */
export function dial(target: SqlConnection): Dialled {
  const { host, port, socketPath, user = loginName(), password = '', database, prefersTls } = target;
  const ssl = prefersTls ? { rejectUnauthorized: false } : target.tls && readTls(target.tls);
  const socket = socketPath ? connect(socketPath) : connectTcp(target);
  // mysql2 passes no host to TLS when it is an address. Node would then check the certificate for "localhost".
  Object.assign(socket, { _host: host });
  const connection = createConnection({
    stream: socket,
    // It tells mysql2 that the link is secure, as MySQL's default login expects of a socket.
    ...(socketPath && { socketPath }),
    host,
    port,
    user,
    password,
    database,
    ...(ssl && { ssl }),
    connectTimeout: 0,
    timezone: 'Z',
    supportBigNumbers: true,
    trace: false,
    // MySQL 8 without TLS needs it for its default login, and Neutron's driver does the same.
    allowPublicKeyRetrieval: true,
    authPlugins: { client_ed25519: () => (challenge: Buffer) => signEd25519(password, challenge) },
  });
  if (prefersTls) {
    // mysql2 can only demand TLS.
    socket.prependOnceListener('data', (greeting: Buffer) => {
      if (lacksTls(greeting)) delete connection.config.ssl;
    });
  }
  return { socket, connection };
}

function loginName(): string {
  try {
    return userInfo().username;
  } catch {
    return ''; // A container's user may have no entry in /etc/passwd.
  }
}

function connectTcp({ host, port, bindAddress }: SqlConnection): Socket {
  if (bindAddress && !isIP(bindAddress))
    throw new DatabaseError('refused', 'bind_address of [database] connection must be an IP address');
  const source = bindAddress && { localAddress: bindAddress, family: isIP(bindAddress) };
  return connect({ host, port, ...source, noDelay: true, keepAlive: true, keepAliveInitialDelay: 30_000 });
}

/** The server's capabilities come 13 bytes after its version, which starts at byte 5 and ends with a NUL. */
function lacksTls(greeting: Buffer): boolean {
  const CLIENT_SSL = 0x800;
  const versionEnd = greeting.indexOf(0, 5);
  const offset = versionEnd + 1 + 13;
  return (
    versionEnd > 0 && offset + 2 <= greeting.length && (greeting.readUInt16LE(offset) & CLIENT_SSL) === 0
  );
}

/** Read for each connection, since certificates are rotated in place. */
function readTls(tls: SqlTls): SslOptions {
  try {
    return {
      ...(tls.verifyCertificate && {
        ca: readTrustStore({ paths: [tls.caFile, tls.caPath] }).ca.map(asAnchor),
      }),
      ...(tls.certFile && {
        cert: readFileSync(tls.certFile),
        key: readFileSync(tls.keyFile ?? tls.certFile),
      }),
      ...(tls.keyPassword && { passphrase: tls.keyPassword }),
      ...(tls.ciphers && { ciphers: tls.ciphers }),
      rejectUnauthorized: tls.verifyCertificate,
      verifyIdentity: tls.verifyIdentity,
    };
  } catch (cause) {
    const message = `cannot read a TLS file of [database] connection: ${firstLine(cause)}`;
    throw new DatabaseError('refused', message, { cause });
  }
}

const SERVER_AUTH = '1.3.6.1.5.5.7.3.1';
/** What `openssl x509 -addtrust serverAuth` appends to a certificate. */
const TRUSTED_FOR_SERVERS = Buffer.from('300c300a06082b06010505070301', 'hex');

/** mysql2 drops `allowPartialTrustChain`. Marking an intermediate CA as trusted has the same effect. */
function asAnchor(pem: string): string {
  if (pem.includes('TRUSTED CERTIFICATE')) return pem;
  const { subject, issuer, keyUsage, raw } = new X509Certificate(pem);
  if (subject === issuer || keyUsage?.includes(SERVER_AUTH) === false) return pem;
  const lines = Buffer.concat([raw, TRUSTED_FOR_SERVERS])
    .toString('base64')
    .replace(/.{1,64}/g, '$&\n');
  return `-----BEGIN TRUSTED CERTIFICATE-----\n${lines}-----END TRUSTED CERTIFICATE-----`;
}
