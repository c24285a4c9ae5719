import { runRevisionLoop, type RevisionLoopOptions } from '@ovnkeeper/revision-sync';
import { Stopwatch } from '@ovnkeeper/runtime';
import { describeError } from '@ovnkeeper/service';
import type { Controller } from '../../controller.js';
import { contentsOf } from '../../shared/contents.js';
import { logResults } from './log-results.js';
import { metadataPortsFirst } from './metadata-ports-first.js';

const FAILURES_UNTIL_NOT_READY = 3;

/** Upstream: `check_for_inconsistencies`. */
export function revisionLoop(): Controller {
  let [repaired, failures, failuresInARow] = [0, 0, 0];
  let lastError: unknown;
  const stopwatch = new Stopwatch();
  return {
    name: 'revisions',
    busyForMs: stopwatch.busyForMs,
    async run(turn) {
      const { sync, settings, logger, lock, signal } = turn;
      const reconcile = metadataPortsFirst(turn);
      const reconciler: RevisionLoopOptions['reconciler'] = {
        reconcile: async (scope, options) =>
          contentsOf(turn).state === 'sound'
            ? stopwatch.time(() => reconcile(scope, options))
            : { units: [] },
        async pending() {
          if (contentsOf(turn).state !== 'sound') return [];
          const owed = await stopwatch.time(() => sync.pending());
          // A pass with nothing to do makes no report.
          if (owed.length === 0) failuresInARow = 0;
          return owed;
        },
      };
      await runRevisionLoop(
        {
          reconciler,
          intervalMs: settings.ovnkeeper.revision_poll_interval * 1000,
          lock,
          onReport({ units }) {
            failuresInARow = 0;
            repaired += units.filter(({ outcome }) => outcome === 'applied').length;
            logResults(logger, units, 'the revision loop');
          },
          onError(err) {
            failures++;
            failuresInARow++;
            lastError = err;
            logger.warn({ err }, 'a pass of the revision loop failed; retrying');
          },
        },
        signal,
      );
      // The lock's next holder answers for the loop.
      failuresInARow = 0;
    },
    notReady: () =>
      failuresInARow < FAILURES_UNTIL_NOT_READY
        ? undefined
        : `its last ${failuresInARow} passes failed: ${describeError(lastError)}`,
    metrics: () => [
      {
        name: 'ovnkeeper_revision_repairs_total',
        type: 'counter',
        help: 'Resources that the revision loop has rewritten.',
        value: repaired,
      },
      {
        name: 'ovnkeeper_revision_failed_passes_total',
        type: 'counter',
        help: 'Passes of the revision loop that failed as a whole.',
        value: failures,
      },
    ],
  };
}
