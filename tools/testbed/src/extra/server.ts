export * from '../server.js';
export * from '../cloud-ports.js';
export * from '../server-chaos.js';
export * from '../reference-cloud.js';
