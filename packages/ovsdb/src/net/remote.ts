import { isIPv6 } from 'node:net';
import { ConnectionError } from '../errors.js';

export type Remote =
  | { text: string; scheme: 'unix'; path: string }
  | { text: string; scheme: 'tcp' | 'ssl'; host: string; port: number };

export interface RemoteList {
  remotes: Remote[];
  /** From a `cid:UUID` entry, with which Open vSwitch's tools insist on one cluster. */
  clusterId: string | undefined;
}

const DEFAULT_PORT = 6640;
const LONGEST_SOCKET_PATH = 107;

export function parseRemotes(list: string | readonly string[]): RemoteList {
  const entries = [list]
    .flat()
    .flatMap((text) => text.split(','))
    .map((text) => text.trim())
    .filter((text) => text !== '');
  const remotes = entries.filter((text) => !text.startsWith('cid:')).map(parseRemote);
  if (remotes.length === 0) throw new ConnectionError('bad-options', 'no remote is given');
  const clusterId = entries.find((text) => text.startsWith('cid:'))?.slice('cid:'.length);
  return { remotes, clusterId: clusterId?.toLowerCase() };
}

function parseRemote(text: string): Remote {
  const [, scheme, address = ''] = /^(tcp|ssl|unix):(.+)$/.exec(text) ?? [];
  if (scheme === 'unix') {
    // The system would cut a longer path short, and so name another socket.
    if (Buffer.byteLength(address) > LONGEST_SOCKET_PATH)
      throw invalid(text, 'the path is too long for a socket');
    return { text, scheme, path: address };
  }
  if (scheme !== 'tcp' && scheme !== 'ssl')
    throw invalid(text, 'use tcp:HOST:PORT, ssl:HOST:PORT or unix:PATH');

  // The Python client also takes an IPv6 address without brackets, so long as a port follows.
  const match = /^\[(.+)\](?::(\d+))?$/.exec(address) ?? /^(.+):(\d+)$/.exec(address);
  const host = match?.[1] ?? address;
  const port = Number(match?.[2] ?? DEFAULT_PORT);
  if (!isIPv6(host) && !/^[\w.-]+$/.test(host))
    throw invalid(text, `use ${scheme}:HOST:PORT or ${scheme}:[IPV6]:PORT`);
  if (port < 1 || port > 65535) throw invalid(text, 'the port is out of range');
  return { text, scheme, host, port };
}

function invalid(text: string, advice: string): ConnectionError {
  return new ConnectionError('bad-options', `${JSON.stringify(text)} is not a valid remote: ${advice}`);
}
