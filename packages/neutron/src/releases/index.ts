/** @internal */
export { knownReleases } from './catalog.js';
export type { Release } from './release.js';
/** @internal */
export { formsOf } from './releases.js';
export type { Releases } from './releases.js';
