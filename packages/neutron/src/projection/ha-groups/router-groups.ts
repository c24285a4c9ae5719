// Places routers: each one's members, its pin, and what its networks copy.
import { keep, type DesiredRow, type Observed } from '@ovnkeeper/revision-sync';
import type { Wanted } from '../../extension/table.js';
import { ovnName, routerPortName, unitKey } from '../../resources/names.js';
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
import { keptListRows, listRows } from './list-rows.js';
import { routerForms } from './router-forms.js';
import { wantedGroup, wantedList } from './router-needs.js';
import {
  groupOfPort,
  hasGroupInUse,
  idleRows,
  placedRows,
  unchangedRows,
  usesOwnGroup,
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
  /** Those of its group. */
  readonly members: Members;
  /** By gateway port id. */
  readonly lists: ReadonlyMap<string, Members>;
  /** The members that its networks copy. A pinned router's begin with the chassis of its pin. */
  readonly shared: Members;
  readonly isPinned: boolean;
  readonly isMoving: boolean;
}

type PlacedGroup = Omit<PlacedRouter, 'lists'>;

export function placeRouters(
  routers: readonly Router[],
  inputs: GroupInputs,
): { pool: Pool; placed: PlacedRouter[] } {
  const chassis = poolChassis('router', inputs);
  const wanted = routers.map((router) => {
    const forms = routerForms(router, chassis, inputs);
    const lists = new Map(
      forms.listed.map((port) => [port.portId, wantedList(port, router, chassis, inputs)]),
    );
    return { router, forms, lists, group: wantedGroup(forms, chassis, inputs) };
  });
  const groups = wanted.flatMap(({ group, lists }) => [...(group ? [group] : []), ...lists.values()]);
  const pool: Pool = { kind: 'router', chassis, groups };
  const revised = reviseGroups(pool, inputs);
  const placed = wanted.map(({ router, forms, lists, group }) => {
    const own =
      group && !group.isUnplaced
        ? withGateway(forms.grouped, group, revised.get(group), pool, inputs)
        : { ...withoutGateway(router, inputs), warnings: group ? warningsAbout(group, pool) : [] };
    const whole = withLists({ ...own, router }, lists, revised, pool, inputs);
    const rows = [...whole.rows, ...idleListRows(whole, inputs)];
    const warnings = [...whole.warnings, ...(forms.warnings ?? [])];
    return withInterfaces({ ...whole, rows, warnings }, inputs.observed);
  });
  return { pool, placed };
}

function withLists(
  placed: PlacedGroup,
  wanted: ReadonlyMap<string, Group>,
  revised: ReadonlyMap<Group, Members>,
  pool: Pool,
  { observed, chassis }: GroupInputs,
): PlacedRouter {
  const { router } = placed;
  const lists = new Map(
    [...wanted].map(([portId, group]) => [portId, revised.get(group) ?? group.present ?? NO_MEMBERS]),
  );
  if (lists.size === 0) return { ...placed, lists };
  const groups = [...wanted.values()];
  const warnings = [...placed.warnings, ...groups.flatMap((group) => warningsAbout(group, pool))];
  const references = new Map(placed.references);
  for (const [portId, { size }] of lists) {
    const stays = chassis.length === 0 || (size === 0 && hasGroupInUse(portId, observed));
    references.set(portId, stays ? keep() : undefined);
  }
  if (chassis.length === 0) return { ...placed, lists, warnings, references, pin: keep() };

  // A release that writes lists cannot delete a router whose port has its group, and pins it when that changes.
  const dropsGroup = [...lists.keys()].some((portId) => usesOwnGroup(portId, router, observed));
  const [main] = router.gateways;
  return {
    ...placed,
    lists,
    warnings,
    references,
    rows: [
      ...(dropsGroup ? [] : placed.rows),
      ...[...lists].flatMap(([portId, members]) => listRows(routerPortName(portId), members)),
    ],
    pin: [...lists.values()].some(({ size }) => size > 0) ? undefined : placed.pin,
    shared: lists.get(main?.portId ?? '') ?? placed.shared,
    isMoving: placed.isMoving || groups.some((group) => revised.has(group)),
  };
}

/** The lists that stay although they are not scheduled: on interfaces, and behind a group while Neutron may put them back. */
function idleListRows({ router, lists }: PlacedRouter, inputs: GroupInputs): DesiredRow[] {
  const { observed, chassis, releases } = inputs;
  const mayReturn = releases.writers.some(({ traits }) => !traits.gatewayGroups);
  const gateways = router.gateways.filter(
    ({ portId }) =>
      chassis.length === 0 || (!lists.has(portId) && (mayReturn || isForeign(groupOfPort(portId, observed)))),
  );
  const names = [...gateways, ...router.interfaces].map(({ portId }) => routerPortName(portId));
  return keptListRows(unitKey('router', router.id), observed, (name) => names.includes(name));
}

function withGateway(
  router: Router,
  group: Group,
  revised: Members | undefined,
  pool: Pool,
  inputs: GroupInputs,
): PlacedGroup {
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

function withoutGateway(router: Router, inputs: GroupInputs): PlacedGroup {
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
