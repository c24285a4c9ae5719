import type { Overrides } from '@ovnkeeper/testbed';

/** Option values to make clouds under. None of these sets is that of a recorded cloud. */
export const optionSets: Record<string, Overrides> = {
  central: {
    'ovn.ovn_router_indirect_snat': false,
    'ovn.stateless_nat_enabled': true,
    'ovn.ha_failover_strategy': 'conservative',
    'ovn.dns_servers': '192.0.2.53',
    'network_log.local_output_log_base': 'other_meter',
    'network_log.rate_limit': 101,
    'network_log.burst_limit': 27,
  },
  distributed: {
    'ovn.enable_distributed_floating_ip': true,
    'ovn.ha_failover_strategy': 'manual',
    'ovn.bfd_min_rx': 250,
    'ovn.dns_servers': '192.0.2.53,2001:db8::53',
    'ovn.ovn_dhcp4_global_options': 'ntp_server:192.0.2.5;192.0.2.6,mtu:',
    'ovn.mac_binding_age_threshold': 90,
    'ovn.fdb_age_threshold': 45,
    'ovn.dns_records_ovn_owned': true,
    'ovs.igmp_snooping_enable': true,
    'DEFAULT.default_availability_zones': 'az1',
  },
  'few-plugins': {
    'DEFAULT.service_plugins': 'ovn-router,qos,trunk,segments',
    'DEFAULT.dns_domain': 'openstacklocal',
    'ovn.ovn_metadata_enabled': false,
    'ovn.dns_servers': '192.0.2.53',
    'ovn.dhcp_default_lease_time': 600,
  },
  'per-segment': {
    'ovn.logical_switch_per_vlan_segment': true,
    'ovn.localnet_learn_fdb': true,
    'ovn.dns_servers': '192.0.2.53',
  },
};
