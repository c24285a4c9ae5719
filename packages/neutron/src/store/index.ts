export { editPorts, type DecidePort, type PortChange } from './edit-ports.js';
export { novaOutbox, type NovaOutbox, type OwedEvent } from './nova-outbox.js';
export { sqlRevisionStore } from './revisions.js';
export {
  listRingNodes,
  OVNKEEPER_RING_GROUP,
  PYTHON_RING_GROUP,
  ringNode,
  sqlRingStore,
  type RingNodeStatus,
} from './sql-ring.js';
export { raiseRevisions } from './revise.js';
export { recordReports, type AgentReport, type Recorded } from './agent-reports.js';
export { deleteSqlAgent, setResourcesSynced } from './agents.js';
export { deleteExpiredReservations, deleteIdleRingRows } from './expired-rows.js';
export { listPendingFloatingPorts, tidyPendingFloatingPort } from './pending-floating-ports.js';
export { addRouterAttributes, addRouterProviders, setRoutersDistributed } from './router-flags.js';
