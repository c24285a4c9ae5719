import type { Change } from '../plan.js';
import type { UnitDiff } from './unit-diff.js';

/**
 * Whether the changes deliver what the source owes, and nothing besides. An old copy owes work too, so the debt alone
 * is not enough: the resource must be new or gone, a stamp must be behind, or each row must be an owed child's.
 */
export function areOwed(
  { unit, desired, stamped }: UnitDiff,
  changes: readonly Change[],
  { hasRows, marksIn }: { hasRows: boolean; marksIn: string },
): boolean {
  const { revisions = [], rows } = desired;
  if (revisions.length === 0) return false;
  if (!hasRows || rows.length === 0) return true;
  if (stamped.some(({ present, revision }) => Number(present) < revision)) return true;
  const children = new Set<unknown>(revisions.map(({ id }) => id).filter((id) => !unit.endsWith(`:${id}`)));
  return changes.every(
    (change) =>
      'row' in change && Object.values(change.row[marksIn] ?? {}).some((mark) => children.has(mark)),
  );
}
