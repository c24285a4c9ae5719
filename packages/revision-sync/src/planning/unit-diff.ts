// Compares one unit with what the source wants of it. Deletions are decided later, in removals.ts.
import type { Item } from '../observe/inventory.js';
import { contested, desiredShape } from './desired-shape.js';
import { MissingReferenceError, type Target } from './matching.js';
import type { Desired, DesiredRow, Snapshot, UnitKey } from '../model.js';
import { newStep, RowDiff, type DiffContext } from './row-diff.js';
import type { Shape } from '../observe/shape.js';
import { trimmed, type Anchor, type Step } from './step.js';
import { toJson, valueAt } from '../observe/values.js';

export interface UnitDiff {
  unit: UnitKey;
  desired: Omit<Desired, 'rows' | 'related' | 'needs'> & {
    rows: readonly Pick<DesiredRow, 'table' | 'key'>[];
    related?: Desired['related'] | undefined;
    needs?: Desired['needs'] | undefined;
  };
  steps: Step[];
  /** Rows that it owns and does not want. A later unit may yet claim one. */
  surplus: Item[];
  /** Existing rows that carry a stamp, with the source's revision. */
  stamped: Stamped[];
  /** Says so if its rows are newer than the source. */
  ahead?: string | undefined;
  blocked?: { reason: string; missingReference?: boolean } | undefined;
}

interface Stamped {
  target: Target;
  key: string;
  present: string | undefined;
  revision: number;
}

const NOTHING: Desired = { rows: [] };

export function diffUnit(context: DiffContext, snapshot: Snapshot, unit: UnitKey): UnitDiff {
  const diff: UnitDiff = { unit, desired: NOTHING, steps: [], surplus: [], stamped: [] };
  try {
    const desired = (diff.desired = snapshot.project(unit));
    compareRows(context, diff, desired.rows);
    // The steps have the values now, and a plan may hold a whole cloud.
    if (diff.steps.length > 0)
      diff.desired = { ...desired, rows: desired.rows.map(({ table, key }) => ({ table, key })) };
  } catch (error) {
    const reason = error instanceof Error ? error.message : String(error);
    block(context, diff, { reason, missingReference: error instanceof MissingReferenceError });
  }
  return diff;
}

export function block(context: DiffContext, diff: UnitDiff, why: UnitDiff['blocked']): void {
  context.matching.withdraw(diff.unit, diff.desired.rows);
  context.lastInserts.delete(diff.unit);
  Object.assign(diff, { steps: [], surplus: [], stamped: [], blocked: why });
}

function compareRows(context: DiffContext, diff: UnitDiff, rows: readonly DesiredRow[]): void {
  const { matching, stamp } = context;
  const { unit } = diff;
  const { inventory } = matching;
  // Every row is claimed before any is compared, since rows of one unit refer to each other in any order.
  const claims: { row: DesiredRow; shape: Shape; target: Target }[] = [];
  for (const row of rows) {
    const shape = inventory.shape(row.table);
    const target = shape && matching.claim(unit, row);
    if (!shape || !target) continue;
    claims.push({ row, shape, target });
    if (row.copies)
      for (const copy of matching.claimCopies(unit, row)) claims.push({ row, shape, target: copy });
  }

  for (const { row, shape, target } of claims) {
    new RowDiff(context, unit, desiredShape(matching, shape, target), row, target).run();
    if (!shape.isParent) target.desired = undefined;
    if (target.item && row.revision !== undefined) {
      const present = valueAt(target.item.row, stamp.column, stamp.key) as string | undefined;
      const stamped = { target, key: row.key, present, revision: row.revision };
      diff.stamped.push(stamped);
      // No writer leaves such a stamp, and Python's would fail on it.
      if (present !== undefined && present !== String(row.revision) && !/^-?\d+$/.test(present))
        restamp(context, unit, stamped, true);
    }
    if (target.step) diff.steps.push(target.step);
  }
  if (diff.steps.length > 0)
    diff.steps = trimmed(diff.steps.length > 1 ? neededFirst(diff.steps) : diff.steps);
  const lastInsert = diff.steps.findLast(({ action }) => action === 'insert');
  if (lastInsert) context.lastInserts.set(unit, lastInsert);
  for (const item of inventory.ownedBy(unit)) {
    if (item.rival) throw contested(item);
    if (!matching.claimOn(item) && !matching.isUnderCopy(item)) diff.surplus.push(item);
  }
  if (diff.steps.length === 0) for (const { target } of claims) matching.settle(target);
}

/** Each step after those of its unit that it needs, since a large unit is split between transactions. */
function neededFirst(steps: readonly Step[]): Step[] {
  const waiting = new Set(steps);
  const ordered: Step[] = [];
  const place = (step: Step): void => {
    if (!waiting.delete(step)) return;
    step.needs.forEach(place);
    ordered.push(step);
  };
  steps.forEach(place);
  return ordered;
}

/** The steps that bring the unit's stamps up to date, beyond those that it has already. */
export function stampSteps(context: DiffContext, { unit, stamped }: UnitDiff): Step[] {
  const steps: Step[] = [];
  for (const each of stamped) {
    if (each.present === String(each.revision)) continue;
    const hadStep = each.target.step !== undefined;
    const step = restamp(context, unit, each, false);
    if (!hadStep) steps.push(step);
  }
  return steps;
}

export function anchorsOf({ stamp }: DiffContext, { stamped }: UnitDiff): Anchor[] {
  return stamped.map(({ target: { table, uuid }, present }) => ({ table, uuid, ...stamp, value: present }));
}

function restamp({ stamp }: DiffContext, unit: UnitKey, stamped: Stamped, isDamage: boolean): Step {
  const { target, key, present: from } = stamped;
  const { table, uuid } = target;
  const to = String(stamped.revision);
  const step = (target.step ??= newStep(unit, target, stamp));
  const isStamped = step.parts.some(({ edits: [edit] }) => edit?.op === 'set' && edit.key === stamp.key);
  if (isStamped) return step;
  const field = `${stamp.column}:${stamp.key}`;
  step.parts.push({
    change: isDamage ? { kind: 'update', table, key, field, from: toJson(from), to } : undefined,
    edits: [{ op: 'set', table, uuid, ...stamp, from, to }],
  });
  return step;
}
