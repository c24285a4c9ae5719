import { isIP } from 'node:net';
import { formatAddress, parsePrefix, protocolNumber } from '@ovnkeeper/neutron';
import { covers } from '../covers.js';

/** The first packet of a connection. */
export interface Packet {
  source: string;
  destination: string;
  /** Its number, such as 6 for TCP. */
  protocol: number;
  sourcePort?: number | undefined;
  destinationPort?: number | undefined;
  icmpType?: number | undefined;
  icmpCode?: number | undefined;
}

export type Traffic = Omit<Packet, 'source' | 'destination'>;

export const PROTOCOLS = { icmp4: 1, tcp: 6, udp: 17, icmp6: 58, sctp: 132 } as const;
export const ECHO_REQUEST = { 4: 8, 6: 128 } as const;
const ECHO_REPLY = { 4: 0, 6: 129 } as const;
const WITH_PORTS: readonly number[] = [PROTOCOLS.tcp, PROTOCOLS.udp, PROTOCOLS.sctp];
const ICMP: readonly number[] = [PROTOCOLS.icmp4, PROTOCOLS.icmp6];
/** In the range from which Linux and Windows both pick. */
const CLIENT_PORT = 50_000;

/** Reads `tcp/5432`, `icmp`, `icmp/3/4`, `gre` or `112`. It throws on anything else. */
export function parseTraffic(text: string, sourcePort = CLIENT_PORT): Traffic {
  const [name = '', ...numbers] = text.toLowerCase().split('/');
  const refuse = (why: string): never => {
    throw new Error(`cannot trace ${JSON.stringify(text)}: ${why}`);
  };
  const numberOf = (word: string | undefined, most: number, what: string): number =>
    /^\d+$/.test(word ?? '') && Number(word) <= most ? Number(word) : refuse(`${what} is from 0 to ${most}`);

  let protocol = 0;
  try {
    protocol = protocolNumber(name === 'icmp6' ? 'icmpv6' : name);
  } catch {
    refuse("give tcp/PORT, udp/PORT, icmp[/TYPE[/CODE]], or another protocol's name or number");
  }
  if (WITH_PORTS.includes(protocol)) {
    if (numbers.length !== 1) refuse(`give one port, as in ${name}/443`);
    return {
      protocol,
      sourcePort: numberOf(String(sourcePort), 65_535, 'a source port'),
      destinationPort: numberOf(numbers[0], 65_535, 'a port'),
    };
  }
  if (!ICMP.includes(protocol)) return numbers.length === 0 ? { protocol } : refuse(`${name} has no ports`);
  if (numbers.length > 2) refuse('ICMP has a type and a code');
  const [icmpType, icmpCode = 0] = numbers.map((word) => numberOf(word, 255, 'a type or code'));
  return { protocol, icmpType, icmpCode };
}

/** `icmp` is that of the addresses' family, and by default a ping. */
export function packetOf(traffic: Traffic, source: string, destination: string): Packet {
  if (!ICMP.includes(traffic.protocol)) return { source, destination, ...traffic };
  const version = versionOf(source);
  const icmpType = traffic.icmpType ?? ECHO_REQUEST[version];
  return { source, destination, ...traffic, protocol: PROTOCOLS[`icmp${version}`], icmpType };
}

export function isPing({ protocol, icmpType, source }: Packet): boolean {
  return ICMP.includes(protocol) && icmpType === ECHO_REQUEST[versionOf(source)];
}

/** Undefined for a packet that expects none. */
export function replyTo(packet: Packet): Packet | undefined {
  const back = { ...packet, source: packet.destination, destination: packet.source };
  if (isPing(packet)) return { ...back, icmpType: ECHO_REPLY[versionOf(packet.source)] };
  if (packet.sourcePort === undefined) return undefined;
  return { ...back, sourcePort: packet.destinationPort, destinationPort: packet.sourcePort };
}

export function versionOf(address: string): 4 | 6 {
  return address.includes(':') ? 6 : 4;
}

/** As Neutron spells it, or undefined if the text is no address. */
export function canonicalAddress(text: string): string | undefined {
  if (!isIP(text) || text.includes('%')) return undefined;
  const { version, value } = parsePrefix(text);
  return formatAddress(version, value);
}

export function lengthOf(prefix: string): number {
  return parsePrefix(prefix).length;
}

/** Of the items whose prefix covers the address, those with the longest. */
export function mostSpecific<Item>(
  items: readonly Item[],
  prefixOf: (item: Item) => string,
  address: string,
): Item[] {
  const covering = items.filter((item) => covers(prefixOf(item), address));
  const longest = covering.reduce((most, item) => Math.max(most, lengthOf(prefixOf(item))), 0);
  return covering.filter((item) => lengthOf(prefixOf(item)) === longest);
}
