export * from '../sample-deployments.js';
export * from '../stub-keystone.js';
export * from '../stub-nova.js';
export * from '../stub-placement.js';
export * from '../stub-service.js';
