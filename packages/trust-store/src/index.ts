export { readTrustStore, requestsBundle, type TrustOptions, type TrustStore } from './trust-store.js';
