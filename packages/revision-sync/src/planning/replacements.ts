// A row that lost its key is deleted and made again. That takes nothing away, so the brake does not count it.
import type { InventoryView } from '../observe/inventory.js';
import type { Part, Step } from './step.js';

/** The key that a row was seen to lose while the row itself stayed. */
export type FormerKey = (uuid: string) => string | undefined;

/** A wrong source renames no row, and wants no successor for one. So nothing that it would delete is marked. */
export function markReplaced(steps: readonly Step[], inventory: InventoryView, formerKey: FormerKey): void {
  const changes = steps.flatMap(({ parts }) => parts.flatMap(({ change }) => change ?? []));
  const inserted = new Set(
    changes.flatMap(({ kind, table, key }) => (kind === 'insert' ? `${table} ${key}` : [])),
  );

  function hasSuccessor({ change, edits: [edit] }: Part, step: Step): boolean {
    if (change?.kind === 'delete') {
      const { table, uuid } = change;
      const key = formerKey(uuid);
      if (key === undefined || key === change.key) return false;
      return inserted.has(`${table} ${key}`) || inventory.withKey(table, key).length > 0;
    }
    // A member that leaves a renamed holder must join its successor in the same transaction.
    const key = change?.kind === 'unlink' && edit && formerKey(edit.uuid);
    return step.parts.some(
      ({ change: other }) =>
        other?.kind === 'link' && other.holder.table === edit?.table && other.holder.key === key,
    );
  }
  for (const step of steps)
    for (const part of step.parts) if (hasSuccessor(part, step)) part.isReplaced = true;
}
