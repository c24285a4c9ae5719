export { editPorts, type DecidePort, type PortChange, type PortEdit } from './edit-ports.js';
export { novaOutbox, type NovaOutbox, type OwedEvent } from './nova-outbox.js';
export { provisioned, unprovisioned } from './provisioning.js';
export { sqlRevisionStore } from './revisions.js';
export { isHeartbeatFresh } from './sql-agents.js';
export {
  listRingNodes,
  OVNKEEPER_RING_GROUP,
  PYTHON_RING_GROUP,
  ringNode,
  sqlRingStore,
  type RingNodeStatus,
} from './sql-ring.js';
export { raiseRevisions } from './write-ports.js';
