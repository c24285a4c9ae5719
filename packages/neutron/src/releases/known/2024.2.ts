import type { ReleaseFacts } from '../release.js';

export default {
  name: '2024.2',
  major: 25,
  head: '5bcb7b31ec7d',
  addsToSchema: ['porttrusted'],
  addsOptions: ['ovn.broadcast_arps_to_all_routers', 'ovn.ovn_router_indirect_snat'],
  traits: { pinsTunnelledRouters: true, pinsOnGroupChange: true },
} satisfies ReleaseFacts;
