// Cuts a plan down to the changes that a filter admits, without letting half of a safe change through.
import type { UnitKey } from './model.js';
import type { Change } from './plan.js';
import type { Step } from './step.js';

export type ChangeFilter = (change: Change, unit: UnitKey) => boolean;

/** Deletes no row and takes no row out of a holder. */
export const withoutDeletions: ChangeFilter = ({ kind }) => kind !== 'delete' && kind !== 'unlink';

/** Removes the refused parts from `steps`, which are in the order of writing, and returns their changes by step. */
export function withhold(steps: readonly Step[], admits: ChangeFilter): Map<Step, Change[]> {
  const withheld = new Map<Step, Change[]>();
  const refusedInserts = new Set<string>();
  for (const step of steps) {
    const refused = step.parts.filter(({ change }) => change && !admits(change, step.unit));
    const place = `${step.unit} ${step.table}`;
    const refuseAll =
      // A row without one of its memberships may be a port without its filter.
      refused.some(({ change }) => change?.kind === 'insert' || change?.kind === 'link') ||
      // The deletion may be half of a replacement.
      (step.action === 'delete' && refusedInserts.has(place)) ||
      step.needs.some((needed) => withheld.has(needed));

    const dropped = new Set(refuseAll ? step.parts : refused);
    if (dropped.size === 0) continue;
    if (step.action === 'insert') refusedInserts.add(place);
    withheld.set(
      step,
      [...dropped].flatMap(({ change }) => change ?? []),
    );
    step.parts = step.parts.filter((part) => !dropped.has(part));
  }
  return withheld;
}
