import type { ReleaseFacts } from '../release.js';

export default {
  name: '2025.2',
  major: 27,
  head: 'd553edeb540f',
  addsOptions: ['ovn.stateless_nat_enabled'],
  addsTasks: ['update_lrouter_ports_ext_ids_name_prefix'],
  traits: {
    floatingQosPriority: 2003,
    portQos: 'guarantee-in-options',
    switchUuids: true,
    prefixedRouterName: true,
    statelessOption: true,
  },
} satisfies ReleaseFacts;
