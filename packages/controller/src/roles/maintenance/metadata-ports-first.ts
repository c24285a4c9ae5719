import { networksOfUnits, planMetadataPorts, releasesOf, type SqlChange } from '@ovnkeeper/neutron';
import type { Reconciler, UnitKey, UnitResult } from '@ovnkeeper/revision-sync';
import { did } from '@ovnkeeper/runtime';
import type { Turn } from '../../context.js';
import { logResults } from './log-results.js';

/**
 * A `reconcile` for owed units that first does what upstream's `create_metadata_port` and `update_metadata_port` would.
 * That can take a grace period, so it runs aside, and meanwhile the network and its subnets stay owed.
 */
export function metadataPortsFirst(turn: Turn): Reconciler['reconcile'] {
  const { db, sync, logger, lock, signal } = turn;
  const underRepair = new Set<string>();

  async function repair(changes: readonly SqlChange[]): Promise<void> {
    const ownChanges = new Set<UnitKey>();
    for (const change of changes) {
      const units = (await change.apply()) ?? [];
      if (units.length > 0) logRepair(change);
      for (const unit of units) ownChanges.add(unit);
    }
    if (ownChanges.size === 0) return;
    logResults(
      logger,
      (await sync.reconcile([...ownChanges], { ownChanges, lock, signal })).units,
      'the revision loop',
    );
  }

  const logRepair = ({ unit, summary }: SqlChange): boolean =>
    did(turn, { unit, summary }, 'repair a metadata port');

  return async (scope, options) => {
    if (scope === 'all') return sync.reconcile(scope, options);
    const networkOf = await networksOfUnits(db, scope);
    const networkIds = [...new Set(networkOf.values())].filter((id) => !underRepair.has(id));
    const observed = await sync.observe();
    const { changes, findings } = await planMetadataPorts({
      db,
      settings: releasesOf(turn, observed).target.settings,
      observed,
      networkIds,
      keepsSurplus: true,
      signal,
    });
    for (const { unit, message } of findings)
      logger.warn({ unit, finding: message }, 'cannot repair a metadata port');
    if (turn.dryRun) changes.forEach(logRepair);

    for (const id of turn.dryRun ? [] : networkIds) {
      const own = changes.filter(({ unit }) => unit === `network:${id}`);
      if (own.length === 0) continue;
      underRepair.add(id);
      void repair(own)
        .catch(
          (err: unknown) =>
            signal.aborted || logger.warn({ err, network: id }, 'cannot repair a metadata port'),
        )
        .finally(() => underRepair.delete(id));
    }

    const waits = (unit: UnitKey): boolean => underRepair.has(networkOf.get(unit) ?? '');
    const deferred = scope
      .filter(waits)
      .map((unit): UnitResult => ({ unit, outcome: 'deferred', changes: [] }));
    const { units } = await sync.reconcile(
      scope.filter((unit) => !waits(unit)),
      options,
    );
    return { units: [...units, ...deferred] };
  };
}
