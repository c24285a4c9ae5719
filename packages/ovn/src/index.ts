export * from './agents/index.js';
export * from './chassis/index.js';
export { northbound, type Northbound } from './generated/northbound.js';
export { southbound, type Southbound } from './generated/southbound.js';
export { vswitch, type Vswitch } from './generated/vswitch.js';
// The databases share table names, so row types are reached through a namespace: `nb.LogicalSwitch`.
export type * as nb from './generated/northbound.js';
export type * as sb from './generated/southbound.js';
export type * as ovs from './generated/vswitch.js';
