// The inside of a plan: each change with the edits that make it and the guards that it rests on.
import type { Row, Value, Values, Where } from '@ovnkeeper/ovsdb';
import type { Revision, UnitKey } from '../model.js';
import type { Change, UnitPlan } from '../plan.js';

export interface RowId {
  table: string;
  uuid: string;
}

export type Edit = RowId &
  (
    | { op: 'insert'; key?: string; row: Values<Row> }
    /** `twins` are the other rows that had the same natural key. */
    | { op: 'delete'; key?: string | undefined; twins?: string[] }
    | { op: 'set'; column: string; key?: string | undefined; from: Value; to: Value }
    | { op: 'link' | 'unlink'; column: string; member: string }
  );

export type Guard =
  /** The row exists, with these values. */
  | (RowId & { kind: 'row'; values?: Values<Row> })
  /** Only this run has changed the column. */
  | (RowId & { kind: 'members'; column: string; seen: readonly string[] })
  /** No row matches. `seen` lists the whole table. */
  | { kind: 'absent'; table: string; where: Where; seen: readonly string[] | undefined };

/** A stamp has no `change`: it is written, and never shown as a difference. */
export interface Part {
  change: Change | undefined;
  edits: Edit[];
  /** It leaves a set or a map with nothing in it. */
  empties?: boolean | undefined;
  /** What it takes away has a successor. */
  isReplaced?: true;
}

/** Everything that happens to one row. It is never split between transactions. */
export interface Step extends RowId {
  unit: UnitKey;
  action: 'insert' | 'update' | 'delete';
  parts: Part[];
  guards: Guard[];
  /** Steps that must be written before this one, or with it. */
  needs: Step[];
  /** How long the need must have been seen before it is believed. */
  hold?: 'briefly' | 'for-grace' | undefined;
}

/** The stamp of one of a unit's rows, as it was seen. */
export interface Anchor extends RowId {
  column: string;
  key: string;
  value: Value;
}

export interface UnitWork {
  plan: UnitPlan;
  steps: Step[];
  /** Deletions that must wait until other units have let go of the rows. */
  lateSteps: Step[];
  /** If any has moved, the source's writer has been at the unit since it was read. */
  anchors: Anchor[];
  revisions: readonly Revision[];
  /** The revisions are settled only if these units end up right too. */
  related: UnitKey[];
  /** How many of its changes take something away that the source does not account for. */
  unexplained: number;
  isAhead: boolean;
  /** It has changes that would undo newer work, if the source were an old copy. */
  mayRevert: boolean;
}

/** An array that has grown by `push` or `filter` keeps room for 16 more, which would be a fifth of a large plan. */
export function trimmed<Item>(items: readonly Item[]): Item[] {
  return items.slice();
}

export function changesOf(steps: readonly Step[]): Change[] {
  const changes: Change[] = [];
  for (const { parts } of steps) for (const { change } of parts) if (change) changes.push(change);
  return trimmed(changes);
}

export function countLosses(steps: readonly Step[]): number {
  let count = 0;
  for (const { parts } of steps)
    for (const { change, empties, isReplaced } of parts)
      if (!isReplaced && (empties || change?.kind === 'delete' || change?.kind === 'unlink')) count++;
  return count;
}

export function editsOf(steps: readonly Step[]): Edit[] {
  const edits: Edit[] = [];
  for (const { parts } of steps) for (const part of parts) for (const edit of part.edits) edits.push(edit);
  return edits;
}
