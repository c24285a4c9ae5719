import type { ReleaseFacts } from '../release.js';

export default {
  name: '2026.2',
  major: 29,
  head: 'c7f8d9e0f1a2',
  addsToSchema: ['networkpvlan', 'portpvlan'],
  addsOptions: ['ovn.logical_switch_per_vlan_segment'],
  defaults: { ovn: { ovn_router_indirect_snat: true, ovs_create_tap: true } },
  traits: {
    ringIdsFromPid: true,
    localnetPhysnetKey: true,
    localPortMtu: true,
    virtualMacEntries: 'both',
    groupsLogDrops: true,
    advertisesMetadata: true,
    namesNatGateway: 'distributed',
    floatingIpUuids: true,
    parentHostname: true,
    plugsMigrationTarget: 'after-flows',
    gatewayGroups: true,
    alwaysChecksBrokerName: true,
    pinsOnGroupChange: false,
    tagRequest: true,
  },
  addsTasks: [
    'add_provnet_ext_id_to_localnet_ports',
    'remove_stale_dns_records',
    'update_virtual_port_parent_hostname',
    'update_neutron_pg_drop_priority',
    'check_pvlan_plugin_status',
  ],
  dropsTasks: ['update_router_static_routes', 'update_qos_fip_rule_priority'],
} satisfies ReleaseFacts;
