export type { Context, Ports, Ring, Turn } from './context.js';
export type { Again, Columns, Controller, Enqueue, Role } from './controller.js';
export { timedJob } from './timed-job.js';
