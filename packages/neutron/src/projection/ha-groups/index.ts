import { awaitedChassis } from './awaited-chassis.js';
import type { Addition, Extension, Source } from '../../extension/extension.js';
import { unitKey, type UnitKind } from '../../resources/names.js';
import { groupTable, memberTable } from './group-rows.js';
import { listTable } from './list-rows.js';
import { HaGroups } from './ha-groups.js';
import { loadTopology } from './topology.js';

export const haTables = [groupTable, memberTable, listTable];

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

function groupsOf(kind: UnitKind): (ids: unknown, source: Source) => Promise<(id: string) => Addition> {
  return async (_ids, source) => {
    const groups = await haGroupsOf(source);
    return (id) => groups.additionTo(unitKey(kind, id));
  };
}

/** A group belongs to the unit of the network, port or router that it serves. */
export const haGroups: Extension = {
  name: 'ha-groups',
  tables: haTables,
  additions: { network: groupsOf('network'), port: groupsOf('port'), router: groupsOf('router') },
};
