export { AgentDirectory, type AgentDirectoryOptions, type ListedAgent } from './agent-directory.js';
export { isHeartbeatFresh } from './sql-agents.js';
