import type { ReleaseFacts } from '../release.js';

export default {
  name: 'Zed',
  major: 21,
  head: '5881373af7f5',
  defaults: {
    ovn: {
      ovn_router_indirect_snat: false,
      ovs_create_tap: false,
      mac_binding_age_threshold: 0,
      fdb_age_threshold: 0,
    },
  },
  addsTasks: [
    'check_global_dhcp_opts',
    'check_for_igmp_snoop_support',
    'check_for_mcast_flood_reports',
    'check_router_mac_binding_options',
    'check_provider_distributed_ports',
    'update_logical_router_with_gateway_network_id',
    'check_baremetal_ports_dhcp_options',
    'update_port_virtual_type',
  ],
} satisfies ReleaseFacts;
