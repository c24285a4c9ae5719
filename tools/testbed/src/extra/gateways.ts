export * from '../gateway-probe.js';
