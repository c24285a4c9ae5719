import {
  acceptance,
  checkCloud,
  Inspector,
  portColumns,
  type CheckReport,
  type Finding,
} from '@ovnkeeper/diagnosis';
import { DatabaseError, probeDatabase, type Settings } from '@ovnkeeper/neutron';
import { AgentCache, agentColumns } from '@ovnkeeper/ovn';
import type { Client, Replica, Tables } from '@ovnkeeper/ovsdb';
import { pause, untilAborted } from '@ovnkeeper/work-queue';
import type { Context, Turn } from '../../../context.js';
import type { Controller, Role } from '../../../controller.js';
import { reportMetrics } from './metrics.js';
import { Scans } from './scans.js';

const SHORTEST_NORTHD_WAIT_MS = 1000;

export const findingControllers: Role = ({ ovnkeeper }: Settings) => [
  // Without a listener, nobody could ask.
  ...(ovnkeeper.listen && ovnkeeper.check_interval > 0 ? [findings(ovnkeeper.accepted_findings)] : []),
  ...(ovnkeeper.ping_agents ? [agentPings()] : []),
];

/** Runs all checks but the audit, which is the maintenance role's. No lock can be held on a broken cluster, so each server does. */
function findings(accepted: readonly string[]): Controller {
  // A misspelt code stops the start, and not each check.
  acceptance(accepted);
  let inspector: Inspector | undefined;
  let last: { report: CheckReport; at: number } | undefined;
  const scans = new Scans();

  async function check(turn: Turn, intervalMs: number): Promise<void> {
    inspector ??= inspectorFor(turn);
    const report = await checkCloud(inspector, {
      without: ['drift'],
      recall: (name, find) => scans.recall(name, find),
      waitMs: Math.max(intervalMs / 4, SHORTEST_NORTHD_WAIT_MS),
      signal: turn.signal,
    });
    scans.complete(report);
    logNews(turn, last?.report.findings ?? [], report.findings);
    last = { report, at: Date.now() };
  }

  return {
    name: 'findings',
    runsOn: 'every-server',
    northbound: { Logical_Switch_Port: portColumns.Logical_Switch_Port },
    southbound: { Port_Binding: portColumns.Port_Binding },
    watch: (context) => scans.watch(context),
    async run(turn) {
      const intervalMs = turn.settings.ovnkeeper.check_interval * 1000;
      // A check only reads, so a stop need not wait for a database that is slow to answer it.
      const stopped = untilAborted(turn.signal);
      const checking = async (): Promise<void> => {
        while (!turn.signal.aborted) {
          await check(turn, intervalMs);
          await pause(intervalMs, turn.signal);
        }
      };
      await Promise.race([stopped, checking()]);
    },
    metrics: () => reportMetrics(last),
  };
}

function inspectorFor(context: Context): Inspector {
  const { settings, db, nb, sb } = context;
  const clientOf = async <T extends Tables>(replica: Replica<T>): Promise<Client<T>> => {
    if (!replica.ready) throw new Error('the server has lost its connection');
    return replica.client;
  };
  return new Inspector({
    settings,
    async db() {
      const problem = await probeDatabase(db, { writes: false });
      if (problem)
        throw new DatabaseError(problem.kind === 'schema' ? 'schema' : 'unreachable', problem.message);
      return db;
    },
    nb: () => clientOf(nb),
    sb: () => clientOf(sb),
    cloud: async () => context,
    replicas: { nb, sb },
  });
}

const MOST_LOGGED = 20;

/** A metric has no room for a resource's name, so the log has each finding once. */
function logNews({ logger }: Turn, before: readonly Finding[], now: readonly Finding[]): void {
  const keyOf = ({ code, resource = '' }: Finding): string => `${code} ${resource}`;
  const known = new Set(before.map(keyOf));
  for (const { code, resource, message } of now
    .filter((finding) => !known.has(keyOf(finding)))
    .slice(0, MOST_LOGGED))
    logger.warn({ code, resource, finding: message }, 'the check found a fault');
}

/** Pings are spaced across all servers and Python's workers, so each server may try. */
function agentPings(): Controller {
  return {
    name: 'agent-pings',
    // It only raises nb_cfg.
    whileNorthboundIsLost: 'writes',
    runsOn: 'every-server',
    northbound: agentColumns.northbound,
    southbound: agentColumns.southbound,
    async run({ nb, sb, settings, signal }) {
      const downTimeMs = settings.DEFAULT.agent_down_time * 1000;
      const agents = new AgentCache({ nb, sb, downTimeMs });
      try {
        while (!signal.aborted) {
          if (nb.ready) await agents.ping();
          await pause(Math.max(downTimeMs / 2, 1000), signal);
        }
      } finally {
        agents.close();
      }
    },
  };
}
