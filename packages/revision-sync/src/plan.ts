// A plan is plain data: what differs, unit by unit.
import type { UnitKey } from './model.js';

export type Json = string | number | boolean | null | readonly Json[] | { readonly [key: string]: Json };

/** Rows are named by table and natural key. In values, a reference is its target's key and null is absence. */
export type Change = { table: string; key: string } & (
  | { kind: 'insert'; parent?: string; row: Record<string, Json> }
  | {
      kind: 'delete';
      uuid: string;
      row: Record<string, Json>;
      /** Nothing on the row itself says that it is ours. */
      unmarked?: true;
      /** Other owners' rows that go with it. */
      foreignChildren?: { table: string; uuid: string; name: string }[];
    }
  /** `field` is `column` or `column:key`. */
  | { kind: 'update'; field: string; from: Json; to: Json }
  | { kind: 'move'; from: string | null; to: string }
  /** The row joins or leaves `column` of `holder`. */
  | { kind: 'link' | 'unlink'; holder: { table: string; key: string }; column: string }
);

/** Names a field, a row or a membership, whatever its value. @internal */
export function placeOf(change: Change): string {
  const { table, key } = change;
  if ('holder' in change) return `${table} ${key} in ${change.holder.key}`;
  return `${table} ${key}${change.kind === 'update' ? ` ${change.field}` : ''}`;
}

export interface UnitPlan {
  unit: UnitKey;
  name?: string;
  changes: Change[];
  /** Differences that the plan's filter keeps from being written. */
  withheld: Change[];
  warnings: string[];
  /** Why the unit cannot be repaired. Its rows stay as they are. */
  blocked?: string;
  /** How long it must still wait, in case the source's own writer is at work on it. */
  waitMs?: number;
  /** The source changed it within the grace period, so the difference may be a write in flight. */
  recent?: true;
}

/** Whether the unit is not right, or cannot be compared. Warnings do not count. @internal */
export function differs({ changes, blocked }: UnitPlan): boolean {
  return changes.length > 0 || blocked !== undefined;
}

export interface Plan {
  /** The units that have something to report, in the order of writing. */
  units: UnitPlan[];
  /** How many units were compared. */
  examined: number;
  /** How many rows all units own now, in the whole database. */
  ownedRows: number;
  /** Deletions of rows and memberships, and emptied sets and maps, that no owed revision in the source accounts for. */
  unexplainedDeletions: number;
  /** Units whose stamp this plan or an earlier one found newer than the source. Many mean that the source is an old copy. 0 if the plan is forced. */
  unitsAhead: number;
  /** What tells the database from others. */
  origin?: string | undefined;
}

export type Outcome = 'applied' | 'deferred' | 'conflict' | 'blocked' | 'failed';

export interface UnitResult {
  unit: UnitKey;
  name?: string;
  outcome: Outcome;
  /** What was written, or for any other outcome what is still to do. */
  changes: Change[];
  reason?: string;
  /** For a deferred unit: when it is worth trying again. */
  waitMs?: number;
}

/** Units that were right already are not listed. */
export interface Report {
  units: UnitResult[];
}
