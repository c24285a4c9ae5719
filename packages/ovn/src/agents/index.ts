export { hostAgentKinds, toNeutronAgent, type Agent, type AgentState, type NeutronAgent } from './agent.js';
export { AgentCache, AgentNotFoundError, type AgentCacheOptions } from './cache.js';
export { agentColumns, type AgentNorthbound, type AgentSouthbound } from './replicas.js';
