import type { ChangeFeed, Finding } from '@ovnkeeper/neutron';
import type { Reconciler, UnitKey } from '@ovnkeeper/revision-sync';

/** Keyed work waits for at most one plan of this many units, while each plan's queries are shared by enough. */
const SLICE = 400;

/** The units that SQL or OVN has, in slices for plans by key. The feed must have been polled. */
export async function everyUnit(
  feed: ChangeFeed,
  sync: Reconciler,
): Promise<{ slices: UnitKey[][]; count: number; failures: Finding[] }> {
  const { units, failures } = await feed.list();
  for (const unit of await sync.census()) units.add(unit);
  return { slices: inSlices([...units]), count: units.size, failures };
}

export function inSlices(units: readonly UnitKey[]): UnitKey[][] {
  return Array.from({ length: Math.ceil(units.length / SLICE) }, (_, at) =>
    units.slice(at * SLICE, (at + 1) * SLICE),
  );
}
