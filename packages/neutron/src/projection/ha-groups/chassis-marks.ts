// A chassis is marked in NB_Global, not on its own row: that row goes whenever ovn-controller stops.
import { fromJsonColumn } from '../../db/json-column.js';
import { withoutPrefix } from '../../resources/names.js';

/** `drained` is the operator's. `awaited` is a server's, on a member that went missing with most others. */
type Mark = 'drained' | 'awaited';

const VERSION = 1;

/** The key of `NB_Global.external_ids` that marks this chassis. */
export function markKey(mark: Mark, chassis: string): string {
  return `ovnkeeper:${mark}:${chassis}`;
}

/** The host name is for people, while the chassis is away. */
export function markValue(since: Date, hostname: string | undefined): string {
  return JSON.stringify({ version: VERSION, since: since.toISOString(), hostname });
}

/**
 * Each marked chassis, with its host name if the mark has one. The key alone decides, so that a mark
 * written by a later version, or by hand, still holds.
 */
export function markedChassis(
  mark: Mark,
  globals: Iterable<{ external_ids: Readonly<Record<string, string>> }>,
): Map<string, string | undefined> {
  const marked = new Map<string, string | undefined>();
  for (const [key, value] of [...globals].flatMap((row) => Object.entries(row.external_ids))) {
    const chassis = withoutPrefix(key, markKey(mark, ''));
    if (chassis === undefined) continue;
    const { hostname } = fromJsonColumn(value);
    marked.set(chassis, typeof hostname === 'string' ? hostname : undefined);
  }
  return marked;
}
