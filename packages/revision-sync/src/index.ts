export { Choice, keep, keepIf, oneOf, ref } from './model.js';
export type {
  Desired,
  DesiredRow,
  Entry,
  LinkRule,
  Model,
  Observed,
  Place,
  Revision,
  RevisionStore,
  Row,
  RowRef,
  Snapshot,
  TableRule,
  UnitKey,
} from './model.js';
export { defineModel, mergeTables, type FieldRule } from './define-model.js';
/** @internal */
export { differs, placeOf } from './plan.js';
export type { Change, Json, Outcome, Plan, Report, UnitPlan, UnitResult } from './plan.js';
export type { ApplyOptions } from './write/apply.js';
export { MassDeletionError, refuseMassDeletion, type BrakeState } from './planning/brake.js';
export { FileFormatError } from './files/file-format.js';
export { withoutDeletions, type ChangeFilter } from './planning/filter.js';
export { observeRows } from './observe/inventory.js';
export { Journal, type JournalContents } from './files/journal.js';
/** @internal */
export { RotatingJournal } from './files/rotating-journal.js';
export type { PlanOptions, Scope } from './planning/planner.js';
export { Reconciler, type ReconcilerOptions, type RepairOptions } from './reconciler.js';
export { runRevisionLoop, type RevisionLoopOptions } from './revision-loop.js';
export { readSavedPlan, savePlan, type SavedPlan, type SourceChange } from './files/saved-plan.js';
export { monitoredColumns } from './observe/shape.js';
export type { UndoResult } from './undo/undo.js';
