export { TerminalError, type Again } from '@ovnkeeper/work-queue';
export {
  EVERYTHING,
  type BaseContext,
  type BaseController,
  type BaseTurn,
  type Columns,
  type DeclaredReplica,
  type Enqueue,
} from './controller.js';
export { did, type Action } from './did.js';
export { modelController, type ModelControllerOptions } from './model-controller.js';
export { ovsdbRingStore } from './ovsdb-ring-store.js';
export {
  defineController,
  Runtime,
  type AnyController,
  type ColumnSet,
  type Context,
  type Controller,
  type DatabaseOptions,
  type DatabaseSet,
  type RuntimeOptions,
  type Turn,
} from './runtime.js';
export { timedJob } from './timed-job.js';

// What Neutron's manager is built from.
export { BaseRuntime, type BaseOptions } from './base-runtime.js';
export { allOrFirstError, type ColumnWish, type Databases } from './databases.js';
export { reconcilerFor } from './dry-run.js';
export type { Environment, Sharding } from './environment.js';
export { reconcileUnits } from './reconcile-units.js';
export { Stopwatch } from './stopwatch.js';
export { sweepTurns } from './sweep-turns.js';
