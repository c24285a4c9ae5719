import { listAgentTypes, type Database } from '@ovnkeeper/neutron';

export const topics = {
  reports: 'q-reports-plugin',
  plugin: 'q-plugin',
  versions: 'q-server-resource-versions',
} as const;

export const SRIOV_AGENT = 'NIC Switch agent';
const BAREMETAL_AGENT = 'Baremetal Node';

/**
 * The shared queues on which an agent of this type needs something that is not served here. Even a
 * report does: DHCP scheduling, and the rebinding of a revived agent's ports, follow from it.
 */
export function topicsBarredBy(agentType: string): string[] {
  // Old releases kept rows for OVN's agents, which use no RPC.
  if (agentType === SRIOV_AGENT || agentType === BAREMETAL_AGENT || agentType.startsWith('OVN ')) return [];
  return agentType === 'Metering agent' ? [topics.reports] : [topics.reports, topics.plugin];
}

/** For each topic that must be left to Python, why. A dead agent counts: it may come back at any time. */
export async function barredTopics(db: Database): Promise<Map<string, string>> {
  const kinds = await listAgentTypes(db);
  const barred = new Map<string, string>();
  for (const topic of Object.values(topics)) {
    const users = kinds.filter((kind) => topicsBarredBy(kind.agent_type).includes(topic));
    if (users.length === 0) continue;
    const named = users.map(({ agent_type, host }) => `"${agent_type}" on ${host}`).join(', ');
    barred.set(topic, `it is used by agents that only neutron-rpc-server can serve, such as ${named}`);
  }
  return barred;
}
