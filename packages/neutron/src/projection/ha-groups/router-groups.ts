// Places routers: each one's members, its pin, and what its networks copy.
import { keep, type Observed } from '@ovnkeeper/revision-sync';
import type { Wanted } from '../../extension/table.js';
import { ovnName } from '../../resources/names.js';
import { GROUP, isForeign, membersOf, pinOf, type Members } from './group-rows.js';
import {
  NO_MEMBERS,
  numbered,
  poolChassis,
  reviseGroups,
  type Group,
  type Pool,
  type GroupInputs,
} from './group-scheduler.js';
import { wantedGroup } from './router-needs.js';
import {
  groupOfPort,
  hasGroupInUse,
  idleRows,
  placedRows,
  unchangedRows,
  workingPin,
  type RouterRows,
} from './router-rows.js';
import type { Router } from './topology.js';
import { warningsAbout } from './warnings.js';

export interface PlacedRouter extends RouterRows {
  readonly router: Router;
  readonly warnings: readonly string[];
  /** The value of `options:chassis`. */
  readonly pin: Wanted<string>;
  readonly members: Members;
  /** The members that its networks copy. A pinned router's begin with the chassis of its pin. */
  readonly shared: Members;
  readonly isPinned: boolean;
  readonly isMoving: boolean;
}

export function placeRouters(
  routers: readonly Router[],
  inputs: GroupInputs,
): { pool: Pool; placed: PlacedRouter[] } {
  const chassis = poolChassis('router', inputs);
  const groups = routers.map((router) => wantedGroup(router, chassis, inputs));
  const pool: Pool = { kind: 'router', chassis, groups: groups.filter((group) => group !== undefined) };
  const revised = reviseGroups(pool, inputs);
  const placed = routers.map((router, index) => {
    const group = groups[index];
    const own = group
      ? withGateway(router, group, revised.get(group.unit), pool, inputs)
      : withoutGateway(router, inputs);
    return withInterfaces(own, inputs.observed);
  });
  return { pool, placed };
}

function withGateway(
  router: Router,
  group: Group,
  revised: Members | undefined,
  pool: Pool,
  inputs: GroupInputs,
): PlacedRouter {
  const members = revised ?? group.present ?? NO_MEMBERS;
  const isPinned = group.serves === 'pinned router';
  const common = {
    router,
    warnings: warningsAbout(group, pool),
    members,
    shared: members,
    isPinned,
    isMoving: revised !== undefined,
  };

  if (group.foreign || inputs.chassis.length === 0) {
    const pin = keep<string>(isPinned ? [...members.keys()][0] : undefined);
    return { ...common, ...unchangedRows(router, group, inputs.observed), pin };
  }

  const placed = { ...common, ...placedRows(router, group, members, pool, inputs) };
  // northd refuses a pin on a router whose port has a group, and failover stops.
  if ([...placed.references.values()].some(Boolean)) return { ...placed, pin: undefined };

  const present = workingPin(router, inputs);
  const list = isPinned ? [...members.keys()] : [];
  const best = list.find((member) => inputs.chassis.some((one) => one.name === member));
  const mayMove = revised !== undefined || inputs.policy.revise !== 'unhosted';
  const pin = (mayMove ? (best ?? present) : (present ?? best)) ?? list[0];
  if (!isPinned || pin === undefined || pin === list[0]) return { ...placed, pin };
  return {
    ...placed,
    pin,
    shared: numbered(group, [...new Set([pin, ...members.keys()])]),
    warnings: [`it is pinned to ${pin}, which is not the first of its HA chassis group`],
  };
}

function withoutGateway(router: Router, inputs: GroupInputs): PlacedRouter {
  const { observed } = inputs;
  const name = ovnName(router.id);
  // Neutron pins a router whenever its idle group changes (HAChassisGroupRouterEvent). That is no damage.
  const pin = pinOf(name, observed);
  const isLeftover = pin !== undefined && membersOf(observed.find(GROUP, name), observed).has(pin);
  return {
    router,
    rows: idleRows(router, observed),
    warnings: [],
    references: new Map(),
    pin: isLeftover ? pin : workingPin(router, inputs),
    members: membersOf(observed.find(GROUP, name), observed),
    shared: NO_MEMBERS,
    isPinned: false,
    isMoving: false,
  };
}

/**
 * Neutron gives an interface no group, but networking-baremetal gives it its network's, without which
 * bare-metal nodes cannot reach their gateway. Any other group stays too if it has members.
 */
function withInterfaces(placed: PlacedRouter, observed: Observed): PlacedRouter {
  const references = new Map(placed.references);
  const warnings = [...placed.warnings];
  for (const { portId, networkId } of placed.router.interfaces) {
    const group = groupOfPort(portId, observed);
    const isUsual = isForeign(group) || group?.key === ovnName(networkId);
    if (!isUsual && !hasGroupInUse(portId, observed)) continue;
    references.set(portId, keep());
    if (!isUsual)
      warnings.push(`its interface ${portId} uses the HA chassis group ${group?.key}, not its network's`);
  }
  return { ...placed, references, warnings };
}
