export { MetadataAgent, type MetadataAgentOptions } from './agent.js';
export { metadataAgentOptions } from './options.js';
export { loadAgentConfig, type MetadataAgentSettings } from './settings.js';
