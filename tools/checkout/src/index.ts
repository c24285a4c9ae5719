export * from './paths.js';
export * from './readme.js';
export * from './sample-deployments.js';
