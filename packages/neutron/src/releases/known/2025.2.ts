import type { ReleaseFacts } from '../release.js';

export default {
  name: '2025.2',
  major: 27,
  head: 'd553edeb540f',
  addsOptions: ['ovn.stateless_nat_enabled'],
} satisfies ReleaseFacts;
