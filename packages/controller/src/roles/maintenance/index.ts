import { foreignPlugins, MAINTENANCE_LOCK, type Release, type Settings } from '@ovnkeeper/neutron';
import { Stopwatch } from '@ovnkeeper/runtime';
import { pause } from '@ovnkeeper/work-queue';
import type { Turn } from '../../context.js';
import { contentsOf } from '../../shared/contents.js';
import type { Controller } from '../../controller.js';
import { currentReleases } from '../../shared/releases.js';
import { healing } from './healing/index.js';
import { revisionLoop } from './revision-loop.js';
import { runTasks } from './run-tasks.js';
import { WholeAudits } from './whole-audits.js';

/** A repair of a large cloud takes minutes, and may wait out two grace periods. */
const WHOLE_CLOUD_MS = 900_000;

const leader = { runsOn: 'leader', lock: MAINTENANCE_LOCK } as const;
const UPGRADE_CHECK_MS = 2000;

export function maintenanceControllers(settings: Settings): Controller[] {
  const wholeAudits = new WholeAudits();
  return [
    { ...revisionLoop(), ...leader },
    oneShotTasks(wholeAudits),
    { ...healing(settings, wholeAudits), ...leader, timeoutMs: WHOLE_CLOUD_MS },
  ];
}

function oneShotTasks(wholeAudits: WholeAudits): Controller {
  let runs = 0;
  const stopwatch = new Stopwatch();
  return {
    name: 'maintenance-tasks',
    ...leader,
    timeoutMs: WHOLE_CLOUD_MS,
    busyForMs: stopwatch.busyForMs,
    async run(turn) {
      const plugins = foreignPlugins(turn.settings);
      if (plugins.length > 0) {
        turn.logger.warn(
          { plugins },
          "any periodic jobs of these plugins stop while this server holds Python's maintenance lock",
        );
      }
      while (!turn.signal.aborted) {
        while (contentsOf(turn).state !== 'sound' && !turn.signal.aborted)
          await pause(UPGRADE_CHECK_MS, turn.signal);
        if (turn.signal.aborted) return;
        const { version } = turn.nb.client.schema;
        const { target } = await currentReleases(turn);
        await stopwatch.time(() => runTasks(turn, target, wholeAudits, () => stopwatch.restart()));
        runs++;
        turn.logger.info({ schema: version, release: target.name }, 'the maintenance tasks are done');
        await untilUpgrade(turn, version, target);
      }
    },
    metrics: () => [
      {
        name: 'ovnkeeper_maintenance_task_runs_total',
        type: 'counter',
        help: 'Completed runs of the one-shot maintenance tasks.',
        value: runs,
      },
    ],
  };
}

/** Until OVN has another schema or database, or Neutron's workers are of another release. */
async function untilUpgrade(turn: Turn, version: string, release: Release): Promise<void> {
  const { nb, signal } = turn;
  const contents = contentsOf(turn);
  const { replacements } = contents;
  for (;;) {
    await pause(UPGRADE_CHECK_MS, signal);
    if (signal.aborted) return;
    if (!nb.ready) continue;
    if (nb.client.schema.version !== version || contents.replacements !== replacements) return;
    if ((await currentReleases(turn)).target.name !== release.name) return;
  }
}
