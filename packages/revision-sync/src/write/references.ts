import type { Index, Replica } from '@ovnkeeper/ovsdb';
import { getOrAdd } from '../observe/multi-map.js';
import { referencesTo } from '../observe/shape.js';
import type { RowId } from '../planning/step.js';
import { membersOf } from '../observe/values.js';

export interface Holder extends RowId {
  column: string;
}

/** Finds what refers to a row, in any table of a replica. */
export class References {
  readonly #replica: Replica;
  readonly #indexes = new Map<string, { table: string; column: string; index: Index }[]>();

  constructor(replica: Replica) {
    const lacking = [...replica.client.schema.tables.values()].find(({ name, columns }) =>
      [...columns.keys()].some((column) => !replica.has(name, column)),
    );
    if (lacking)
      throw new Error(`journals need a replica of every table and column, and ${lacking.name} is incomplete`);
    this.#replica = replica;
  }

  holdersOf({ table: target, uuid }: RowId): Holder[] {
    const indexes = getOrAdd(this.#indexes, target, () =>
      referencesTo(this.#replica.client.schema, target)
        .filter(({ column }) => column.kind !== 'map')
        .map(({ table, column: { name } }) => ({
          table,
          column: name,
          index: this.#replica.index(table, (row) => membersOf(row, name)),
        })),
    );
    return indexes.flatMap(({ table, column, index }) =>
      index.get(uuid).map((row) => ({ table, uuid: row._uuid, column })),
    );
  }

  close(): void {
    for (const { index } of [...this.#indexes.values()].flat()) index.close();
  }
}
