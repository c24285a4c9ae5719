export { HashRing } from './hash-ring.js';
export { Membership, type MembershipOptions } from './membership.js';
export { RingObserver, type RingLogger, type RingOptions } from './ring-observer.js';
export { memoryRingStore, nodeId, type RingNode, type RingStore } from './store.js';
