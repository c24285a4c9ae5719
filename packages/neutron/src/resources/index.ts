export { externalId, routerPortName, unitKey } from './names.js';
export { segmentsOfPorts, type PortSegment } from './port-segments.js';
export { isBound, isMigrating, readPorts, type PortBinding, type PortState } from './port-state.js';
export { readPortDetails } from './agent-port-details.js';
export { findPortIds, type Device } from './device-ports.js';
export {
  evidenceIn,
  isLive,
  isRouterInterface,
  provisioned,
  statusEdit,
  unprovisioned,
  wantedHostId,
  type Evidence,
  type Flip,
  type PortEdit,
} from './port-status.js';
export { readQosPolicyRows, readQosRuleRows } from './qos-rows.js';
export { hostsOfRoutedSegments } from './routed-segments.js';
export { routerExists, routerIdsOfPorts } from './router-ids.js';
export { findAgents, isHeartbeatFresh, listAgentTypes, listDeadAgents, readAgent } from './sql-agents.js';
export { stampOn } from './stamps.js';
export { networksOfUnits } from './networks-of-units.js';
export { findThings, lookUp, LookUpError, type Thing, type ThingKind } from './look-up.js';
/** @internal */
export { formatAddress, parsePrefix, rangeOf } from './addresses.js';
/** @internal */
export { idOfOvnName, splitUnitKey } from './names.js';
/** @internal */
export { isMetadataPort } from './port-kinds.js';
