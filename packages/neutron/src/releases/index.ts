export type { Release } from './release.js';
export type { Releases } from './releases.js';
