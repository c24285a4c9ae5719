import type { ReleaseFacts } from '../release.js';

export default {
  name: '2025.1',
  major: 26,
  head: 'ad80a9f07c5c',
  addsToSchema: ['networks.qinq'],
  addsOptions: ['ovn.dns_records_ovn_owned', 'ovn.live_migration_activation_strategy'],
} satisfies ReleaseFacts;
