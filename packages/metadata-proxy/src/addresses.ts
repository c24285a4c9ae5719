import { isIPv4, isIPv6, SocketAddress } from 'node:net';

/** The one spelling of an IP address, with IPv4-mapped addresses unmapped. Undefined for other text. */
export function canonicalAddress(text: string): string | undefined {
  if (isIPv4(text)) return text;
  if (!isIPv6(text) || text.includes('%')) return undefined;
  const { address } = new SocketAddress({ address: text, family: 'ipv6' });
  return address.replace(/^::ffff:(?=\d+\.)/, '');
}

const UNIVERSAL_LOCAL_BIT = 0x02;

/** The MAC from which a canonical link-local address was derived (modified EUI-64), if it was. */
export function macBehind(address: string): string | undefined {
  if (!address.startsWith('fe80::')) return undefined;
  const groups = address.slice('fe80::'.length).split(':');
  if (groups.length > 4) return undefined;
  const digits = groups.map((group) => group.padStart(4, '0')).join('');
  const id = Buffer.from(digits.padStart(16, '0'), 'hex');
  if (id.readUInt16BE(3) !== 0xfffe) return undefined;
  const octets = [id.readUInt8(0) ^ UNIVERSAL_LOCAL_BIT, ...id.subarray(1, 3), ...id.subarray(5)];
  return octets.map((octet) => octet.toString(16).padStart(2, '0')).join(':');
}
