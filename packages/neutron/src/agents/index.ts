export { AgentDirectory, type AgentDirectoryOptions, type ListedAgent } from './agent-directory.js';
