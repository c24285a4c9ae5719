import type { ReleaseFacts } from '../release.js';

export default {
  name: '2023.1',
  major: 22,
  head: 'fc153938cdc1',
  untested: true,
  // These ended after Zed and by 2024.1. To write them where they are not wanted would do more harm than to omit them.
  traits: {
    floodsReportsToPorts: false,
    routesToNowhere: false,
    chassisOnEveryPort: false,
    inheritsQosAtOnce: false,
  },
  addsTasks: ['create_router_extra_attributes_registers'],
  addsOptions: [
    // These came after Zed and by 2024.1. Where one is set, it is taken to be known.
    'ovn.localnet_learn_fdb',
    'ovn.fdb_age_threshold',
    'ovn.mac_binding_age_threshold',
    'ovn_nb_global.ignore_lsp_down',
    'ovn_nb_global.fdb_removal_limit',
    'ovn_nb_global.mac_binding_removal_limit',
    'ovs.igmp_flood',
    'ovs.igmp_flood_reports',
    'ovs.igmp_flood_unregistered',
  ],
} satisfies ReleaseFacts;
