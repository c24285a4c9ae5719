// A drained chassis is marked in NB_Global, not on its own row: that row goes whenever ovn-controller
// stops, which is what a drain usually prepares for.
import { withoutPrefix } from '../../resources/names.js';

const KEY_PREFIX = 'ovnkeeper:drained:';
const VERSION = 1;

/** The key of `NB_Global.external_ids` that marks this chassis. */
export function drainMarkKey(chassis: string): string {
  return KEY_PREFIX + chassis;
}

export function drainMarkValue(since: Date): string {
  return JSON.stringify({ version: VERSION, since: since.toISOString() });
}

/** The key alone decides, so that a mark written by a later version, or by hand, still holds. */
export function drainedChassis(
  globals: Iterable<{ external_ids: Readonly<Record<string, string>> }>,
): Set<string> {
  const keys = [...globals].flatMap((row) => Object.keys(row.external_ids));
  return new Set(keys.flatMap((key) => withoutPrefix(key, KEY_PREFIX) ?? []));
}
