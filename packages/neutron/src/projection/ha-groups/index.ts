import type { Source } from '../../extension/extension.js';
import { loadHaGroups, type HaGroups } from './ha-groups.js';

export interface WithHaGroups {
  haGroups: HaGroups;
}

const load = (source: Source): Promise<HaGroups> => loadHaGroups(source.sql, source.scope, source);

export function haGroupsOf(source: Source): Promise<HaGroups> {
  return source.once(load);
}
