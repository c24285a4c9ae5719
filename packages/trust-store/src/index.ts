export { readTrustStore, requestsBundle, type TrustOptions, type TrustStore } from './trust-store.js';
/** @internal */
export { trustStoreReader } from './trust-store.js';
