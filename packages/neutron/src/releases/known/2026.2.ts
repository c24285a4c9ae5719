import type { ReleaseFacts } from '../release.js';

export default {
  name: '2026.2',
  major: 29,
  head: 'c7f8d9e0f1a2',
  addsToSchema: ['networkpvlan', 'portpvlan'],
  addsOptions: ['ovn.logical_switch_per_vlan_segment'],
  defaults: { ovn: { ovn_router_indirect_snat: true, ovs_create_tap: true } },
  traits: { gatewayGroups: true, pinsOnGroupChange: false, tagRequest: true },
} satisfies ReleaseFacts;
