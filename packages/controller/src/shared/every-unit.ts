import type { ChangeFeed, Finding } from '@ovnkeeper/neutron';
import type { Reconciler, UnitKey } from '@ovnkeeper/revision-sync';

/** Keyed work waits for at most one plan of this many units. */
export const SLICE = 250;

/** The units that SQL or OVN has, neighbours together. The feed must have been polled. */
export async function everyUnit(
  feed: ChangeFeed,
  sync: Reconciler,
): Promise<{ units: UnitKey[]; failures: Finding[] }> {
  const { units, failures } = await feed.list();
  for (const unit of await sync.census()) units.add(unit);
  return { units: [...units], failures };
}
