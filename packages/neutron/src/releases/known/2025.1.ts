import type { ReleaseFacts } from '../release.js';

export default {
  name: '2025.1',
  major: 26,
  head: 'ad80a9f07c5c',
  addsToSchema: ['networks.qinq'],
  addsOptions: ['ovn.dns_records_ovn_owned', 'ovn.live_migration_activation_strategy'],
  traits: {
    addressSets: true,
    dnsOwnedOption: true,
    smallestGatewayMtu: true,
    needToFrag: 'on',
    portQos: 'limit-in-options',
    ringExpirySeconds: 120,
    addressGroupRevisions: true,
  },
  addsTasks: [
    'set_ovn_owned_dns_option',
    'update_qos_fip_rule_priority',
    'update_security_group_with_address_group',
  ],
  dropsTasks: [
    'check_for_mcast_flood_reports',
    'check_port_has_address_scope',
    'add_gw_port_info_to_logical_router_port',
    'add_vnic_type_and_pb_capabilities_to_lsp',
    'create_router_extra_attributes_registers',
    'add_provider_resource_association_to_routers',
    'remove_gw_ext_ids_from_logical_router',
  ],
  points: {
    '26.0.1': { traits: { floatingQosPriority: 2003 } },
    '26.0.2': { traits: { portQos: 'guarantee-in-options' } },
  },
} satisfies ReleaseFacts;
