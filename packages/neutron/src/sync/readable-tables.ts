import { tables } from '../db/tables/index.js';
import type { Extension } from '../extension/extension.js';

/** Every SQL table that we or these extensions use. A database need not have them all. @internal */
export function readableTables(extensions: readonly Extension[]): Set<string> {
  return new Set([...Object.keys(tables), ...extensions.flatMap(({ sqlTables = [] }) => sqlTables)]);
}
