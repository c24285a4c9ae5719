export { externalId, routerPortName, unitKey } from './names.js';
export { segmentsOfPorts, type PortSegment } from './port-segments.js';
export { isBound, isMigrating, readPorts, type PortBinding, type PortState } from './port-state.js';
