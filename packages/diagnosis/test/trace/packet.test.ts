import t from 'tap';
import { holds, parseMatch } from '../../src/trace/match.js';
import { packetOf, parseTraffic } from '../../src/trace/packet.js';

await t.test('traffic as people type it', async (t) => {
  t.match(parseTraffic('TCP/5432'), { protocol: 6, destinationPort: 5432 });
  t.match(packetOf(parseTraffic('icmp'), '2001:db8::1', '2001:db8::2'), { protocol: 58, icmpType: 128 });
  t.match(parseTraffic('icmp/3/4'), { icmpType: 3, icmpCode: 4 });
  t.same([parseTraffic('gre'), parseTraffic('112')], [{ protocol: 47 }, { protocol: 112 }]);
  for (const text of [
    '',
    'tcp',
    'tcp/',
    'tcp/65536',
    'tcp/-1',
    'tcp/1/2',
    'gre/1',
    '256',
    'icmp/256',
    'http/80',
  ])
    t.throws(() => parseTraffic(text), /cannot trace/, text);
});

await t.test('matches', async (t) => {
  const context = {
    packet: packetOf(parseTraffic('tcp/80'), '10.0.0.1', '10.0.1.1'),
    inport: new Set(['a']),
    outport: new Set<string>(),
    isInSet: async (name: string) => name === 'yes',
  };
  const cases = {
    'inport == @a && ip4 && tcp.dst >= 80 && tcp.dst <= 81': true,
    'outport == @a || (ip4.src == $no)': false,
    'ip4.src == $yes && ip.proto == 6 && !udp': true,
    'ip4.dst == {10.0.0.0/24, 10.0.1.0/24}': true,
    'tcp.dst != {22, 80}': false,
    'udp.dst != 80': false,
    'ip6.src == ::/0': false,
  };
  for (const [match, expected] of Object.entries(cases))
    t.equal(await holds(parseMatch(match), context), expected, match);
  for (const match of [
    '',
    'ip4 &&',
    '(ip4',
    'ct.est',
    'tcp.flags == 2',
    'inport == "x"',
    'ip4.src == 10.0.0.0/255.0.0.0',
  ])
    await t.rejects(async () => holds(parseMatch(match), context), /^cannot (read|test)/, match);
});
