export type { Context, Ports, Ring, ServiceClient, Turn } from './context.js';
export type { Again, Columns, Controller, Enqueue, Metric, Role } from './controller.js';
export { timedJob } from './timed-job.js';
