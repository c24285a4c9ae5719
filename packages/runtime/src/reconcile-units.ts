import type { Logger } from '@ovnkeeper/ovsdb';
import type { Reconciler, UnitKey } from '@ovnkeeper/revision-sync';
import type { Again } from '@ovnkeeper/work-queue';

/** The `reconcile` of a controller whose keys are units of the sync. */
export async function reconcileUnits(
  keys: readonly string[],
  { sync, logger }: { sync: Reconciler; logger: Logger },
): Promise<void | Again> {
  const { units } = await sync.reconcile(keys as UnitKey[]);
  for (const { unit, outcome, reason } of units) {
    if (outcome === 'blocked') logger.warn({ unit, reason }, 'cannot write a resource to OVN');
  }
  const failed = units.find(({ outcome }) => outcome === 'failed');
  if (failed) throw new Error(`cannot write ${failed.unit} to OVN: ${failed.reason ?? failed.outcome}`);

  // A lost race is no failure: that would split the batch, and many small passes are slow.
  const deferred = units.filter(({ outcome }) => outcome === 'deferred' || outcome === 'conflict');
  if (deferred.length === 0) return undefined;
  const againInMs = deferred.reduce((soonest, { waitMs = 1000 }) => Math.min(soonest, waitMs), Infinity);
  return { againInMs, keys: deferred.map(({ unit }) => unit) };
}
