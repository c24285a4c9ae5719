export { knownReleases } from './catalog.js';
export type { Release } from './release.js';
export { formsOf, type Releases } from './releases.js';
