export * from '../certificates.js';
export * from '../cutting-proxy.js';
export * from '../ovsdb-cluster.js';
