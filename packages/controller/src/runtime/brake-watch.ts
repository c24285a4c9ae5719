import type { Reconciler } from '@ovnkeeper/revision-sync';
import { EVERYTHING } from '@ovnkeeper/runtime';
import type { Controller } from '../controller.js';
import { timedJob } from '../timed-job.js';

const CHECK_EVERY_MS = 5000;

/** Looks for an old copy at each sweep, shows a brake that holds, and lets it go once an operator has mended its cause. */
export function brakeWatch(sync: Reconciler): Controller {
  return timedJob(
    {
      name: 'brake',
      sweepsWholeCloud: true,
      everyMs: CHECK_EVERY_MS,
      keys: () => [EVERYTHING],
      reconcile: () => sync.survey(0),
      notReady: () => sync.brake.holding,
      metrics: () => [
        {
          name: 'ovnkeeper_brake_holding',
          help: 'One while deletions are refused because SQL may be the wrong database or an old copy.',
          type: 'gauge',
          value: Number(sync.brake.holding !== undefined),
        },
        {
          name: 'ovnkeeper_resources_ahead',
          help: 'Resources that were newer in OVN than in SQL when last compared, and are left alone.',
          type: 'gauge',
          value: sync.brake.unitsAhead,
        },
      ],
    },
    async ({ signal }) => {
      await sync.checkBrake(signal);
    },
  );
}
