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
