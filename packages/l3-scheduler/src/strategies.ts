import { createHash } from 'node:crypto';
import type { Load } from './load.js';
import { MAX_CHASSIS } from './priorities.js';
import type { Strategy } from './types.js';

/** Narrows the options for the place behind `ahead` in a gateway's list. The first that is left wins. */
type Choose = (
  options: readonly string[],
  ahead: readonly string[],
  load: Load,
  id: string,
) => readonly string[];

const leastLoaded: Choose = (options, ahead, load) => {
  const rank = ahead.length;
  // Balancing behind the chassis ahead, not only overall, is what spreads a failed chassis's load.
  let best = lowest(options, load.behind(ahead));
  best = lowest(best, (name) => load.at(rank, name));
  // Using up a chassis that is busy at lower ranks leaves those ranks to the others.
  for (let lower = rank + 1; lower < MAX_CHASSIS && best.length > 1; lower++) {
    best = lowest(best, (name) => -load.at(lower, name));
  }
  return best;
};

// A hash stands in for dice, so that two servers, or a plan and its repair, agree.
const chance: Choose = (options, _ahead, _load, id) =>
  lowest(options, (name) => createHash('sha256').update(`${id} ${name}`).digest().readUInt32BE());

export const strategies: Readonly<Record<Strategy, Choose>> = { leastloaded: leastLoaded, chance };

/** The options that share the lowest score. */
export function lowest<T>(options: readonly T[], score: (option: T) => number): T[] {
  let best: T[] = [];
  let bestScore = Infinity;
  for (const option of options) {
    const value = score(option);
    if (value < bestScore) [best, bestScore] = [[option], value];
    else if (value === bestScore) best.push(option);
  }
  return best;
}
