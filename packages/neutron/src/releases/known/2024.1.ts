import type { ReleaseFacts } from '../release.js';

export default {
  name: '2024.1',
  major: 24,
  head: '0e6eff810791',
  addsToSchema: ['porthardwareoffloadtype'],
  points: { '24.2.0': { addsOptions: ['ovn.ovn_router_indirect_snat'] } },
  traits: { portHostGroups: true, bindingNamesBridge: true },
} satisfies ReleaseFacts;
