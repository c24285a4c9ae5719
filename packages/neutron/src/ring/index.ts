export {
  listRingNodes,
  OVNKEEPER_RING_GROUP,
  PYTHON_RING_GROUP,
  ringNode,
  sqlRingStore,
  type RingNodeStatus,
} from './sql-ring.js';
