// A rule as an ACL's match. Upstream's is `get_rule_acl_for_port_group`.
import { isIP, SocketAddress } from 'node:net';
import type { FirewallRule } from './groups.js';

const WITH_PORTS = ['tcp', 'udp', 'sctp'];
const ICMP = ['icmp', 'ipv6-icmp'];

export type Matched = Omit<FirewallRule, 'position' | 'action'>;

export function matchOf(group: string, rule: Matched): string {
  const { id, direction, ipVersion, source, destination, protocol = '' } = rule;
  if (ipVersion !== 4 && ipVersion !== 6) throw new Error(`its rule ${id} has no IP version`);
  const terms = [`${direction === 'from-lport' ? 'inport' : 'outport'} == @${group}`, `ip${ipVersion}`];
  if (source) terms.push(`ip${ipVersion}.src == ${checkedPrefix(source, rule)}`);
  if (destination) terms.push(`ip${ipVersion}.dst == ${checkedPrefix(destination, rule)}`);
  if (ICMP.includes(protocol)) terms.push(`icmp${ipVersion}`);
  if (WITH_PORTS.includes(protocol)) {
    terms.push(protocol, ...portTerms(`${protocol}.src`, rule.sourcePorts));
    terms.push(...portTerms(`${protocol}.dst`, rule.destinationPorts));
  }
  return terms.join(' && ');
}

/** `acl_protocol_and_ports` leaves any other protocol out of the match. */
export function hasUnmatchedProtocol({ protocol }: Matched): boolean {
  return protocol !== undefined && ![...WITH_PORTS, ...ICMP].includes(protocol);
}

function portTerms(field: string, range: FirewallRule['sourcePorts']): string[] {
  if (!range) return [];
  const [min, max] = range;
  return min === max ? [`${field} == ${min}`] : [`${field} >= ${min}`, `${field} <= ${max}`];
}

function checkedPrefix(text: string, { id, ipVersion }: Matched): string {
  const [, address = ''] = /^([\da-f.:]+)(\/\d{1,3})?$/i.exec(text) ?? [];
  if (isIP(address) === ipVersion) return text;
  throw new Error(`its rule ${id} has ${JSON.stringify(text)}, which is not an IPv${ipVersion} address`);
}

/** Older versions wrote an address as the user did, and newer ones write netaddr's form of it. */
export function normalizeMatch(match: string): string {
  return match
    .replace(/(ip4\.\w+ == [\d.]+)\/32\b/g, '$1')
    .replace(/(ip6\.\w+ == )([\da-f.:]+)(?:\/128\b)?/gi, (whole, field: string, address: string) =>
      isIP(address) === 6 ? field + new SocketAddress({ address, family: 'ipv6' }).address : whole,
    );
}
