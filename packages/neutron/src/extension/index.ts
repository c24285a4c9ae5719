export { groupBy, revisionColumns, rowsWhere, type Selection } from '../db/bulk.js';
export { idOfOvnName, idsOfKind, ovnName } from '../resources/names.js';
export { foreignPlugins } from '../settings/plugins.js';
export { adopting, hasForeignMarks } from './adoption.js';
export type { Addition, Check, Extension, Source, Units } from './extension.js';
/** @internal */
export { byKind, marked, named, underParent } from './places.js';
export { optionsOf } from './options.js';
export { ownFields, ownTable, type OwnedTable } from './table.js';
