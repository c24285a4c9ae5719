import { isIP } from 'node:net';
import { parsePrefix, rangeOf } from '@ovnkeeper/neutron';

/** `prefix` may be one address. What is neither covers nothing: OVN ignores such rows too. */
export function covers(prefix: string, address: string): boolean {
  if (isIP(prefix.split('/')[0] ?? '') !== (address.includes(':') ? 6 : 4)) return false;
  try {
    const [[first, last], { value }] = [rangeOf(parsePrefix(prefix)), parsePrefix(address)];
    return first <= value && value <= last;
  } catch {
    return false;
  }
}
