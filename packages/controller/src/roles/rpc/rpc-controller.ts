import { fromJsonColumn, type AgentReport, type PortChange, type Recorded } from '@ovnkeeper/neutron';
import { RpcTransport, type Endpoint, type TransportOptions } from '@ovnkeeper/oslo-messaging';
import type { Turn } from '../../context.js';
import type { Controller } from '../../controller.js';
import { currentReleases } from '../../shared/releases.js';
import { topics, topicsBarredBy } from './agent-kinds.js';
import { announceMoves, PORT_UPDATE_TOPIC } from './devices/announce.js';
import { deviceEndpoint } from './devices/device-endpoint.js';
import { Listeners } from './listeners.js';
import { REPORTS_PER_BATCH } from './reports/report-batcher.js';
import { resourceEndpoint } from './resource-endpoint.js';
import { stateEndpoint } from './reports/state-endpoint.js';

const ADMIN_CONTEXT = { is_admin: true };

/** Servers exchange these to know in which versions to push objects. This one pushes none. */
const versionsEndpoint: Endpoint = { methods: { report_agent_resource_versions: () => null } };

type OnRecorded = (report: AgentReport, recorded: Recorded) => void;

/** Holds the connection to RabbitMQ, and serves the agents over it. */
export function rpcController(connection: TransportOptions, onRecorded: OnRecorded): Controller {
  let session: RpcSession | undefined;
  let reports = 0;
  return {
    name: 'rpc',
    runsOn: 'every-server',
    watch: ({ ports }) => ports.onChange((changes) => session?.announce(changes)),
    async run(turn) {
      const { alwaysChecksBrokerName } = (await currentReleases(turn)).target.traits;
      const rabbit = {
        ...connection.rabbit,
        ...(alwaysChecksBrokerName && { ssl_enforce_hostname_verification: true }),
      };
      session = new RpcSession(turn, { ...connection, rabbit }, (report, recorded) => {
        reports++;
        onRecorded(report, recorded);
      });
      return session.run();
    },
    notReady() {
      if (!session) return 'not started yet';
      const problems = [...session.listeners.problems()].filter(([, problem]) => problem);
      return problems.map(([topic, problem]) => `not on ${topic}: ${problem}`).join('; ') || undefined;
    },
    metrics: () => [
      {
        name: 'ovnkeeper_rpc_reports_total',
        help: "Agents' reports recorded.",
        type: 'counter',
        value: reports,
      },
      {
        name: 'ovnkeeper_rpc_consuming',
        help: 'Whether the queues of a topic are being consumed.',
        type: 'gauge',
        value: [...(session?.listeners.problems() ?? [])].map(([topic, problem]) => ({
          labels: { topic },
          value: Number(!problem),
        })),
      },
    ],
  };
}

class RpcSession {
  readonly listeners: Listeners;
  readonly #turn: Turn;
  readonly #transport: RpcTransport;

  constructor(turn: Turn, connection: TransportOptions, onRecorded: OnRecorded) {
    this.#turn = turn;
    this.#transport = new RpcTransport({ ...connection, logger: turn.logger });
    const state = stateEndpoint(turn, (report, recorded) => {
      if (topicsBarredBy(report.agent_type).length > 0) this.listeners.check();
      this.#shareVersions(report, recorded);
      onRecorded(report, recorded);
    });
    const servers = [
      // One batch of reports gathers while another is written.
      { topic: topics.reports, endpoints: [state], concurrency: 2 * REPORTS_PER_BATCH },
      { topic: topics.plugin, endpoints: [deviceEndpoint(turn), state, resourceEndpoint(turn.db)] },
      { topic: topics.versions, endpoints: [versionsEndpoint] },
    ].map(
      (options) =>
        [options.topic, this.#transport.server({ ...options, server: turn.settings.DEFAULT.host })] as const,
    );
    this.listeners = new Listeners(new Map(servers));
  }

  async run(): Promise<void> {
    await Promise.all([this.#transport.run(this.#turn.signal), this.listeners.run(this.#turn)]);
  }

  announce(changes: readonly PortChange[]): void {
    const agents = this.#transport.client({ topic: PORT_UPDATE_TOPIC, context: ADMIN_CONTEXT });
    announceMoves(this.#turn, agents, changes).catch((err: unknown) =>
      this.#turn.logger.warn({ err }, 'cannot announce ports to the agents'),
    );
  }

  /** Python's servers must push objects in the versions that this agent reads. */
  #shareVersions({ agent_type, host, resource_versions }: AgentReport, { status, previous }: Recorded): void {
    const remembered = status === 'revived' ? fromJsonColumn(previous?.resource_versions ?? null) : {};
    const versions = resource_versions ?? remembered;
    if (Object.keys(versions).length === 0) return;
    this.#transport
      .client({ topic: topics.versions, context: ADMIN_CONTEXT })
      .fanout('report_agent_resource_versions', { agent_type, agent_host: host, version_map: versions })
      .catch((err: unknown) => this.#turn.logger.warn({ err, host }, "cannot pass on an agent's versions"));
  }
}
