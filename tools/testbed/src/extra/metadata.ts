export * from '../chassis.js';
export * from '../isolation.js';
export * from '../metadata-nova.js';
export * from '../metadata-rig.js';
export * from '../network-namespace.js';
export * from '../upstream-agent.js';
export * from '../vm.js';
