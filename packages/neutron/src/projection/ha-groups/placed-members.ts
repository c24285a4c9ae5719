// Every group and list that carries traffic, as the northbound database has it.
import type { Observed, UnitKey } from '@ovnkeeper/revision-sync';
import {
  GROUP,
  isForeign,
  isInUse,
  membersOf,
  ROUTER_PORT,
  type GroupRow,
  type Members,
  type PortRow,
} from './group-rows.js';
import { LIST, listOf, unitOfList } from './list-rows.js';

export function* placedMembers(
  observed: Observed,
): Iterable<{ unit: UnitKey; name: string; members: Members }> {
  for (const group of observed.all<GroupRow>(GROUP)) {
    if (group.unit && !isForeign(group) && isInUse(group, observed))
      yield { unit: group.unit, name: group.row.name, members: membersOf(group, observed) };
  }
  for (const name of new Set([...observed.all(LIST)].flatMap(({ parent }) => parent?.key ?? []))) {
    const port = observed.find<PortRow>(ROUTER_PORT, name);
    const unit = unitOfList(port?.row);
    // OVN ignores the list of a port that has a group.
    if (unit && port?.row.ha_chassis_group === undefined)
      yield { unit, name, members: listOf(port, observed) };
  }
}
