export { did, TerminalError, type Action } from '@ovnkeeper/runtime';
export { WorkQueue, type WorkQueueOptions } from '@ovnkeeper/work-queue';
export type { Context, Ports, Ring, Turn } from './context.js';
export {
  defineController,
  type Again,
  type Columns,
  type Controller,
  type ControllerDefinition,
  type DeclaredContext,
  type Enqueue,
  type Role,
} from './controller.js';
export { roles, type RoleName } from './roles/index.js';
export { Manager, type ManagerOptions } from './runtime/manager.js';
export { timedJob } from './timed-job.js';
