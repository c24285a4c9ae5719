import { timedJob as baseTimedJob } from '@ovnkeeper/runtime';
import type { Context, Turn } from './context.js';
import type { Controller } from './controller.js';

/**
 * A controller that runs `job` at once, and then `everyMs` after each run. It runs on every server
 * unless told otherwise. A job that throws is retried with backoff.
 */
export function timedJob(
  controller: Omit<Controller, 'run'> & { everyMs: number },
  job: (turn: Turn) => Promise<void>,
): Controller {
  return baseTimedJob<Context>(controller, job);
}
