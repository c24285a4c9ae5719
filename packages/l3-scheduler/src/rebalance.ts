import { Draft, keptPrimary, withPresentStandbys, type Slot } from './draft.js';
import { evenOut } from './even-out.js';
import type { Chassis, Gateway, Move } from './types.js';

export interface RebalanceOptions {
  /** The most gateways whose primary may change. Changes of standbys interrupt nothing and are not counted. */
  maxMoves?: number;
}

/**
 * Evens out the primaries with the fewest changes of primary, then the first standbys behind each primary.
 * A change of primary interrupts the gateway's traffic for a moment.
 */
export function rebalance(
  gateways: readonly Gateway[],
  chassis: readonly Chassis[],
  { maxMoves = Infinity }: RebalanceOptions = {},
): Move[] {
  if (!(maxMoves >= 0)) throw new RangeError(`maxMoves must be zero or more, not ${maxMoves}`);
  // Gateways that need a new primary in any case have the first claim on the limit.
  let movesLeft = Math.floor(maxMoves);
  const draft = new Draft(gateways, chassis, (slot) => usablePrimary(slot) !== undefined || --movesLeft >= 0);

  const primaries = evenOut(
    draft.slots.map((slot) => ({ options: [...slot.pool.open.keys()], home: usablePrimary(slot) })),
    draft.load.behind([]),
    Math.max(movesLeft, 0),
  );
  for (const primary of new Set(primaries)) {
    const slots = draft.slots.filter((_, index) => primaries[index] === primary);
    evenOutStandbys(draft, primary, slots);
  }
  return draft.complete('leastloaded');
}

function usablePrimary({ gateway, pool }: Slot): string | undefined {
  const [primary] = gateway.chassis;
  return primary !== undefined && pool.open.has(primary) ? primary : undefined;
}

function evenOutStandbys(draft: Draft, primary: string, slots: readonly Slot[]): void {
  for (const slot of slots) slot.list = [primary];
  const choices = slots
    .map((slot) => {
      const options = draft.options(slot.pool, [primary]);
      const [presentPrimary, present] = slot.gateway.chassis;
      const home = presentPrimary === primary ? options.find((name) => name === present) : undefined;
      return { slot, options, home };
    })
    .filter(({ options }) => options.length > 0);
  for (const [index, standby] of evenOut(choices, draft.load.behind([primary])).entries()) {
    const slot = choices[index]?.slot;
    if (slot) slot.list = withPresentStandbys(slot, [primary, standby]);
  }
}

/**
 * Takes a chassis out of every list, and changes no other. Its gateways go to their first standbys as far
 * as that keeps the load even. A gateway that has no other candidate stays.
 */
export function drain(gateways: readonly Gateway[], chassis: readonly Chassis[], name: string): Move[] {
  const draft = new Draft(
    gateways,
    chassis.map((one) => (one.name === name ? { ...one, drained: true } : one)),
    ({ gateway }) => gateway.chassis.includes(name),
  );
  const leaving: Slot[] = [];
  const staying = new Map<string, number>();
  for (const slot of draft.slots) {
    const primary = keptPrimary(slot);
    if (primary === undefined || slot.list[0] === name) {
      leaving.push(slot);
    } else {
      slot.list = withPresentStandbys(slot, [primary]);
      staying.set(primary, (staying.get(primary) ?? 0) + 1);
    }
  }

  const primaries = evenOut(
    leaving.map(({ pool, list }) => ({
      options: [...pool.open.keys()],
      home: list.find((member) => pool.open.has(member)),
    })),
    (other) => draft.load.at(0, other) + (staying.get(other) ?? 0),
  );
  for (const [index, slot] of leaving.entries()) slot.list = primaries.slice(index, index + 1);
  return draft.complete('leastloaded');
}
