export { keep, keepIf, oneOf, ref } from './model.js';
export type {
  Choice,
  Desired,
  DesiredRow,
  Entry,
  LinkRule,
  Model,
  Observed,
  Revision,
  RevisionStore,
  Row,
  RowRef,
  Snapshot,
  TableRule,
  UnitKey,
} from './model.js';
export type { Change, Json, Outcome, Plan, Report, UnitPlan, UnitResult } from './plan.js';
export type { ApplyOptions } from './apply.js';
export { MassDeletionError, refuseMassDeletion } from './brake.js';
export { FileFormatError } from './file-format.js';
export { withoutDeletions, type ChangeFilter } from './filter.js';
export { observeRows } from './inventory.js';
export { Journal, type JournalContents } from './journal.js';
export type { PlanOptions, Scope } from './planner.js';
export { Reconciler, type ReconcilerOptions, type RepairOptions } from './reconciler.js';
export { runRevisionLoop, type RevisionLoopOptions } from './revision-loop.js';
export { readSavedPlan, savePlan, type SavedPlan, type SourceChange } from './saved-plan.js';
export { monitoredColumns } from './shape.js';
export type { UndoResult } from './undo.js';
