export type { Context, Ports, Ring, Turn } from './context.js';
export type { Again, Columns, Controller, Enqueue, Role } from './controller.js';
export { did, type Action } from './did.js';
export { timedJob } from './timed-job.js';
export { Manager, type ManagerOptions } from './runtime/manager.js';
export { WorkQueue, type WorkQueueOptions } from '@ovnkeeper/work-queue';
export { roles, type RoleName } from './roles/index.js';
