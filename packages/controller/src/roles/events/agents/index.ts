import { AgentDirectory } from '@ovnkeeper/neutron';
import { agentColumns, type AgentState } from '@ovnkeeper/ovn';
import type { Controller, Role } from '../../../controller.js';
import { answerAgentCall } from './routes.js';

const states: readonly AgentState[] = ['current', 'behind', 'dead', 'removed'];

/** Follows the chassis' agents, and answers for them on the listener. It pings only when asked for a list. */
function agentController(): Controller {
  let directory: AgentDirectory | undefined;
  return {
    name: 'agents',
    runsOn: 'every-server',
    northbound: {
      ...agentColumns.northbound,
      HA_Chassis_Group: ['name', 'ha_chassis'],
      HA_Chassis: ['chassis_name', 'priority'],
    },
    southbound: agentColumns.southbound,
    watch(context) {
      directory = new AgentDirectory(context);
    },
    http: (url, context) => answerAgentCall(url, context, directory),
    metrics() {
      const agents = directory?.ovn.list() ?? [];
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
