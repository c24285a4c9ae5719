// Decides which groups get new members, and has l3-scheduler choose them.
import {
  candidates,
  priorities,
  schedule,
  type Chassis as Candidate,
  type Gateway,
} from '@ovnkeeper/l3-scheduler';
import type { Chassis } from '@ovnkeeper/ovn';
import type { Observed, UnitKey } from '@ovnkeeper/revision-sync';
import type { Releases } from '../../releases/releases.js';
import { routerPortName, splitUnitKey } from '../../resources/names.js';
import type { Settings } from '../../settings/settings.js';
import { markedChassis } from './chassis-marks.js';
import { sameMembers, type GroupRow, type Members } from './group-rows.js';
import { placedMembers } from './placed-members.js';
import type { PlacementOf } from './southbound-placement.js';
import type { Scope } from './topology.js';

export const HIGHEST_PRIORITY = 32767;
/** While members are awaited, a group gets only what it needs to work: a primary and a standby. */
const LEAST_REGISTERED = 2;

/** Which groups may get other members. */
export type Policy =
  /** The sync's: those that do not work at all. What is merely odd is reported. */
  | { revise: 'unhosted' }
  /** Those with no member or an ineligible one, so that an operator's additions and removals stay. */
  | { revise: 'broken' }
  /** Also those that are too short, too long or in one zone. */
  | { revise: 'all' }
  /** Only these, by `groupKey`, and only while they still have the members that the operator was shown. */
  | { revise: 'chosen'; changes: ReadonlyMap<string, { from: Members; to: Members }> };

export const AS_THEY_ARE: Policy = { revise: 'chosen', changes: new Map() };

/** A group, or a gateway port's list, whose members the scheduler chooses. */
export interface Group {
  readonly unit: UnitKey;
  readonly isList?: boolean;
  /** For a list of a router with several gateways: the id of its port. */
  readonly port?: string;
  /** The resource's own name, for people. */
  readonly label: string;
  /** A router's gateway on a physnet, a router that is pinned to one chassis, or external ports. */
  readonly serves: 'gateway' | 'pinned router' | 'ports';
  readonly needs: Pick<Gateway, 'physnet' | 'zoneHints' | 'excluded'>;
  /** Undefined if there is no such group yet, and the southbound database has no copy of it either. */
  readonly present: Members | undefined;
  /** The chassis that carry its traffic although no group says so. They come first when it is placed. */
  readonly servedBy?: Members | undefined;
  /** Another owner's group stands in for it. */
  readonly foreign?: boolean;
  /** Its release gives it no chassis. */
  readonly isUnplaced?: boolean;
  /** Those that its release chooses whatever its needs: they stay as standbys, and serve if no other can. */
  readonly tolerated?: readonly string[];
}

/** Groups that share their load, and the chassis that they draw on. */
export interface Pool {
  readonly kind: 'router' | 'network' | 'port';
  readonly groups: readonly Group[];
  readonly chassis: readonly Candidate[];
}

export interface GroupInputs {
  readonly settings: Settings;
  readonly releases: Releases;
  readonly chassis: readonly Chassis[];
  readonly observed: Observed;
  readonly policy: Policy;
  /** The units that the plan will write. The others stay as they are. */
  readonly scope: Scope;
  readonly placementOf?: PlacementOf | undefined;
  /** The missing chassis that keep their places. */
  readonly awaited: () => ReadonlySet<string>;
}

export const NO_MEMBERS: Members = new Map();

/** Tells a router's lists apart. */
export function groupKey({ unit, port }: Pick<Group, 'unit' | 'port'>): string {
  return port === undefined ? unit : routerPortName(port);
}

/** The chassis that a kind of group draws on. */
export function poolChassis(kind: Pool['kind'], { chassis, observed, releases }: GroupInputs): Candidate[] {
  const takesAny =
    kind === 'router' && releases.target.traits.gatewaysOnAnyChassis && !chassis.some((one) => one.isGateway);
  const globals = [...observed.all<Pick<GroupRow, 'external_ids'>>('NB_Global')];
  const drained = markedChassis(
    'drained',
    globals.map((entry) => entry.row),
  );
  return chassis
    .filter((one) => (kind === 'port' ? one.hostsExternalPorts : one.isGateway || takesAny))
    .map(({ name, physnets, zones }) => ({
      name,
      isGateway: true,
      physnets,
      zones,
      drained: drained.has(name),
    }));
}

/**
 * Outside physnet gateways, Neutron takes "no hints" to mean "only chassis without a zone"
 * (_filter_candidates_for_ha_chassis_group). It enforces that on every update of an external port, so a
 * wider choice would be undone again and again.
 */
export function zonedUnlessHinted(zoneHints: readonly string[], chassis: readonly Candidate[]): string[] {
  return zoneHints.length > 0 ? [] : chassis.filter((one) => one.zones.length > 0).map((one) => one.name);
}

const isFixed = ({ foreign = false, isUnplaced = false }: Group): boolean => foreign || isUnplaced;

export function asGateway(group: Group): Gateway {
  return {
    id: groupKey(group),
    ...group.needs,
    chassis: [...(group.present?.keys() ?? [])],
    fixed: isFixed(group),
  };
}

export function numbered(group: Group, chassis: readonly string[]): Members {
  // Neutron's own scheduler (OVNGatewayLeastLoadedScheduler) sees only the priorities N down to 1.
  return priorities(chassis, group.serves === 'gateway' ? chassis.length : HIGHEST_PRIORITY);
}

/** The new members of the groups that change. */
export function reviseGroups(pool: Pool, inputs: GroupInputs): Map<Group, Members> {
  const { policy, settings, scope } = inputs;
  const covered = scope === 'all' ? undefined : new Set(scope);
  const writable = pool.groups.filter((group) => (covered?.has(group.unit) ?? true) && !isFixed(group));
  const revised = new Map<Group, Members>();
  if (policy.revise === 'chosen') {
    for (const group of writable) {
      const change = policy.changes.get(groupKey(group));
      if (change && sameMembers(change.from, group.present ?? NO_MEMBERS)) revised.set(group, change.to);
    }
    return revised;
  }

  const due = new Set(writable.filter((group) => isDue(group, pool, inputs)));
  if (due.size === 0) return revised;
  const gateways = pool.groups.map((group) => ({
    ...asGateway(group),
    chassis: startingList(group, pool),
    fixed: !due.has(group),
  }));
  const strategy = settings.ovn.ovn_l3_scheduler;
  const moves = schedule([...gateways, ...otherLoad(pool, inputs.observed)], pool.chassis, { strategy });
  const lists = new Map(moves.map((move) => [move.gateway, move.to]));
  for (const group of due) {
    const planned = lists.get(groupKey(group));
    const chosen = planned ? keepingAwaited(planned, group, pool, inputs) : startingList(group, pool);
    const list = withTolerated(chosen, group, pool, inputs);
    if (list.join() !== asGateway(group).chassis.join()) revised.set(group, numbered(group, list));
  }
  return revised;
}

/** To take out a standby that Neutron puts back, or to sort those that it shuffles, would only start a fight. */
function withTolerated(
  list: readonly string[],
  group: Group,
  pool: Pool,
  inputs: GroupInputs,
): readonly string[] {
  const drained = pool.chassis.flatMap((one) => (one.drained ? one.name : []));
  const tolerated = group.tolerated?.filter((name) => !drained.includes(name)) ?? [];
  if (tolerated.length === 0) return list;
  const isComing = (name: string): boolean =>
    inputs.chassis.some((one) => one.name === name) || inputs.awaited().has(name);
  if (!list.some(isComing)) {
    const any = tolerated.map((name) => ({ name, isGateway: true, physnets: [], zones: [] }));
    return (
      schedule([{ id: groupKey(group), zoneHints: [], chassis: [] }], any, { strategy: 'chance' })[0]?.to ??
      list
    );
  }
  const present = asGateway(group).chassis;
  const all = [...new Set([...list, ...present.filter((name) => tolerated.includes(name))])];
  const isReordering = all.length === present.length && all.every((name) => present.includes(name));
  return isReordering && all[0] === present[0] ? present : all;
}

/** Stand-ins go behind the members that are awaited, so that each takes its old place when it returns. */
function keepingAwaited(
  planned: readonly string[],
  group: Group,
  pool: Pool,
  inputs: GroupInputs,
): readonly string[] {
  const ineligible = ineligibleMembers(group, pool);
  const awaited = ineligible.filter((name) => inputs.awaited().has(name));
  if (awaited.length === 0) return planned;
  const kept = asGateway(group).chassis.filter(
    (name) => awaited.includes(name) || !ineligible.includes(name),
  );
  const wanted = Math.max(0, LEAST_REGISTERED - (kept.length - awaited.length));
  return [...kept, ...planned.filter((name) => !kept.includes(name)).slice(0, wanted)];
}

function startingList(group: Group, pool: Pool): string[] {
  const eligible = group.servedBy && isUnhosted(group, pool) ? candidates(group.needs, pool.chassis) : [];
  const first = [...(group.servedBy?.keys() ?? [])].filter((name) => eligible.includes(name));
  return [...new Set([...first, ...asGateway(group).chassis])];
}

function isDue(group: Group, pool: Pool, { policy, chassis }: GroupInputs): boolean {
  const { present } = group;
  if (policy.revise === 'all' || !present) return true;
  if (policy.revise === 'broken') return present.size === 0 || ineligibleMembers(group, pool).length > 0;
  return group.serves === 'ports' ? !hasRegisteredMember(present, chassis) : isUnhosted(group, pool);
}

export function ineligibleMembers(group: Group, pool: Pool): string[] {
  const eligible = candidates(group.needs, pool.chassis);
  return [...(group.present?.keys() ?? [])].filter((name) => !eligible.includes(name));
}

/** Whether no eligible chassis serves it. OVN does not fail a pinned router over, so only its first counts. */
export function isUnhosted(group: Group, pool: Pool): boolean {
  const members = [...(group.present?.keys() ?? [])];
  const ineligible = ineligibleMembers(group, pool);
  return members
    .slice(0, group.serves === 'pinned router' ? 1 : undefined)
    .every((name) => ineligible.includes(name));
}

export function hasRegisteredMember(members: Members, chassis: readonly Chassis[]): boolean {
  return chassis.some((one) => members.has(one.name));
}

/** The groups that a scoped run did not load still weigh on their chassis. */
function otherLoad({ kind, groups }: Pool, observed: Observed): Gateway[] {
  const loaded = new Set(groups.map((group) => group.unit));
  return [...placedMembers(observed)]
    .filter(({ unit }) => !loaded.has(unit) && splitUnitKey(unit).kind === kind)
    .map(({ name, members }) => ({ id: name, zoneHints: [], chassis: [...members.keys()], fixed: true }));
}
