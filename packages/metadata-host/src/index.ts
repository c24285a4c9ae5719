export { MetadataAgent, type MetadataAgentOptions } from './agent.js';
export { metadataAgentOptions } from './options.js';
export { loadAgentSettings, type MetadataAgentSettings } from './settings.js';
