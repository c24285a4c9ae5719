import type { DatabaseSchema } from './schema.js';
import type { JsonObject } from './wire/json.js';

/**
 * The tables of the new rows that the server will drop in silence, because they are not roots and
 * nothing in the transaction refers to them.
 */
export function tablesOfOrphans(schema: DatabaseSchema, operations: readonly JsonObject[]): string[] {
  const orphans = new Map<unknown, string>();
  for (const { op, table, uuid } of operations) {
    if (op === 'insert' && !schema.tables.get(table as string)?.isRoot) orphans.set(uuid, table as string);
  }
  const crossOff = (json: unknown): void => {
    if (!Array.isArray(json)) return;
    if (json[0] === 'uuid' && typeof json[1] === 'string') orphans.delete(json[1]);
    else for (const member of json) crossOff(member);
  };
  for (const { row, mutations } of operations) {
    if (orphans.size === 0) break;
    crossOff(row ? Object.values(row) : mutations);
  }
  return [...new Set(orphans.values())];
}
