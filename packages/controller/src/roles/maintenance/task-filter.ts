import { externalId, splitUnitKey, unitKey, type Release } from '@ovnkeeper/neutron';
import {
  MassDeletionError,
  refuseMassDeletion,
  withoutDeletions,
  type ChangeFilter,
  type Plan,
  type UnitKey,
} from '@ovnkeeper/revision-sync';
import type { Turn } from '../../context.js';
import { tasksOf } from './tasks.js';

/** The rows that stand for a resource. A plan that deletes one has not found that resource in SQL. */
const RESOURCE_TABLES = ['Logical_Switch', 'Logical_Switch_Port', 'Logical_Router', 'NAT', 'Meter'];

/** Admits the part of a plan for all that differs which a release's tasks may write. */
export function taskFilter({ settings, nb, logger }: Turn, release: Release, audit: Plan): ChangeFilter {
  const tasks = tasksOf(release);
  const changesOf = new Map(audit.units.map(({ unit, changes }) => [unit, changes]));
  const bareMetal = new Set(
    nb
      .rows('Logical_Switch_Port')
      .filter((row) => row.external_ids[externalId.vnicType] === 'baremetal')
      .map((row) => unitKey('port', row.name)),
  );
  const isBareMetal = (unit: UnitKey): boolean => bareMetal.has(unit);
  const isTask: ChangeFilter = (change, unit) => {
    const circumstances = { settings, unit, siblings: changesOf.get(unit) ?? [], isBareMetal };
    return tasks.some((task) => task(change, circumstances));
  };

  // The tasks' share of a wrong database's deletions is too small to trip the brake by itself.
  try {
    refuseMassDeletion(audit);
  } catch (error) {
    if (!(error instanceof MassDeletionError)) throw error;
    logger.error({ reason: error.message }, 'the maintenance tasks delete nothing');
    return (change, unit) => withoutDeletions(change, unit) && isTask(change, unit);
  }
  const gone = vanishedIds(audit);
  return (change, unit) =>
    (withoutDeletions(change, unit) || !gone.has(splitUnitKey(unit).id)) && isTask(change, unit);
}

/** Removing what is left of these is for the revision loop, which sees a tombstone, or for a repair. */
function vanishedIds(audit: Plan): Set<string> {
  return new Set(
    audit.units.flatMap(({ unit, changes }) =>
      changes
        .filter(({ kind, table }) => kind === 'delete' && RESOURCE_TABLES.includes(table))
        // A switch's DNS row is a unit of its own, with the id in the switch's name.
        .flatMap(({ key }) => [splitUnitKey(unit).id, key.replace(/^neutron-/, '')]),
    ),
  );
}
