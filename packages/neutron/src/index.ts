export * from './agents/index.js';
export * from './db/index.js';
export * from './gateways/index.js';
export * from './resources/index.js';
export * from './settings/index.js';
export * from './store/index.js';
export * from './sync/index.js';
export { planMetadataPorts } from './repairs/metadata-ports.js';
