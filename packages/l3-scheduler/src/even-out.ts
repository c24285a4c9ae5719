// Spreads items over chassis as evenly as their options allow, with the fewest items away from home.
//
// This is a minimum-cost flow. Each step takes one unit of load off a chassis and puts it on another,
// along the cheapest chain of moves; a chain is needed when no item of the busy chassis may use the idle
// one. Evenness (the sum of squared loads) always outweighs the number of moves.
import { lowest } from './strategies.js';

export interface Item {
  readonly options: readonly string[];
  /** One of the options. Leaving it counts as a move; an item without a home goes anywhere for free. */
  readonly home: string | undefined;
}

/** Items with the same options and home, which are interchangeable. */
interface Kind extends Item {
  readonly members: number[];
  /** How many of them each chassis has. */
  readonly counts: Map<string, number>;
}

interface Hop {
  readonly kind: Kind;
  readonly from: string;
  readonly to: string;
}

/** Returns each item's chassis. `fixedLoad` is what a chassis carries besides these items. */
export function evenOut(
  items: readonly Item[],
  fixedLoad: (chassis: string) => number,
  maxMoves = Infinity,
): string[] {
  const kinds = groupIntoKinds(items);
  const load = new Map(kinds.flatMap((kind) => kind.options).map((name) => [name, fixedLoad(name)]));
  const put = (kind: Kind, chassis: string, step: number): void => {
    add(kind.counts, chassis, step);
    add(load, chassis, step);
  };

  for (const kind of kinds) if (kind.home !== undefined) put(kind, kind.home, kind.members.length);
  for (const kind of kinds.filter(({ home }) => home === undefined)) {
    for (let left = kind.members.length; left > 0; left--) {
      const [idlest] = lowest(kind.options, (name) => load.get(name) ?? 0);
      if (idlest !== undefined) put(kind, idlest, 1);
    }
  }

  for (let moves = 0; ;) {
    const chain = bestChain(kinds, load);
    for (const hop of chain) moves += cost(hop);
    if (chain.length === 0 || moves > maxMoves) return assignments(kinds);
    for (const { kind, from, to } of chain) {
      put(kind, from, -1);
      put(kind, to, 1);
    }
  }
}

function groupIntoKinds(items: readonly Item[]): Kind[] {
  const kinds = new Map<string, Kind>();
  for (const [index, { options, home }] of items.entries()) {
    const key = JSON.stringify([home, options]);
    const kind: Kind = kinds.get(key) ?? { options, home, members: [], counts: new Map() };
    kinds.set(key, kind);
    kind.members.push(index);
  }
  return [...kinds.values()];
}

function add(counts: Map<string, number>, name: string, step: number): void {
  counts.set(name, (counts.get(name) ?? 0) + step);
}

/** One for leaving home, minus one for coming back. */
function cost({ kind, from, to }: Hop): number {
  return Number(from === kind.home) - Number(to === kind.home);
}

/** The chain that improves things most, or an empty one. Bellman-Ford, from every chassis at once. */
function bestChain(kinds: readonly Kind[], load: ReadonlyMap<string, number>): Hop[] {
  // More than the moves of any chain, which has fewer hops than there are chassis.
  const loadWeight = 2 * load.size;
  const weighted = (name: string): number => loadWeight * (load.get(name) ?? 0);
  const distances = new Map([...load.keys()].map((name) => [name, -weighted(name)]));
  const distance = (name: string): number => distances.get(name) ?? 0;
  const arrivals = new Map<string, Hop>();

  for (let improved = true; improved;) {
    improved = false;
    for (const hop of possibleHops(kinds)) {
      const throughHop = distance(hop.from) + cost(hop);
      if (throughHop >= distance(hop.to)) continue;
      distances.set(hop.to, throughHop);
      arrivals.set(hop.to, hop);
      improved = true;
    }
  }

  const total = (name: string): number => distance(name) + weighted(name) + loadWeight;
  const [end] = lowest([...load.keys()], total);
  if (end === undefined || total(end) >= 0) return [];
  const chain: Hop[] = [];
  for (let hop = arrivals.get(end); hop; hop = arrivals.get(hop.from)) chain.push(hop);
  return chain;
}

function* possibleHops(kinds: readonly Kind[]): Generator<Hop> {
  for (const kind of kinds) {
    for (const [from, count] of kind.counts) {
      if (count > 0) for (const to of kind.options) yield { kind, from, to };
    }
  }
}

function assignments(kinds: readonly Kind[]): string[] {
  const result: string[] = [];
  for (const { members, counts } of kinds) {
    const places = [...counts].flatMap(([name, count]) => Array<string>(count).fill(name));
    for (const index of members.toReversed()) result[index] = places.pop() ?? '';
  }
  return result;
}
