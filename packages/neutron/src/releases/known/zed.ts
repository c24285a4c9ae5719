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
} satisfies ReleaseFacts;
