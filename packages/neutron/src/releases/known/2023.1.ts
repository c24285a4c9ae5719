import type { ReleaseFacts } from '../release.js';

export default {
  name: '2023.1',
  major: 22,
  head: 'fc153938cdc1',
  untested: true,
} satisfies ReleaseFacts;
