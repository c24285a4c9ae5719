import { pause } from '@ovnkeeper/work-queue';
import type { Turn } from './context.js';
import type { Controller } from './controller.js';

/**
 * A controller that runs `job` at once, and then `everyMs` after each run. It runs on every server
 * unless told otherwise. A job that throws is retried with backoff.
 */
export function timedJob(
  { everyMs, ...controller }: Omit<Controller, 'run'> & { everyMs: number },
  job: (turn: Turn) => Promise<void>,
): Controller {
  return {
    runsOn: 'every-server',
    ...controller,
    async run(turn) {
      while (!turn.signal.aborted) {
        await job(turn);
        await pause(everyMs, turn.signal);
      }
    },
  };
}
