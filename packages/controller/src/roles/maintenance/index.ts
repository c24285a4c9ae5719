import { acceptance, type Finding } from '@ovnkeeper/diagnosis';
import { foreignPlugins, MAINTENANCE_LOCK, type Release, type Settings } from '@ovnkeeper/neutron';
import { Stopwatch } from '@ovnkeeper/runtime';
import { pause } from '@ovnkeeper/work-queue';
import type { Turn } from '../../context.js';
import type { Controller } from '../../controller.js';
import { currentReleases } from '../../shared/releases.js';
import { AUDIT_CODES, findingsMetric } from '../../shared/findings-metric.js';
import { syncCloud } from './cloud-sync.js';
import { revisionLoop } from './revision-loop.js';
import { runTasks } from './run-tasks.js';

/** A repair of a large cloud takes minutes, and may wait out two grace periods. */
const WHOLE_CLOUD_MS = 900_000;

const leader = { runsOn: 'leader', lock: MAINTENANCE_LOCK } as const;
const UPGRADE_CHECK_MS = 1000;

export function maintenanceControllers(settings: Settings): Controller[] {
  return [
    { ...revisionLoop(), ...leader },
    oneShotTasks(),
    ...(settings.ovn.neutron_sync_mode === 'off' ? [] : [audits(settings)]),
  ];
}

function oneShotTasks(): Controller {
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
        const { version } = turn.nb.client.schema;
        const { target } = await currentReleases(turn);
        await stopwatch.time(() => runTasks(turn, target, () => stopwatch.restart()));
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

/** Until OVN has another schema, or Neutron's workers are of another release. */
async function untilUpgrade(turn: Turn, version: string, release: Release): Promise<void> {
  const { nb, signal } = turn;
  for (;;) {
    await pause(UPGRADE_CHECK_MS, signal);
    if (signal.aborted) return;
    if (!nb.ready) continue;
    if (nb.client.schema.version !== version) return;
    if ((await currentReleases(turn)).target.name !== release.name) return;
  }
}

/** The start-up sync, and after it audits that only report. Leaders change often, so a new turn repeats neither. */
function audits(settings: Settings): Controller {
  const isAccepted = acceptance(settings.ovnkeeper.accepted_findings);
  let last: { at: number; endedAt: number; drift: number; findings: Finding[] } | undefined;
  let isLeader = false;
  const stopwatch = new Stopwatch();
  return {
    name: 'sync',
    ...leader,
    timeoutMs: WHOLE_CLOUD_MS,
    busyForMs: stopwatch.busyForMs,
    southbound: {},
    async run(turn) {
      const { ovn, ovnkeeper } = turn.settings;
      isLeader = true;
      try {
        for (;;) {
          if (last)
            await pause(
              Math.max(0, last.at + ovnkeeper.audit_interval * 1000 - performance.now()),
              turn.signal,
            );
          if (turn.signal.aborted) return;
          // As in upstream's worker, mode migrate only reports.
          const mode = !last && ovn.neutron_sync_mode === 'repair' ? 'repair' : 'log';
          const { drift, findings } = await stopwatch.time(() => syncCloud(turn, mode));
          last = {
            at: performance.now(),
            endedAt: Date.now(),
            drift,
            findings: findings.filter((each) => !isAccepted(each)),
          };
        }
      } finally {
        isLeader = false;
      }
    },
    metrics: () => [
      {
        name: 'ovnkeeper_drift_resources',
        type: 'gauge',
        help: 'Resources that differed at the last audit. Only the holder of the maintenance lock reports it.',
        value: isLeader && last ? last.drift : [],
      },
      {
        name: 'ovnkeeper_last_audit_timestamp_seconds',
        type: 'gauge',
        help: 'When the last audit ended.',
        value: isLeader && last ? last.endedAt / 1000 : [],
      },
      findingsMetric(AUDIT_CODES, isLeader ? last?.findings : undefined),
    ],
  };
}
