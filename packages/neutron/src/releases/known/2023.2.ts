import type { ReleaseFacts } from '../release.js';

export default {
  name: '2023.2',
  major: 23,
  head: '89c58a70ceba',
  untested: true,
  addsToSchema: [
    'router_extra_attributes.enable_default_route_ecmp',
    'router_extra_attributes.enable_default_route_bfd',
  ],
  traits: { hostIdKey: true, gatewaysOnAnyChassis: false },
} satisfies ReleaseFacts;
