import { AgentCache, agentColumns, type AgentState } from '@ovnkeeper/ovn';
import type { Controller, Role } from '../controller.js';
import { answerAgentCall } from './routes.js';

export { deleteSqlAgent, listSqlAgents, type SqlAgent } from './sql-agents.js';

const states: readonly AgentState[] = ['current', 'behind', 'dead', 'removed'];

/** Follows the chassis' agents, and answers for them on the listener. It pings only when asked for a list. */
function agentController(): Controller {
  let cache: AgentCache | undefined;
  return {
    name: 'agents',
    runsOn: 'every-server',
    northbound: {
      ...agentColumns.northbound,
      HA_Chassis_Group: ['name', 'ha_chassis'],
      HA_Chassis: ['chassis_name', 'priority'],
    },
    southbound: agentColumns.southbound,
    watch({ nb, sb, settings }) {
      cache = new AgentCache({ nb, sb, downTimeMs: settings.DEFAULT.agent_down_time * 1000 });
    },
    http: (url, context) => answerAgentCall(url, context, cache),
    metrics() {
      const agents = cache?.list() ?? [];
      const value = states.map((state) => ({
        labels: { state },
        value: agents.filter((agent) => agent.state === state).length,
      }));
      return [{ name: 'ovnkeeper_agents', help: "OVN's agents, as of the last ping.", type: 'gauge', value }];
    },
  };
}

/** Without a listener, nobody could ask. */
export const agentControllers: Role = (settings) => (settings.ovnkeeper.listen ? [agentController()] : []);
