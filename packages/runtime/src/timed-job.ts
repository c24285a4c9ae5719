import { pause } from '@ovnkeeper/work-queue';
import type { BaseContext, BaseController, BaseTurn } from './controller.js';
import { Stopwatch } from './stopwatch.js';

/**
 * A controller that runs `job` at once, and then `everyMs` after each run. It runs on every server
 * unless told otherwise. A job that throws is retried with backoff.
 */
export function timedJob<Context = BaseContext>(
  { everyMs, ...controller }: Omit<BaseController<Context>, 'run'> & { everyMs: number },
  job: (turn: Context & BaseTurn) => Promise<void>,
): BaseController<Context> {
  const stopwatch = new Stopwatch();
  return {
    runsOn: 'every-server',
    busyForMs: stopwatch.busyForMs,
    ...controller,
    async run(turn) {
      while (!turn.signal.aborted) {
        await stopwatch.time(() => job(turn));
        await pause(everyMs, turn.signal);
      }
    },
  };
}
