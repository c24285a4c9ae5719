export * from '../chassis.js';
export * from '../isolation.js';
export * from '../network-namespace.js';
export * from '../vm.js';
