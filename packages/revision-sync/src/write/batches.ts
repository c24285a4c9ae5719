// Packs a plan into transactions that hold the single-threaded server only briefly.
import type { UnitKey } from '../model.js';
import type { Anchor, Step, UnitWork } from '../planning/step.js';

/** Steps of one unit that are written together. Only an oversized unit has several in a row. */
export interface Job {
  unit: UnitKey;
  steps: Step[];
  anchors: Anchor[];
  weight: number;
}

export function* batchesOf(work: readonly UnitWork[], mostRows: number): Generator<Job[]> {
  let batch: Job[] = [];
  let weight = 0;
  for (const job of jobsIn(work, mostRows)) {
    if (batch.length > 0 && weight + job.weight > mostRows) {
      yield batch;
      [batch, weight] = [[], 0];
    }
    batch.push(job);
    weight += job.weight;
  }
  if (batch.length > 0) yield batch;
}

function* jobsIn(work: readonly UnitWork[], mostRows: number): Generator<Job> {
  for (const { plan, steps, anchors } of work) yield* jobsOf(plan.unit, steps, anchors, mostRows);
  for (const { plan, steps, lateSteps, anchors } of work)
    if (lateSteps.length > 0) yield* jobsOf(plan.unit, lateSteps, steps.length > 0 ? [] : anchors, mostRows);
}

/** Deletions come last in `steps`, so a split unit makes before it breaks. */
function jobsOf(unit: UnitKey, steps: readonly Step[], anchors: Anchor[], mostRows: number): Job[] {
  const jobs: Job[] = [];
  for (const step of steps) {
    const weight = weightOf(step);
    let job = jobs.at(-1);
    if (!job || job.weight + weight > mostRows) {
      job = { unit, steps: [], anchors: jobs.length === 0 ? anchors : [], weight: 0 };
      jobs.push(job);
    }
    job.steps.push(step);
    job.weight += weight;
  }
  return jobs;
}

/** A member of a set or a key of a map costs the server about this much less than a row does. */
const ELEMENTS_PER_ROW = 30;

function weightOf({ parts }: Step): number {
  let elements = parts.length;
  for (const { edits } of parts) {
    const edit = edits[0];
    if (edit?.op === 'set') elements += sizeOf(edit.to);
    if (edit?.op === 'insert') for (const column in edit.row) elements += sizeOf(edit.row[column]);
  }
  return 1 + Math.floor(elements / ELEMENTS_PER_ROW);
}

function sizeOf(value: unknown): number {
  if (typeof value !== 'object' || value === null) return 0;
  return Array.isArray(value) ? value.length : Object.keys(value).length;
}
