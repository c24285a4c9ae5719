import t from 'tap';
import type { Port } from '../../src/resources/records.js';
import { metadataNeeds } from '../../src/repairs/metadata-needs.js';
import { factsOf, network, port, subnet, vlan, type Given } from '../projection/switching/support.js';

const metadataPort = (id: string, address: string, device = 'net') =>
  port({
    id,
    deviceOwner: 'network:distributed',
    deviceId: `ovnmeta-${device}`,
    fixedIps: [{ address, subnetId: 'sub' }],
  });

function needs(ports: Port[], given: Given) {
  const state = { network: given.network ?? network(), ports, reservedSubnetIds: new Set<string>() };
  return metadataNeeds(state, factsOf(given)).map(
    (need) => `${need.kind} ${'port' in need ? need.port.id : need.deviceId}`,
  );
}

await t.test('of two metadata ports, the one that instances are routed to stays', async (t) => {
  const ports = [metadataPort('old', '10.0.0.2'), metadataPort('new', '10.0.0.23')];
  const routingTo = (address: string) => ({
    DHCP_Options: [
      {
        external_ids: { subnet_id: 'sub' },
        options: { classless_static_route: `{169.254.169.254/32,${address}, 0.0.0.0/0,10.0.0.1}` },
      },
    ],
  });
  t.strictSame(needs(ports, { rows: routingTo('10.0.0.23') }), ['deletePort old']);
  t.strictSame(needs(ports, { rows: routingTo('10.0.0.2') }), ['deletePort new']);
  t.strictSame(needs(ports, {}), ['deletePort new'], 'or else the oldest');
});

await t.test("a wrong logical_switch_per_vlan_segment does not replace a network's ports", async (t) => {
  const routed = network({ segments: [vlan()], subnets: [subnet({ segmentId: 'seg' })] });
  const under = (perSegment: boolean, switchId: string) =>
    needs([metadataPort('working', '10.0.0.2', switchId)], {
      network: routed,
      settings: { ovn: { logical_switch_per_vlan_segment: perSegment } },
      rows: { Logical_Switch: [{ name: `neutron-${switchId}` }] },
    });
  t.strictSame(under(false, 'seg'), []);
  t.strictSame(under(true, 'net'), []);
});
