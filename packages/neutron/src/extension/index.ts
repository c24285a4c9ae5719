export { rowsWhere } from '../db/bulk.js';
export type { Addition, Extension, Source, Units } from './extension.js';
export { optionsOf } from './options.js';
export { ownFields, ownTable } from './table.js';
