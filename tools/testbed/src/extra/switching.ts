export * from '../ovs-leftovers.js';
