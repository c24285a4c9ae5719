import type { ReleaseFacts } from '../release.js';

export default {
  name: '2024.2',
  major: 25,
  head: '5bcb7b31ec7d',
  addsToSchema: ['porttrusted'],
  addsOptions: ['ovn.broadcast_arps_to_all_routers', 'ovn.ovn_router_indirect_snat'],
  traits: {
    distributedKey: true,
    networkTypeKey: true,
    broadcastArpsOption: true,
    routeMarker: true,
    pinsTunnelledRouters: true,
    pinsOnGroupChange: true,
  },
  addsTasks: [
    'set_network_type_and_physnet',
    'check_network_broadcast_arps_to_all_routers',
    'update_router_static_routes',
  ],
  dropsTasks: ['update_port_virtual_type'],
  points: {
    '25.2.0': {
      traits: { addressSets: true, addressGroupRevisions: true },
      addsTasks: ['update_security_group_with_address_group'],
    },
  },
} satisfies ReleaseFacts;
