import fc from 'fast-check';
import t from 'tap';
import type { Rule } from '../../../src/resources/security-groups.js';
import { aclOfRule } from '../../../src/projection/security/acl-match.js';

const anything: Rule = {
  direction: 'ingress',
  ethertype: 'IPv4',
  protocol: null,
  portMin: null,
  portMax: null,
  remotePrefix: null,
  remoteGroupId: null,
  remoteAddressGroupId: null,
};

const matches: [Partial<Rule>, string][] = [
  [{}, 'ip4'],
  [{ protocol: 'any', ethertype: 'IPv6' }, 'ip6'],
  [{ protocol: 'tcp' }, 'ip4 && tcp'],
  [{ protocol: '6', portMin: 22, portMax: 22 }, 'ip4 && tcp && tcp.dst == 22'],
  [{ protocol: '017', portMin: 1, portMax: 65_535 }, 'ip4 && udp && udp.dst >= 1 && udp.dst <= 65535'],
  [{ protocol: 'sctp', portMin: 9 }, 'ip4 && sctp && sctp.dst >= 9'],
  [{ protocol: 'dccp', portMin: 80, portMax: 80 }, 'ip4 && ip.proto == 33'],
  [{ protocol: '0' }, 'ip4 && ip.proto == 0'],
  [{ protocol: 'icmp', portMin: 0, portMax: 0 }, 'ip4 && icmp4 && icmp4.type == 0 && icmp4.code == 0'],
  [{ protocol: 'icmp', ethertype: 'IPv6', portMin: 128 }, 'ip6 && icmp6 && icmp6.type == 128'],
  [{ protocol: 'icmpv6', ethertype: 'IPv6' }, 'ip6 && icmp6'],
  [{ remotePrefix: '10.1.2.3/8' }, 'ip4 && ip4.src == 10.0.0.0/8'],
  [{ remotePrefix: '192.0.2.1' }, 'ip4 && ip4.src == 192.0.2.1/32'],
  [{ remotePrefix: '2001:DB8:0::1/32', ethertype: 'IPv6' }, 'ip6 && ip6.src == 2001:db8::/32'],
  [{ remoteGroupId: 'a-b', protocol: 'gre' }, 'ip4 && ip4.src == $pg_a_b_ip4 && ip.proto == 47'],
  [{ remoteAddressGroupId: 'a-b', ethertype: 'IPv6' }, 'ip6 && ip6.src == $ag_a_b_ip6'],
];

await t.test('turns a rule into the match that the API writes', async (t) => {
  for (const [fields, match] of matches) {
    const acl = aclOfRule('pg_1', { ...anything, ...fields });
    t.strictSame(
      acl,
      { direction: 'to-lport', priority: 1002, match: `outport == @pg_1 && ${match}` },
      match,
    );
  }
  t.strictSame(aclOfRule('pg_1', { ...anything, direction: 'egress', remotePrefix: '0.0.0.0/0' }), {
    direction: 'from-lport',
    priority: 1002,
    match: 'inport == @pg_1 && ip4 && ip4.dst == 0.0.0.0/0',
  });
});

await t.test('refuses a rule that it cannot read, rather than allow more', async (t) => {
  const refusals: [Partial<Rule>, RegExp][] = [
    [{ direction: null }, /no direction/],
    [{ ethertype: '0x0806' }, /neither IPv4 nor IPv6/],
    [{ protocol: '256' }, /protocol "256" is not known/],
    [{ protocol: 'constructor' }, /is not known/],
    [{ remotePrefix: '10.0.0.0/8 || ip' }, /not an IP address/],
    [{ remoteGroupId: 'x || ip' }, /cannot be part of a name/],
  ];
  for (const [fields, message] of refusals)
    t.throws(() => aclOfRule('pg_1', { ...anything, ...fields }), message);
});

await t.test('no stored text adds a term to a match', async (t) => {
  const pieces = [
    '10.0.0.0/8',
    '::1',
    'tcp',
    '6',
    ' ',
    '||',
    '&&',
    '"',
    '\n',
    '/*',
    '%x',
    ')',
    'ip',
    '-',
    '$',
  ];
  const text = fc
    .array(fc.constantFrom(...pieces), { minLength: 1, maxLength: 3 })
    .map((parts) => parts.join(''));
  const field = fc.constantFrom('protocol', 'remotePrefix', 'remoteGroupId', 'remoteAddressGroupId');
  let projected = 0;
  const property = fc.property(field, text, (name, value) => {
    let match: string;
    try {
      ({ match } = aclOfRule('pg_1', { ...anything, [name]: value }));
    } catch {
      return true;
    }
    projected++;
    return /^outport == @pg_1 && ip4 && (tcp|ip\.proto == \d+|ip4\.src == [\w$.:]+(\/\d+)?)$/.test(match);
  });
  fc.assert(property, { seed: 1, numRuns: 2000 });
  t.ok(projected > 50, 'some texts were valid');
});
