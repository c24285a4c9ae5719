// What every RPC agent calls: its reports, and a few questions about the agents table.
import {
  deleteSqlAgent,
  findAgents,
  fromJsonColumn,
  isHeartbeatFresh,
  probeDatabase,
  recordReports,
  type AgentReport,
  type Recorded,
} from '@ovnkeeper/neutron';
import type { Endpoint } from '@ovnkeeper/oslo-messaging';
import * as v from 'valibot';
import type { Context } from '../../../context.js';
import { anyOf, checked } from '../checked.js';
import { pythonTime, withoutNulls } from '../python-values.js';
import { ReportBatcher } from './report-batcher.js';

const name = v.pipe(v.string(), v.maxLength(255));

const reportArguments = v.object({
  time: v.pipe(
    v.string(),
    v.transform((text) => Date.parse(`${text}Z`)),
    v.number('Invalid time: expected the form 2026-01-31T23:59:59.000000'),
  ),
  agent_state: v.object({
    agent_state: v.object({
      agent_type: name,
      host: name,
      binary: name,
      topic: name,
      availability_zone: v.nullish(name),
      configurations: v.optional(v.record(v.string(), v.unknown()), {}),
      resource_versions: v.nullish(v.record(v.string(), v.string())),
      start_flag: v.nullish(v.boolean()),
    }),
  }),
});

const agentFilters = v.strictObject({
  id: anyOf(v.string()),
  agent_type: anyOf(v.string()),
  host: anyOf(v.string()),
  binary: anyOf(v.string()),
  topic: anyOf(v.string()),
  availability_zone: anyOf(v.string()),
  admin_state_up: anyOf(v.boolean()),
  is_active: v.nullish(v.boolean()),
});

/** `onRecorded` hears of each report once it is in the table. */
export function stateEndpoint(
  context: Context,
  onRecorded: (report: AgentReport, recorded: Recorded) => void,
): Endpoint {
  const { db, settings, logger } = context;
  const startedAt = Date.now();
  const batcher = new ReportBatcher((reports) => recordReports(db, settings, reports));

  return {
    version: '1.4',
    methods: {
      report_state: checked(reportArguments, async ({ time, agent_state }, { expectsReply }) => {
        const report = agent_state.agent_state;
        const { agent_type: agentType, host, start_flag: starting } = report;
        const skewSeconds = Math.round((time - Date.now()) / 1000);
        if (starting && Math.abs(skewSeconds) > settings.DEFAULT.agent_down_time) {
          logger.error({ agentType, host, skewSeconds }, "an agent's clock is far from this server's");
        }
        // A report that lay in the queue while no server ran does not show that the agent lives now.
        if (time < startedAt) return null;

        const recorded = await batcher.add(report, expectsReply || starting === true);
        if (recorded.status !== 'alive')
          logger.info({ agentType, host, status: recorded.status }, 'an agent is up');
        onRecorded(report, recorded);
        return recorded.status;
      }),

      has_alive_neutron_server: async () => (await probeDatabase(db, { writes: false })) === undefined,

      get_agents: checked(agentFilters, async (filters) => {
        await batcher.flush();
        return describeAgents(context, filters);
      }),

      delete_agent: checked(
        v.object({ host: v.string(), agent_type: v.string() }),
        async ({ host, agent_type }) => {
          // A waiting report would bring the agent back.
          await batcher.flush();
          await deleteSqlAgent(db, { agent_type, host });
        },
      ),
    },
  };
}

async function describeAgents(
  { db, settings }: Context,
  { is_active: wantAlive, ...filters }: v.InferOutput<typeof agentFilters>,
): Promise<object[]> {
  return (await findAgents(db, filters))
    .filter(
      (row) =>
        typeof wantAlive !== 'boolean' || isHeartbeatFresh(row.heartbeat_timestamp, settings) === wantAlive,
    )
    .map((row) => ({
      ...row,
      admin_state_up: row.admin_state_up !== 0,
      resources_synced: row.resources_synced === null ? null : row.resources_synced !== 0,
      created_at: pythonTime(row.created_at),
      started_at: pythonTime(row.started_at),
      heartbeat_timestamp: pythonTime(row.heartbeat_timestamp),
      configurations: fromJsonColumn(row.configurations),
      resource_versions: row.resource_versions ? fromJsonColumn(row.resource_versions) : null,
    }))
    .map(withoutNulls);
}
