export * from '../gateway-probe.js';
export * from '../more-routers.js';
