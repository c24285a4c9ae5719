// A router's group, and what its row and its gateway ports say about it.
import { candidates, type Chassis as Candidate } from '@ovnkeeper/l3-scheduler';
import { keep, ref, type DesiredRow, type Entry, type Observed, type RowRef } from '@ovnkeeper/revision-sync';
import type { Wanted } from '../../extension/table.js';
import { externalId, ovnName, routerPortName, unitKey } from '../../resources/names.js';
import {
  GROUP,
  groupOf,
  groupRows,
  isForeign,
  keptLegacyRows,
  legacyMembersOf,
  membersOf,
  pinOf,
  redirectPortName,
  ROUTER_PORT,
  type GroupRow,
  type Members,
  type PortRow,
} from './group-rows.js';
import {
  NO_MEMBERS,
  numbered,
  poolChassis,
  reviseGroups,
  zonedUnlessHinted,
  type Group,
  type Pool,
  type GroupInputs,
} from './group-scheduler.js';
import { recall } from './southbound-placement.js';
import type { Router } from './topology.js';
import { warningsAbout } from './warnings.js';

/** The value of a port's `ha_chassis_group`. */
export type GroupReference = Wanted<RowRef<typeof GROUP>>;

export interface PlacedRouter {
  readonly router: Router;
  readonly rows: readonly DesiredRow[];
  readonly warnings: readonly string[];
  /** By port id. */
  readonly references: ReadonlyMap<string, GroupReference>;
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

function wantedGroup(router: Router, chassis: readonly Candidate[], inputs: GroupInputs): Group | undefined {
  if (router.gateways.length === 0) return undefined;
  const { zoneHints } = router;
  const base = {
    unit: unitKey('router', router.id),
    label: router.name,
    ...presentPlacement(router, inputs),
  };
  const physnets = router.gateways.flatMap((gateway) => gateway.physnet ?? []);
  if (physnets.length === 0) {
    // Neutron pins such a router when it is new, but leaves alone one from an older release, or from before
    // its external network got a second segment. A pin would take its failover away.
    if (router.gateways.some(({ portId }) => holdsOn(portId, router, inputs))) {
      return { ...base, serves: 'gateway', needs: { zoneHints, excluded: offSegments(router, chassis) } };
    }
    const excluded = zonedUnlessHinted(zoneHints, chassis);
    return { ...base, serves: 'pinned router', needs: { zoneHints, excluded } };
  }
  return { ...base, serves: 'gateway', needs: physnetNeeds(physnets, zoneHints, base.present, chassis) };
}

/** The router's present pin, unless its chassis is known to be gone. */
function workingPin({ id }: Router, { observed, chassis }: GroupInputs): string | undefined {
  const pin = pinOf(ovnName(id), observed);
  return chassis.length === 0 || chassis.some((one) => one.name === pin) ? pin : undefined;
}

/** Whether a gateway port has the router's group, or the rows that stood for it in older releases, or had. */
function holdsOn(portId: string, router: Router, { observed, placementOf }: GroupInputs): boolean {
  const port = observed.find<PortRow>(ROUTER_PORT, routerPortName(portId));
  if (!port) return placementOf?.(redirectPortName(portId))?.group !== undefined;
  return Boolean(port?.row.gateway_chassis?.length) || groupOf(port, observed)?.key === ovnName(router.id);
}

/** The chassis that reach no segment of the router's gateways. Any reaches a tunnelled one. */
function offSegments({ gateways }: Router, chassis: readonly Candidate[]): string[] {
  const physnets = gateways.flatMap((gateway) => gateway.segmentPhysnets);
  if (physnets.length === 0) return [];
  return chassis
    .filter((one) => !physnets.some((physnet) => one.physnets.includes(physnet)))
    .map((one) => one.name);
}

function presentPlacement(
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

/** What OVN acts on now: the group that a gateway port refers to, or else its Gateway_Chassis rows. */
function presentMembers(router: Router, observed: Observed): Pick<Group, 'present' | 'foreign'> {
  const ports = router.gateways.map(({ portId }) =>
    observed.find<PortRow>(ROUTER_PORT, routerPortName(portId)),
  );
  const referenced = ports.map((port) => groupOf(port, observed));
  const foreign = referenced.find(isForeign);
  if (foreign) return { present: membersOf(foreign, observed), foreign: true };

  const own = observed.find<GroupRow>(GROUP, ovnName(router.id));
  const members = own && membersOf(own, observed);
  if (members?.size && referenced.some((group) => group?.key === own?.key)) return { present: members };
  const legacy = ports.map((port) => legacyMembersOf(port, observed)).find((list) => list.size > 0);
  return { present: legacy ?? members };
}

/** All gateway ports share one group, so its members should reach every physnet. Failing that, one will do. */
function physnetNeeds(
  physnets: readonly string[],
  zoneHints: readonly string[],
  present: Members | undefined,
  chassis: readonly Candidate[],
): Group['needs'] {
  if (new Set(physnets).size === 1) return { physnet: physnets[0], zoneHints };
  const lacking = chassis.filter((one) => !physnets.every((physnet) => one.physnets.includes(physnet)));
  const everyPhysnet = { zoneHints, excluded: lacking.map((one) => one.name) };
  if (candidates(everyPhysnet, chassis).length > 0) return everyPhysnet;

  const [primary = ''] = present?.keys() ?? [];
  const eachPhysnet = physnets.map((physnet) => ({ physnet, zoneHints }));
  return (
    eachPhysnet.find((needs) => candidates(needs, chassis).includes(primary)) ??
    eachPhysnet.find((needs) => candidates(needs, chassis).length > 0) ??
    everyPhysnet
  );
}

function withGateway(
  router: Router,
  group: Group,
  revised: Members | undefined,
  pool: Pool,
  inputs: GroupInputs,
): PlacedRouter {
  const { observed } = inputs;
  const name = ovnName(router.id);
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
    const rows = idleRows(router, observed);
    const portNames = router.gateways.map(({ portId }) => routerPortName(portId));
    // A port that has to be made again is still given the group that the router has.
    const initial = rows.length > 0 && !group.foreign ? ref<typeof GROUP>(GROUP, name) : undefined;
    return {
      ...common,
      rows: [...rows, ...keptLegacyRows(group.unit, observed, (port) => portNames.includes(port))],
      references: new Map(
        router.gateways.map(({ portId, physnet }) => [portId, keep(physnet ? initial : undefined)]),
      ),
      pin: keep(isPinned ? [...members.keys()][0] : undefined),
    };
  }

  const references = new Map<string, GroupReference>();
  for (const { portId, physnet } of router.gateways) {
    const isReached = pool.chassis.some(
      (one) => members.has(one.name) && physnet && one.physnets.includes(physnet),
    );
    // While none of its chassis is there, a port holds on to what it has: they may come back.
    if (isReached || holdsOn(portId, router, inputs)) references.set(portId, ref(GROUP, name));
    else if (members.size === 0 && hasGroupInUse(portId, observed)) references.set(portId, keep());
    else references.set(portId, undefined);
  }
  const needsGroup = isPinned || members.size > 0 || group.present !== undefined;
  const placed = {
    ...common,
    rows: needsGroup ? groupRows(name, groupIds(router), members) : [],
    references,
  };
  // northd refuses a pin on a router whose port has a group, and failover stops.
  if ([...references.values()].some(Boolean)) return { ...placed, pin: undefined };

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

function hasGroupInUse(portId: string, observed: Observed): boolean {
  return membersOf(groupOfPort(portId, observed), observed).size > 0;
}

function groupOfPort(portId: string, observed: Observed): Entry<GroupRow> | undefined {
  return groupOf(observed.find<PortRow>(ROUTER_PORT, routerPortName(portId)), observed);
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

/** Neutron keeps a router's group until the router is deleted. */
function idleRows(router: Router, observed: Observed): DesiredRow[] {
  const group = observed.find<GroupRow>(GROUP, ovnName(router.id));
  return group ? groupRows(group.row.name, groupIds(router), membersOf(group, observed)) : [];
}

function groupIds(router: Router): Record<string, string> {
  return { [externalId.routerId]: router.id, [externalId.zoneHints]: router.zoneHints.join(',') };
}
