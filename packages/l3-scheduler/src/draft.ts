import { compareText, poolFinder, type Pool } from './candidates.js';
import { Load } from './load.js';
import { MAX_CHASSIS } from './priorities.js';
import { strategies } from './strategies.js';
import type { Chassis, Gateway, Move, Strategy } from './types.js';
import { inOtherZones } from './zones.js';

/** A gateway whose new list is being worked out. */
export interface Slot {
  readonly gateway: Gateway;
  readonly pool: Pool;
  /** The head of the new list, as far as it is decided. */
  list: string[];
}

/** A placement in the making: the gateways that may change, and the load of those that may not. */
export class Draft {
  /** Those with the fewest candidates come first, so that the others can even out what they cause. */
  readonly slots: Slot[] = [];
  readonly load = new Load();
  readonly #chassis: ReadonlyMap<string, Chassis>;

  constructor(gateways: readonly Gateway[], chassis: readonly Chassis[], mayChange: (slot: Slot) => boolean) {
    this.#chassis = new Map(chassis.map((one) => [one.name, one]));
    const poolOf = poolFinder(chassis);
    for (const gateway of gateways.toSorted((left, right) => compareText(left.id, right.id))) {
      const pool = poolOf(gateway);
      const slot = {
        gateway,
        pool,
        list: [...new Set(gateway.chassis)].filter((name) => pool.eligible.has(name)),
      };
      // With nowhere to go, a list is left alone: its chassis may come back.
      if (!gateway.fixed && pool.open.size > 0 && mayChange(slot)) this.slots.push(slot);
      else this.load.add(slot.list);
    }
    this.slots.sort((left, right) => left.pool.open.size - right.pool.open.size);
  }

  chassisNamed(names: readonly string[]): Chassis[] {
    return names.flatMap((name) => this.#chassis.get(name) ?? []);
  }

  /** The chassis that may take the place behind `ahead`, zones considered. */
  options(pool: Pool, ahead: readonly string[]): string[] {
    const unused = [...pool.open.values()].filter((one) => !ahead.includes(one.name));
    return inOtherZones(unused, this.chassisNamed(ahead)).map((one) => one.name);
  }

  /** Fills every list behind its decided head, and returns those that differ from before. */
  complete(strategy: Strategy): Move[] {
    for (const slot of this.slots) this.load.add(slot.list);
    for (const slot of this.slots) this.#fill(slot, strategy);
    return this.slots
      .map(({ gateway, list }) => ({ gateway: gateway.id, from: gateway.chassis, to: list }))
      .filter(({ from, to }) => from.length !== to.length || from.some((name, rank) => name !== to[rank]))
      .sort((left, right) => compareText(left.gateway, right.gateway));
  }

  #fill({ gateway, pool, list }: Slot, strategy: Strategy): void {
    if (list.length === MAX_CHASSIS) return;
    this.load.remove(list);
    while (list.length < MAX_CHASSIS) {
      const [next] = strategies[strategy](this.options(pool, list), list, this.load, gateway.id);
      if (next === undefined) break;
      list.push(next);
    }
    this.load.add(list);
  }
}

/** The present primary while it is eligible. Behind a lost one, the standby that already has the traffic. */
export function keptPrimary({ gateway, pool }: Slot): string | undefined {
  return gateway.chassis.find((name, rank) => (rank === 0 ? pool.eligible : pool.open).has(name));
}

/**
 * Extends a head with the standbys that follow it in the present list. It stops at the first that must
 * go, because those behind it were chosen to balance its failure.
 */
export function withPresentStandbys({ gateway, pool }: Slot, head: readonly string[]): string[] {
  const list = [...head];
  if (head.some((name, rank) => name !== gateway.chassis[rank])) return list;
  for (const name of gateway.chassis.slice(head.length, MAX_CHASSIS)) {
    if (!pool.open.has(name) || list.includes(name)) break;
    list.push(name);
  }
  return list;
}
