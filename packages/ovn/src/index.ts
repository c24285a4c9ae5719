export {
  hostAgentKinds,
  toNeutronAgent,
  type Agent,
  type AgentState,
  type AnyAgent,
  type NeutronAgent,
} from './agents/agent.js';
export {
  AgentCache,
  AgentNotFoundError,
  type AgentCacheOptions,
  type SettleOptions,
} from './agents/cache.js';
/** @internal */
export { raiseGeneration, type Raised } from './agents/generation.js';
export { agentColumns, type AgentNorthbound, type AgentSouthbound } from './agents/replicas.js';
export { chassisFacts, isHostNamed, type Chassis } from './chassis.js';
export { withExternalIds, writeAsSeen, type RowEdit } from './write-as-seen.js';
export { northbound, type Northbound } from './generated/northbound.js';
export { southbound, type Southbound } from './generated/southbound.js';
export { vswitch, type Vswitch } from './generated/vswitch.js';
// The databases share table names, so row types are reached through a namespace: `nb.LogicalSwitch`.
export type * as nb from './generated/northbound.js';
export type * as sb from './generated/southbound.js';
export type * as ovs from './generated/vswitch.js';
