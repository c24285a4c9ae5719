import type { UnitKey } from '@ovnkeeper/revision-sync';
import { did } from '@ovnkeeper/runtime';
import type { Turn } from '../context.js';
import type { Again } from '../controller.js';

/** The `reconcile` of a controller whose keys are units of the sync. */
export async function reconcileUnits(keys: readonly string[], turn: Turn): Promise<void | Again> {
  const { units } = await turn.sync.reconcile(keys as UnitKey[]);
  for (const { unit, name, outcome, changes, reason } of units) {
    if (outcome === 'applied' && changes.length > 0)
      did(turn, { unit, name, changes }, 'repair a resource in OVN');
    if (outcome === 'blocked') turn.logger.warn({ unit, reason }, 'cannot write a resource to OVN');
  }
  const failed = units.find(({ outcome }) => outcome === 'failed');
  if (failed) throw new Error(`cannot write ${failed.unit} to OVN: ${failed.reason ?? failed.outcome}`);

  // A lost race is no failure: that would split the batch, and many small passes are slow.
  const deferred = units.filter(({ outcome }) => outcome === 'deferred' || outcome === 'conflict');
  if (deferred.length === 0) return undefined;
  const againInMs = deferred.reduce((soonest, { waitMs = 1000 }) => Math.min(soonest, waitMs), Infinity);
  return { againInMs, keys: deferred.map(({ unit }) => unit) };
}
