import type { DetailedPeerCertificate, TLSSocket } from 'node:tls';
import type { TlsOptions } from '../api/client.js';
import { dial } from './dial.js';
import { parseRemotes } from './remote.js';

/** The remotes of a list, one by one. @internal */
export function listRemotes(list: string | readonly string[]): string[] {
  return parseRemotes(list).remotes.map(({ text }) => text);
}

/** When the first certificate ends of the chain that an `ssl:` remote presents. Rejects if the handshake fails. @internal */
export async function serverCertificateEnd(
  remote: string,
  tls: TlsOptions | undefined,
  signal: AbortSignal,
): Promise<Date | undefined> {
  const [parsed] = parseRemotes(remote).remotes;
  if (parsed?.scheme !== 'ssl') return undefined;
  const socket = (await dial(parsed, tls, signal, { accepted: false })) as TLSSocket;
  const chain = new Set<DetailedPeerCertificate>([socket.getPeerCertificate(true)]);
  socket.on('error', () => {}).destroy();
  for (const { issuerCertificate } of chain) if (issuerCertificate) chain.add(issuerCertificate);
  return new Date(Math.min(...[...chain].map(({ valid_to }) => Date.parse(valid_to))));
}
