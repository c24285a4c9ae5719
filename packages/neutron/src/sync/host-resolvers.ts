import { readFile } from 'node:fs/promises';
import { isIP } from 'node:net';
import { savedOf, type Settings } from '../settings/index.js';

/** This host's, or for a snapshot those of the host that saved it. @internal */
export async function hostResolversOf(settings: Settings): Promise<readonly string[]> {
  return savedOf(settings)?.hostResolvers ?? readHostResolvers();
}

export async function readHostResolvers(): Promise<string[]> {
  return parseResolvConf(await readFile('/etc/resolv.conf', 'utf8').catch(() => ''));
}

/** A stub resolver on loopback is of no use to an instance. */
export function parseResolvConf(text: string): string[] {
  return [...text.matchAll(/^nameserver\s+([^\s%]+)/gm)]
    .map(([, address = '']) => address)
    .filter((address) => isIP(address) !== 0 && !address.startsWith('127.') && address !== '::1');
}
