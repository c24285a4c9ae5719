import t from 'tap';
import { chassisFacts } from '../src/index.js';

const factsOf = (other_config: Record<string, string>) =>
  chassisFacts({ name: 'c1', hostname: 'host1', other_config });

await t.test('reads options as operators type them', async (t) => {
  const facts = factsOf({
    'ovn-cms-options': ' enable-chassis-as-gw , availability-zones=b: a:b:,card-serial-number=AB12,x=y=z,',
    'ovn-bridge-mappings': 'public : br-ex, internal:br-vlan,',
    'datapath-type': 'netdev',
  });
  t.has(facts, { isGateway: true, hostsExternalPorts: false, cardSerial: 'AB12', datapathType: 'netdev' });
  t.same([facts.zones, facts.physnets, facts.problems], [['a', 'b'], ['internal', 'public'], []]);
  t.equal(facts.bridgeMappings.get('public'), 'br-ex');
  t.equal(facts.cmsOptions.get('x'), 'y=z');
});

await t.test('a flag counts only when it is bare', async (t) => {
  for (const option of ['', 'enable-chassis-as-gw=false', 'enable-chassis-as-gw=', 'enable-chassis-as-gw2']) {
    t.equal(factsOf({ 'ovn-cms-options': option }).isGateway, false, option);
  }
  t.equal(factsOf({ 'ovn-cms-options': 'enable-chassis-as-extport-host' }).hostsExternalPorts, true);
});

await t.test('a malformed mapping is reported, and the others still count', async (t) => {
  const facts = factsOf({ 'ovn-bridge-mappings': 'a:br-a,oops,:br,b:br:c,a:br-other,c:br-c' });
  t.same(
    [...facts.bridgeMappings],
    [
      ['a', 'br-a'],
      ['c', 'br-c'],
    ],
  );
  t.match(facts.problems, [/"oops" is not of the form/, /":br"/, /"b:br:c"/, /"a" is mapped twice/]);
});
