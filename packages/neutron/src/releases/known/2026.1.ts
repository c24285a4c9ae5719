import type { ReleaseFacts } from '../release.js';

export default {
  name: '2026.1',
  major: 28,
  head: 'b1bca967e19d',
  addsOptions: [
    'ovn.ovs_create_tap',
    'ovn.ha_failover_strategy',
    'ovn.bfd_min_rx',
    'ovn.bfd_min_tx',
    'ovn.bfd_mult',
  ],
  defaults: { ovn: { mac_binding_age_threshold: 300, fdb_age_threshold: 300 } },
  points: {
    '28.0.1': { defaults: { ovn: { mac_binding_age_threshold: 0 } } },
    // On the stable branch after 28.0.1.
    '28.0.2': { untested: true, traits: { tagRequest: true } },
  },
  traits: {
    switchPhysnetKey: true,
    dhcpNetworkKey: true,
    unknownDhcpOptions: { 4: [], 6: [] },
    bfdOptions: true,
    needToFrag: 'always',
    virtualMacEntries: 'vrrp',
    namesNatGateway: 'central',
    plugsMigrationTarget: 'at-once',
    networksFollowRouters: true,
  },
  addsTasks: ['check_dhcp_options_consistency'],
  dropsTasks: ['update_nat_floating_ip_with_gateway_port_reference'],
} satisfies ReleaseFacts;
