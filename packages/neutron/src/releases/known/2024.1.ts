import type { ReleaseFacts } from '../release.js';

export default {
  name: '2024.1',
  major: 24,
  head: '0e6eff810791',
  addsToSchema: ['porthardwareoffloadtype'],
  points: {
    '24.1.0': { traits: { distributedKey: true } },
    '24.2.0': {
      traits: { addressSets: true, networkTypeKey: true, addressGroupRevisions: true },
      addsTasks: ['update_security_group_with_address_group', 'set_network_type_and_physnet'],
      addsOptions: ['ovn.ovn_router_indirect_snat'],
    },
  },
  traits: {
    ageingOptions: true,
    portDetailKeys: true,
    mergesDhcpRoutes: true,
    logsReplies: true,
    routerNamesGateway: false,
    gatewayPortMarker: true,
    bridgedRedirect: true,
    namesNatGateway: 'always',
    portHostGroups: true,
    bindingNamesBridge: true,
    rebindsVirtualPorts: false,
  },
  addsTasks: [
    'check_localnet_port_has_learn_fdb',
    'check_redirect_type_router_gateway_ports',
    'check_fdb_aging_settings',
    'update_mac_aging_settings',
    'check_router_default_route_empty_dst_ip',
    'check_fair_meter_consistency',
    'configure_nb_global',
    'update_router_distributed_flag',
    'check_port_has_address_scope',
    'add_gw_port_info_to_logical_router_port',
    'add_vnic_type_and_pb_capabilities_to_lsp',
    'update_nat_floating_ip_with_gateway_port_reference',
  ],
  dropsTasks: ['check_router_mac_binding_options', 'update_logical_router_with_gateway_network_id'],
} satisfies ReleaseFacts;
