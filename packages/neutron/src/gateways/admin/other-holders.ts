// What holds a chassis besides the groups that a drain plans.
import type { UnitKey } from '@ovnkeeper/revision-sync';
import {
  GROUP,
  isInUse,
  membersOf,
  pinOf,
  ROUTER_PORT,
  type GroupRow,
  type Members,
  type PortRow,
} from '../../projection/ha-groups/group-rows.js';
import type { HaGroups } from '../../projection/ha-groups/ha-groups.js';
import { listOf } from '../../projection/ha-groups/list-rows.js';
import { ovnName, routerPortName, splitUnitKey } from '../../resources/names.js';
import type { GatewayPlan, OtherHolder } from './plan.js';

/** Rows of other owners, such as EVPN's groups, which ovnkeeper never changes. */
export function otherOwners(chassis: string, haGroups: HaGroups): OtherHolder[] {
  const { observed } = haGroups;
  const holder = (table: string, name = '', members: Members): OtherHolder[] =>
    members.has(chassis) ? [{ table, name, isPrimary: [...members.keys()][0] === chassis }] : [];
  const scheduled = new Set(haGroups.routerPool.groups.map(({ unit }) => ovnName(splitUnitKey(unit).id)));
  const groups = [...observed.all<GroupRow>(GROUP)].filter(({ unit }) => unit === undefined);
  const gateways = new Set<string | undefined>(
    haGroups.topology.routers.flatMap((router) =>
      router.gateways.map(({ portId }) => routerPortName(portId)),
    ),
  );
  const ports = [...observed.all<PortRow>(ROUTER_PORT)].filter(({ key }) => !gateways.has(key));
  const pinned = [...observed.all('Logical_Router')].filter(
    ({ key = '' }) => !scheduled.has(key) && pinOf(key, observed) === chassis,
  );
  return [
    ...groups.flatMap((group) => holder(GROUP, group.key, membersOf(group, observed))),
    ...ports.flatMap((port) => holder(ROUTER_PORT, port.key, listOf(port, observed))),
    ...pinned.map(({ table, key = '' }) => ({ table, name: key, isPrimary: true })),
  ].sort((left, right) => left.name.localeCompare(right.name));
}

/** A network's group moves only with its router's, so it stays on a chassis that the router does not have. */
export function strayNetworks(chassis: string, haGroups: HaGroups): GatewayPlan['stuck'] {
  const { observed } = haGroups;
  const holds = (unit: UnitKey): boolean => {
    const { members, lists } = haGroups.of(unit) ?? {};
    return [members, ...(lists?.values() ?? [])].some((each) => each?.has(chassis));
  };
  return [...observed.all<GroupRow>(GROUP)].flatMap((group) => {
    const { unit } = group;
    const { leader, name = '' } = (unit && haGroups.of(unit)) ?? {};
    if (!unit || !leader || holds(leader) || !membersOf(group, observed).has(chassis)) return [];
    const reason = "its group differs from its router's, until a server with the events role copies that";
    return isInUse(group, observed) ? { unit, name, reason } : [];
  });
}
