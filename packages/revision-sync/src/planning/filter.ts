// Cuts a plan down to the changes that a filter admits, without letting half of a safe change through.
import type { LinkRule, UnitKey } from '../model.js';
import type { Change, Report } from '../plan.js';
import type { Part, Step } from './step.js';

export type ChangeFilter = (change: Change, unit: UnitKey) => boolean;

/** Deletes no row and takes no row out of a holder. */
export const withoutDeletions: ChangeFilter = ({ kind }) => kind !== 'delete' && kind !== 'unlink';

/** Removes the refused parts from `steps`, which are in the order of writing, and returns their changes by step. */
export function withhold(
  steps: readonly Step[],
  admits: ChangeFilter,
  links: readonly LinkRule[],
): Map<Step, Change[]> {
  const records = links.flatMap(({ recordedIn }) => recordedIn ?? []);
  const withheld = new Map<Step, Change[]>();
  const refusedInserts = new Set<string>();
  for (const step of steps) {
    const refused = step.parts.filter(({ change }) => change && !admits(change, step.unit));
    if (refused.length > 0) refused.push(...tiedTo(refused, step.parts, records));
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

/** Memberships and the field that records them change together, or the source's writer never mends the rest. */
function tiedTo(refused: readonly Part[], parts: readonly Part[], records: readonly string[]): Part[] {
  const record = parts.filter(({ change }) => change?.kind === 'update' && records.includes(change.field));
  const memberships = parts.filter(({ change }) => change?.kind === 'link' || change?.kind === 'unlink');
  const tied = record.length > 0 ? [...record, ...memberships] : [];
  return tied.some((part) => refused.includes(part)) ? tied.filter((part) => !refused.includes(part)) : [];
}

/**
 * Widens a filter so that a repair may take back what it added itself. A rule that was revoked while it was
 * being inserted must go again, even in a run that is to delete nothing.
 */
export function allowingRetraction(filter: ChangeFilter, sent: Report): ChangeFilter {
  const added = new Set<string>();
  for (const { outcome, changes } of sent.units) {
    // A conflict may be a lost reply.
    if (outcome !== 'applied' && outcome !== 'conflict') continue;
    for (const change of changes)
      if (change.kind === 'insert' || change.kind === 'link') added.add(subjectOf(change));
  }
  return (change, unit) =>
    (!withoutDeletions(change, unit) && added.has(subjectOf(change))) || filter(change, unit);
}

function subjectOf(change: Change): string {
  const holder = 'holder' in change ? [change.holder.table, change.holder.key, change.column] : [];
  return JSON.stringify([change.table, change.key, ...holder]);
}
