export * from './db/index.js';
export * from './gateways/index.js';
export * from './model/index.js';
export * from './ports/index.js';
export * from './ring/index.js';
export * from './settings/index.js';
export * from './sync/index.js';
