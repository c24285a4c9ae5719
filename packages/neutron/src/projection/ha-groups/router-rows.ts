// How a router's placement is stored: the one place that reads it from rows, and turns it into rows.
import { keep, ref, type DesiredRow, type Entry, type Observed, type RowRef } from '@ovnkeeper/revision-sync';
import type { Wanted } from '../../extension/table.js';
import { externalId, ovnName, routerPortName, unitKey } from '../../resources/names.js';
import {
  GROUP,
  groupOf,
  groupRows,
  isForeign,
  membersOf,
  pinOf,
  redirectPortName,
  ROUTER_PORT,
  type GroupRow,
  type Members,
  type PortRow,
} from './group-rows.js';
import type { Group, Pool, GroupInputs } from './group-scheduler.js';
import { listNamedAfter, listOf } from './list-rows.js';
import { recall } from './southbound-placement.js';
import type { Router } from './topology.js';

/** The value of a port's `ha_chassis_group`. */
export type GroupReference = Wanted<RowRef<typeof GROUP>>;

export interface RouterRows {
  readonly rows: readonly DesiredRow[];
  /** By port id. */
  readonly references: ReadonlyMap<string, GroupReference>;
}

export function presentPlacement(
  router: Router,
  inputs: GroupInputs,
): Pick<Group, 'present' | 'servedBy' | 'foreign'> {
  const stored = presentMembers(router, inputs.observed);
  const pin = workingPin(router, inputs);
  if (pin !== undefined) return { ...stored, servedBy: new Map([[pin, 1]]) };
  if (stored.present) return stored;
  const bindings = router.gateways.flatMap(({ portId }) => [
    redirectPortName(portId),
    routerPortName(portId),
  ]);
  return recall(bindings, inputs.placementOf);
}

/** The group that a gateway port refers to, or else the router's own. */
function presentMembers(router: Router, observed: Observed): Pick<Group, 'present' | 'foreign'> {
  const foreign = router.gateways.map(({ portId }) => groupOfPort(portId, observed)).find(isForeign);
  if (foreign) return { present: membersOf(foreign, observed), foreign: true };
  const own = observed.find<GroupRow>(GROUP, ovnName(router.id));
  return { present: own && membersOf(own, observed) };
}

/** What OVN acts on for one gateway: the router's group if the port refers to it, or else its list. */
export function presentList(
  portId: string,
  router: Router,
  { observed, placementOf }: GroupInputs,
): Pick<Group, 'present' | 'servedBy'> {
  const present = usesOwnGroup(portId, router, observed)
    ? membersOf(groupOfPort(portId, observed), observed)
    : ownList(portId, router, observed);
  return present.size > 0 ? { present } : recall([redirectPortName(portId)], placementOf);
}

export function storedList(portId: string, observed: Observed): Members {
  return listOf(observed.find<PortRow>(ROUTER_PORT, routerPortName(portId)), observed);
}

/** A gateway's list, which it keeps if its port is made again under the right name. */
export function ownList(portId: string, router: Router, observed: Observed): Members {
  const name = routerPortName(portId);
  return observed.find(ROUTER_PORT, name)
    ? storedList(portId, observed)
    : listNamedAfter(name, unitKey('router', router.id), observed);
}

export function usesOwnGroup(portId: string, router: Router, observed: Observed): boolean {
  return groupOfPort(portId, observed)?.key === ovnName(router.id) && hasGroupInUse(portId, observed);
}

/** The router's present pin, unless its chassis is known to be gone. */
export function workingPin({ id }: Router, { observed, chassis }: GroupInputs): string | undefined {
  const pin = pinOf(ovnName(id), observed);
  return chassis.length === 0 || chassis.some((one) => one.name === pin) ? pin : undefined;
}

/** Whether a gateway port has the router's group or a list, or had. */
export function holdsOn(portId: string, router: Router, { observed, placementOf }: GroupInputs): boolean {
  const port = observed.find<PortRow>(ROUTER_PORT, routerPortName(portId));
  if (!port) return placementOf?.(redirectPortName(portId))?.group !== undefined;
  return Boolean(port?.row.gateway_chassis?.length) || groupOf(port, observed)?.key === ovnName(router.id);
}

/** The rows that put a router's gateways on a group with these members. */
export function placedRows(
  router: Router,
  group: Group,
  members: Members,
  pool: Pool,
  inputs: GroupInputs,
): RouterRows {
  const name = ovnName(router.id);
  const references = new Map<string, GroupReference>();
  for (const { portId, physnet } of router.gateways) {
    const isReached = pool.chassis.some(
      (one) => members.has(one.name) && physnet && one.physnets.includes(physnet),
    );
    // While none of its chassis is there, a port holds on to what it has: they may come back.
    if (isReached || holdsOn(portId, router, inputs)) references.set(portId, ref(GROUP, name));
    else if (members.size === 0 && hasGroupInUse(portId, inputs.observed)) references.set(portId, keep());
    else references.set(portId, undefined);
  }
  const needsGroup = group.serves === 'pinned router' || members.size > 0 || group.present !== undefined;
  return { rows: needsGroup ? groupRows(name, groupIds(router), members) : [], references };
}

/** The rows that leave a router's gateways as they are. */
export function unchangedRows(router: Router, group: Group, observed: Observed): RouterRows {
  const rows = idleRows(router, observed);
  // A port that has to be made again is still given the group that the router has.
  const initial =
    rows.length > 0 && !group.foreign ? ref<typeof GROUP>(GROUP, ovnName(router.id)) : undefined;
  return {
    rows,
    references: new Map(
      router.gateways.map(({ portId, physnet }) => [portId, keep(physnet ? initial : undefined)]),
    ),
  };
}

/** Neutron keeps a router's group until the router is deleted. */
export function idleRows(router: Router, observed: Observed): DesiredRow[] {
  const group = observed.find<GroupRow>(GROUP, ovnName(router.id));
  return group ? groupRows(group.row.name, groupIds(router), membersOf(group, observed)) : [];
}

export function hasGroupInUse(portId: string, observed: Observed): boolean {
  return membersOf(groupOfPort(portId, observed), observed).size > 0;
}

export function groupOfPort(portId: string, observed: Observed): Entry<GroupRow> | undefined {
  return groupOf(observed.find<PortRow>(ROUTER_PORT, routerPortName(portId)), observed);
}

function groupIds(router: Router): Record<string, string> {
  return { [externalId.routerId]: router.id, [externalId.zoneHints]: router.zoneHints.join(',') };
}
