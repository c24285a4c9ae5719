import type { Source } from '../../extension/extension.js';
import { awaitedChassis } from './awaited-chassis.js';
import { HaGroups } from './ha-groups.js';
import { loadTopology } from './topology.js';

export interface WithHaGroups {
  haGroups: HaGroups;
}

/** The groups of a sync, which changes only what does not work at all. */
async function load(source: Source): Promise<HaGroups> {
  const topology = await loadTopology(source.scope, source);
  const awaited = awaitedChassis(source.observed, source.chassis);
  return new HaGroups(topology, { ...source, policy: { revise: 'unhosted' }, awaited });
}

export function haGroupsOf(source: Source): Promise<HaGroups> {
  return source.once(load);
}
