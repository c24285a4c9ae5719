import type { Facts } from '../../extension/extension.js';
import type { WithHaGroups } from '../ha-groups/index.js';

export type RoutingFacts = Facts & WithHaGroups;
