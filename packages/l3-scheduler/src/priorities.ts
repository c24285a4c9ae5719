/** The longest list that the scheduler makes. */
export const MAX_CHASSIS = 5;

/** Numbers a list, best first, from `highest` downwards. Neutron gives gateways N down to 1. */
export function priorities(chassis: readonly string[], highest = chassis.length): Map<string, number> {
  return new Map(chassis.map((name, rank) => [name, highest - rank]));
}
