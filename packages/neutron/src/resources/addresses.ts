import { Address4, Address6 } from 'ip-address';

export interface Prefix {
  version: 4 | 6;
  /** The address as given, host bits included. */
  value: bigint;
  length: number;
}

/** Reads an address or a CIDR. It throws on anything else. */
export function parsePrefix(text: string): Prefix {
  try {
    const address = text.includes(':') ? new Address6(text) : new Address4(text);
    return { version: text.includes(':') ? 6 : 4, value: address.bigInt(), length: address.subnetMask };
  } catch (cause) {
    throw new Error(`${JSON.stringify(text)} is not an IP address or prefix`, { cause });
  }
}

/** The first and the last address. */
export function rangeOf({ version, value, length }: Prefix): [bigint, bigint] {
  const hostMask = (1n << BigInt((version === 4 ? 32 : 128) - length)) - 1n;
  return [value & ~hostMask, value | hostMask];
}

/** The shortest form, as Neutron prints it. */
export function formatAddress(version: 4 | 6, value: bigint): string {
  if (version === 4) return Address4.fromBigInt(value).correctForm();
  const high = value >> 32n;
  if (high === 0xffffn) return `::ffff:${formatAddress(4, value & 0xffffffffn)}`;
  if (high === 0n && value > 0xffffn) return `::${formatAddress(4, value)}`;
  return Address6.fromBigInt(value).correctForm();
}

/** `10.0.0.7/24` gives `10.0.0.0/24`, and a bare address gains its full length. */
export function canonicalCidr(text: string): string {
  const prefix = parsePrefix(text);
  return `${formatAddress(prefix.version, rangeOf(prefix)[0])}/${prefix.length}`;
}

/** The text after the slash. */
export function prefixLengthOf(cidr: string): string {
  return cidr.slice(cidr.indexOf('/') + 1);
}

/** Three octets of `baseMac` are kept, and the fourth unless it is 00. */
export function macUnder(baseMac: string, entropy: Buffer): string {
  const octets = baseMac.toLowerCase().split(':');
  const prefix = octets.slice(0, octets[3] === '00' ? 3 : 4);
  const rest = entropy.toString('hex', 0, 6 - prefix.length).match(/../g) ?? [];
  return [...prefix, ...rest].join(':');
}
