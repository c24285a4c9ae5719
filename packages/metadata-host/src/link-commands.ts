// From what `ip -json` shows and what a network should have, to the `ip -batch` lines in between.
import { SocketAddress } from 'node:net';
import type { NetworkPlan } from './local-network.js';
import { METADATA_IPV4, METADATA_IPV6 } from './names.js';

export interface Link {
  ifname: string;
  ifindex: number;
  /** The index of a veth's other end. */
  link_index?: number;
  linkinfo?: { info_kind?: string };
  address?: string;
  mtu: number;
  flags: string[];
  addr_info?: { local: string; prefixlen: number; dynamic?: boolean; tentative?: boolean }[];
}

/** A link that is about to be made. */
export function newLink(ifname: string): Link {
  return { ifname, ifindex: 0, mtu: 0, flags: [] };
}

export function outerCommands(link: Link, { mtu }: NetworkPlan): string[] {
  return [
    ...(mtu !== undefined && link.mtu !== mtu ? [`link set dev ${link.ifname} mtu ${mtu}`] : []),
    ...(link.flags.includes('UP') ? [] : [`link set dev ${link.ifname} up`]),
  ];
}

export function innerCommands(link: Link, network: NetworkPlan): string[] {
  const wanted = [`${METADATA_IPV4}/32`, ...network.cidrs];
  if (network.ipv6) wanted.push(`${METADATA_IPV6}/128`, `${linkLocalAddress(network.mac)}/64`);

  // An address from a router advertisement would only come back. A tentative one cannot be bound.
  const present = (link.addr_info ?? [])
    .filter(({ dynamic }) => !dynamic)
    .map(({ local, prefixlen, tentative }) => ({ cidr: `${local}/${prefixlen}`, tentative }));
  const stale = present.filter(({ cidr, tentative }) => tentative || !wanted.includes(cidr));
  const complete = stale.length === 0 && wanted.every((cidr) => present.some((each) => each.cidr === cidr));

  return [
    // Last first, since deleting an address also deletes those that came after it in its subnet.
    ...stale.toReversed().map(({ cidr }) => `address delete ${cidr} dev ${link.ifname}`),
    ...(link.address === network.mac ? [] : [`link set dev ${link.ifname} address ${network.mac}`]),
    ...outerCommands(link, network),
    // Every chassis holds these same addresses, so there is no duplicate to detect.
    ...(complete ? [] : wanted).map(
      (cidr) => `address replace ${cidr} dev ${link.ifname}${cidr.includes(':') ? ' nodad' : ''}`,
    ),
  ];
}

const UNIVERSAL_LOCAL_BIT = 0x02;

/** The modified EUI-64 address, spelt as `ip` prints it. */
function linkLocalAddress(mac: string): string {
  const [first = '', b, c, d, e, f] = mac.split(':');
  const flipped = (Number.parseInt(first, 16) ^ UNIVERSAL_LOCAL_BIT).toString(16);
  const address = `fe80::${flipped}${b}:${c}ff:fe${d}:${e}${f}`;
  return new SocketAddress({ address, family: 'ipv6' }).address;
}
