// A drained chassis is marked in NB_Global, not on its own row: that row goes whenever ovn-controller
// stops, which is what a drain usually prepares for.
import { withoutPrefix } from '../../resources/names.js';

const KEY_PREFIX = 'ovnkeeper:drained:';
const VERSION = 1;

/** The key of `NB_Global.external_ids` that marks this chassis. */
export function drainMarkKey(chassis: string): string {
  return KEY_PREFIX + chassis;
}

/** The host name is for people, while the chassis is away. */
export function drainMarkValue(since: Date, hostname: string | undefined): string {
  return JSON.stringify({ version: VERSION, since: since.toISOString(), hostname });
}

/**
 * Each drained chassis, with its host name if the mark has one. The key alone decides, so that a mark
 * written by a later version, or by hand, still holds.
 */
export function drainedChassis(
  globals: Iterable<{ external_ids: Readonly<Record<string, string>> }>,
): Map<string, string | undefined> {
  const drained = new Map<string, string | undefined>();
  for (const [key, value] of [...globals].flatMap((row) => Object.entries(row.external_ids))) {
    const chassis = withoutPrefix(key, KEY_PREFIX);
    if (chassis !== undefined) drained.set(chassis, hostnameIn(value));
  }
  return drained;
}

function hostnameIn(mark: string): string | undefined {
  try {
    const { hostname } = JSON.parse(mark) as { hostname?: unknown };
    return typeof hostname === 'string' ? hostname : undefined;
  } catch {
    return undefined;
  }
}
