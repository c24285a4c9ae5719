import { canonicalCidr } from '../../resources/addresses.js';
import { priority, type AclIdentity } from './acl.js';
import { addressSetName, portGroupName } from './names.js';
import type { Rule } from '../../resources/security-groups.js';

const PROTOCOL_NUMBERS = new Map(
  Object.entries({
    hopopt: 0,
    ip: 0,
    icmp: 1,
    igmp: 2,
    ipip: 4,
    tcp: 6,
    egp: 8,
    udp: 17,
    dccp: 33,
    'ipv6-encap': 41,
    'ipv6-route': 43,
    'ipv6-frag': 44,
    rsvp: 46,
    gre: 47,
    esp: 50,
    ah: 51,
    icmpv6: 58,
    'ipv6-icmp': 58,
    'ipv6-nonxt': 59,
    'ipv6-opts': 60,
    ospf: 89,
    vrrp: 112,
    pgm: 113,
    sctp: 132,
    udplite: 136,
  }),
);

/** OVN can match the ports of these protocols only. */
const TRANSPORTS: Readonly<Record<number, string>> = { 6: 'tcp', 17: 'udp', 132: 'sctp' };
const ICMP_NUMBERS = [1, 58];

/** The ACL that lets a rule's traffic through. Only checked names, addresses and numbers enter its match. */
export function aclOfRule(group: string, rule: Rule): AclIdentity {
  const { direction, ethertype } = rule;
  if (!direction) throw new Error('it has no direction');
  if (ethertype !== 'IPv4' && ethertype !== 'IPv6')
    throw new Error(`its ethertype ${JSON.stringify(ethertype)} is neither IPv4 nor IPv6`);
  const family = ethertype === 'IPv4' ? 'ip4' : 'ip6';
  const ingress = direction === 'ingress';
  const remote = `${family}.${ingress ? 'src' : 'dst'}`;

  const terms = [`${ingress ? 'outport' : 'inport'} == @${group}`, family];
  if (rule.remotePrefix) terms.push(`${remote} == ${canonicalCidr(rule.remotePrefix)}`);
  // ovn-northd derives these sets from the group's ports.
  if (rule.remoteGroupId) terms.push(`${remote} == $${portGroupName(rule.remoteGroupId)}_${family}`);
  if (rule.remoteAddressGroupId)
    terms.push(`${remote} == $${addressSetName(rule.remoteAddressGroupId, family)}`);
  terms.push(...protocolTerms(rule, family === 'ip4' ? 'icmp4' : 'icmp6'));
  return {
    direction: ingress ? 'to-lport' : 'from-lport',
    priority: priority.allow,
    match: terms.join(' && '),
  };
}

function protocolTerms({ protocol, portMin, portMax }: Rule, icmp: string): string[] {
  if (protocol === null || protocol === 'any') return [];
  const number = protocolNumber(protocol);
  const term = (field: string, value: number | null): string[] =>
    value === null ? [] : [`${field} ${value}`];
  if (ICMP_NUMBERS.includes(number))
    return [icmp, ...term(`${icmp}.type ==`, portMin), ...term(`${icmp}.code ==`, portMax)];
  const transport = TRANSPORTS[number];
  if (!transport) return [`ip.proto == ${number}`];
  if (portMin === portMax) return [transport, ...term(`${transport}.dst ==`, portMin)];
  return [transport, ...term(`${transport}.dst >=`, portMin), ...term(`${transport}.dst <=`, portMax)];
}

/** @internal */
export function protocolNumber(protocol: string): number {
  const number = /^\s*\+?\d+\s*$/.test(protocol) ? Number(protocol) : PROTOCOL_NUMBERS.get(protocol);
  if (number === undefined || number > 255)
    throw new Error(`its protocol ${JSON.stringify(protocol)} is not known`);
  return number;
}
