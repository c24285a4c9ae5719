export * from '../server.js';
export * from '../cloud-ports.js';
export * from '../server-chaos.js';
