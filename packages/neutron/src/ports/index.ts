export { editPorts, type DecidePort, type PortChange, type PortEdit } from './edit-ports.js';
export { novaOutbox, type NovaOutbox, type OwedEvent } from './nova-outbox.js';
export { isBound, isMigrating, readPorts, type PortBinding, type PortState } from './port-state.js';
export { provisioned, unprovisioned } from './provisioning.js';
export { fromJsonColumn, toJsonColumn } from './json-column.js';
export { raiseRevisions } from './write-ports.js';
export { segmentsOfPorts, type PortSegment } from './port-segments.js';
