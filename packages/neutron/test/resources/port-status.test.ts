import type { PortBinding, PortState } from '../../src/index.js';
import fc from 'fast-check';
import t from 'tap';
import { statusEdit, wantedHostId, type Evidence } from '../../src/resources/port-status.js';

type PortCase = Partial<Omit<PortState, 'binding'>> & { binding?: Partial<PortBinding> };

function port({ binding, ...rest }: PortCase): PortState {
  const levels = [{ driver: 'ovn', segment_id: 's' }];
  return {
    id: 'p',
    network_id: 'n',
    mac_address: 'm',
    device_id: 'vm',
    device_owner: 'compute:nova',
    admin_state_up: true,
    status: 'DOWN',
    standard_attr_id: 1,
    revision_number: 5,
    updated_at: null,
    blocks: ['L2'],
    binding: {
      host: 'hv1',
      vif_type: 'ovs',
      vnic_type: 'normal',
      profile: {},
      vif_details: {},
      levels,
      ...binding,
    },
    ...rest,
  };
}

const seen = { firstHand: true, revision: 5 };
const up = { live: true, flip: seen };
const down = { live: false, flip: seen };
const active = { status: 'ACTIVE', blocks: [] };
const unbound = { host: '', vif_type: 'unbound', levels: [] };
const profile = { migrating_to: 'hv2' };
const fromOvs = { levels: [{ driver: 'openvswitch', segment_id: 's' }] };
const sriov = { levels: [{ driver: 'sriovnicswitch', segment_id: 's' }] };

// The result is the status, the blocks, and what Nova is told whether or not the status changes.
const cases: [string, PortCase, Partial<Evidence>, string | undefined][] = [
  ['a port comes up', {}, up, 'ACTIVE [] plugged'],
  ['a port goes down', active, down, 'DOWN [L2] unplugged'],
  ['a flap that was merged away still tells Nova', active, up, 'ACTIVE [] plugged'],
  ['another block keeps it DOWN', { blocks: ['L2', 'other'] }, up, 'DOWN [other] plugged'],
  ['a disabled port stays DOWN, and Nova is not told otherwise', { admin_state_up: false }, up, 'DOWN []'],
  ['an unbound port stays DOWN', { binding: unbound }, up, 'DOWN [] plugged'],
  ['a failed binding stays DOWN', { binding: { vif_type: 'binding_failed' } }, up, 'DOWN [] plugged'],
  [
    'a router interface needs no binding',
    { device_owner: 'network:router_interface', binding: unbound },
    up,
    'ACTIVE []',
  ],
  [
    'a distributed interface keeps its status',
    { ...active, device_owner: 'network:router_interface_distributed' },
    down,
    'ACTIVE [L2]',
  ],
  ['a migrating port goes DOWN', { ...active, binding: { profile } }, down, 'DOWN [L2] unplugged'],
  [
    'but not a vhost-user one',
    { ...active, binding: { profile, vif_type: 'vhostuser' } },
    down,
    'ACTIVE [L2] unplugged',
  ],
  [
    'nor one without a tap',
    { ...active, binding: { profile } },
    { ...down, createsTap: false },
    'ACTIVE [L2] unplugged',
  ],
  ['a sweep heals a missed up', {}, { live: true }, 'ACTIVE []'],
  ['a sweep heals a missed down', active, { live: false }, 'DOWN [L2]'],
  ['a sweep leaves the block of an ACTIVE port', { status: 'ACTIVE' }, { live: true }, undefined],
  [
    'a sweep heals a port whose migration failed long ago',
    { binding: { profile }, updated_at: new Date(0) },
    { live: true },
    'ACTIVE []',
  ],
  [
    'and one that has arrived',
    { binding: { profile: { migrating_to: 'hv1' } } },
    { live: true },
    'ACTIVE []',
  ],
  [
    'and one that ML2/OVS bound, and its DHCP agent blocked',
    { binding: fromOvs, blocks: ['L2', 'DHCP'] },
    { live: true },
    'ACTIVE []',
  ],
  [
    "a port that OVN bound waits for a DHCP agent's block",
    { blocks: ['L2', 'DHCP'] },
    { live: true },
    'DOWN [DHCP]',
  ],
  [
    'ML2/OVS keeps its ports while that driver is loaded',
    { binding: fromOvs },
    { live: true, drivers: ['ovn', 'openvswitch'] },
    undefined,
  ],
  ['a sweep skips a migrating port', { ...active, binding: { profile } }, { live: false }, undefined],
  ["a sweep skips another driver's port", { ...active, binding: sriov }, { live: false }, undefined],
  ['up on the old host is not up on the new one', {}, { live: true, heldBy: ['id', 'hv0'] }, undefined],
  ['host names have no case', {}, { live: true, heldBy: ['id', 'HV1'] }, 'ACTIVE []'],
  [
    'a smart NIC is not its host',
    { binding: { vnic_type: 'remote-managed' } },
    { live: true, heldBy: ['dpu'] },
    'ACTIVE []',
  ],
  [
    'a flap that nobody recorded is told',
    active,
    { live: true, flip: { firstHand: false, revision: 5 } },
    'ACTIVE [] plugged',
  ],
  [
    'a flap that Python recorded is not',
    active,
    { live: true, flip: { firstHand: false, revision: 3 } },
    undefined,
  ],
  [
    'an unplug is not repeated behind Python',
    {},
    { live: false, flip: { firstHand: false, revision: 5 } },
    'DOWN [L2]',
  ],
];

const nothingKnown = { live: false, flip: undefined, heldBy: undefined, createsTap: true };

for (const [name, state, evidence, expected] of cases) {
  const edit = statusEdit(port(state), { ...nothingKnown, ...evidence });
  t.equal(edit && `${edit.status} [${edit.blocks?.join()}] ${edit.announce ?? ''}`.trim(), expected, name);
}

await t.test('the host id follows the binding', async (t) => {
  const live = { up: true, live: true };
  t.equal(wantedHostId(port({}), live, 'old'), 'hv1');
  t.equal(wantedHostId(port({}), { up: false, live: false }, 'hv1'), undefined, 'gone when down');
  t.equal(wantedHostId(port({}), { up: true, live: false }, 'hv1'), 'hv1', 'kept on a mere disable');
  t.equal(wantedHostId(port({ binding: unbound }), live, undefined), undefined, 'never empty');
  for (const device_owner of ['trunk:subport', 'network:router_interface']) {
    t.equal(wantedHostId(port({ device_owner }), live, undefined), undefined, `none for ${device_owner}`);
  }
});

await t.test(
  'never says "plugged" or turns ACTIVE for a port that is down, and a second look changes nothing',
  async (t) => {
    const states = fc.record({
      status: fc.constantFrom('ACTIVE', 'DOWN', 'BUILD'),
      blocks: fc.subarray(['L2', 'DHCP', 'other']),
      admin_state_up: fc.boolean(),
      device_owner: fc.constantFrom('compute:nova', 'network:router_interface', 'trunk:subport', ''),
      binding: fc.constantFrom<Partial<PortBinding>>(
        {},
        unbound,
        sriov,
        { profile },
        { profile, vif_type: 'vhostuser' },
      ),
    });
    const evidences = fc.record({
      live: fc.boolean(),
      createsTap: fc.boolean(),
      heldBy: fc.constantFrom(undefined, ['hv1'], ['hv2']),
      flip: fc.option(fc.record({ firstHand: fc.boolean(), revision: fc.constantFrom(4, 5) }), {
        nil: undefined,
      }),
    });
    const property = fc.property(states, evidences, (state, evidence) => {
      const edit = statusEdit(port(state), evidence);
      if (!edit) return true;
      const after = { ...port(state), ...edit };
      const second = { ...after, ...statusEdit(after, { ...evidence, flip: undefined }) };
      const lies =
        !evidence.live &&
        (edit.announce === 'plugged' || (edit.status === 'ACTIVE' && state.status !== 'ACTIVE'));
      return !lies && second.status === after.status && second.blocks.join() === after.blocks.join();
    });
    t.doesNotThrow(() => fc.assert(property, { seed: 5, numRuns: 3000 }));
  },
);
