export * from './agents/index.js';
export * from './chassis/index.js';
