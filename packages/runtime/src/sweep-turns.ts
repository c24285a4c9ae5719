const MOST_TURNS = 10;

/** How many timed sweeps share the keys, at about `size` each. However many there are, none waits long. @internal */
export function sweepTurns(keys: number, size: number): number {
  return Math.min(Math.max(Math.ceil(keys / size), 1), MOST_TURNS);
}
