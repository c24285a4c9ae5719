// When most chassis are missing at once, the southbound database is new or cut off, and they will be back.
// Taking them out of the groups would pile every router on the first few, for good. Leaving them in costs
// nothing: OVN passes over a member that is not there, and hands the traffic back when it returns.
import type { Chassis } from '@ovnkeeper/ovn';
import type { Observed } from '@ovnkeeper/revision-sync';
import { markedChassis } from './chassis-marks.js';
import type { GroupRow } from './group-rows.js';
import { NO_CHASSIS } from './list-rows.js';
import { placedMembers } from './placed-members.js';

/** @internal More than half, and more than the one that any failure takes. */
export function isMost(missing: number, total: number): boolean {
  return missing > 1 && missing * 2 > total;
}

/**
 * The missing members that keep their places: all of them while most members are missing, and otherwise
 * those that are marked or `lostTogether`. A drain ends the wait for a chassis. They are found at
 * the first call, since that reads every group.
 */
export function awaitedChassis(
  observed: Observed,
  chassis: readonly Chassis[],
  lostTogether: ReadonlyMap<string, unknown> = new Map(),
): () => ReadonlySet<string> {
  let awaited: Set<string> | undefined;
  return () => (awaited ??= findAwaited(observed, chassis, lostTogether));
}

function findAwaited(
  observed: Observed,
  chassis: readonly Chassis[],
  lostTogether: ReadonlyMap<string, unknown>,
): Set<string> {
  const members = new Set([...placedMembers(observed)].flatMap((each) => [...each.members.keys()]));
  members.delete(NO_CHASSIS);
  const globals = [...observed.all<Pick<GroupRow, 'external_ids'>>('NB_Global')].map(({ row }) => row);
  const [marked, drained] = [markedChassis('awaited', globals), markedChassis('drained', globals)];
  const registered = new Set(chassis.map(({ name }) => name));
  const missing = [...members].filter((name) => !registered.has(name) && !drained.has(name));
  const allWait = isMost(missing.length, members.size);
  return new Set(missing.filter((name) => allWait || marked.has(name) || lostTogether.has(name)));
}
