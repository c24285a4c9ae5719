import { Draft, keptPrimary, withPresentStandbys, type Slot } from './draft.js';
import { strategies } from './strategies.js';
import type { Chassis, Gateway, Move, Strategy } from './types.js';
import { addsZone } from './zones.js';

export interface ScheduleOptions {
  /** `leastloaded` by default. */
  strategy?: Strategy;
}

/** Keeps valid primaries, drops invalid chassis and fills free places. Equal input gives equal output. */
export function schedule(
  gateways: readonly Gateway[],
  chassis: readonly Chassis[],
  { strategy = 'leastloaded' }: ScheduleOptions = {},
): Move[] {
  if (!Object.hasOwn(strategies, strategy)) {
    throw new RangeError(`unknown strategy ${JSON.stringify(strategy)}: use leastloaded or chance`);
  }
  const draft = new Draft(gateways, chassis, () => true);
  for (const slot of draft.slots) slot.list = keptHead(slot, draft);
  return draft.complete(strategy);
}

function keptHead(slot: Slot, draft: Draft): string[] {
  const primary = keptPrimary(slot);
  if (primary === undefined) return [];
  const list = withPresentStandbys(slot, [primary]);
  return missesAnotherZone(list, slot, draft) ? [primary] : list;
}

/** Whether the first standby shares the primary's zones although another chassis would not. */
function missesAnotherZone(list: readonly string[], { pool }: Slot, draft: Draft): boolean {
  const [primary, standby] = draft.chassisNamed(list.slice(0, 2));
  if (!primary || !standby || addsZone(standby, [primary])) return false;
  return [...pool.open.values()].some((other) => addsZone(other, [primary]));
}
