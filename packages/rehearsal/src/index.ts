export { Rehearsal, type RehearsalFiles } from './rehearsal.js';
export { saveSnapshot, type SavedSnapshot, type SnapshotSources } from './snapshot/save.js';
