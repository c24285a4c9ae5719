import type { MonitorSpec, TableSpec } from '../api/client.js';
import type { Condition } from '../rows.js';
import { tableOf, type DatabaseSchema } from '../schema.js';
import { encodeCondition } from '../wire/encode.js';
import { RowDecoder } from '../wire/row-decoder.js';

export type Conditions = ReadonlyMap<string, readonly Condition[] | 'all'>;

/** What a monitor asks for, whatever schema the server turns out to have. */
export class TableSelection {
  readonly initialConditions: Conditions;
  readonly #columns: ReadonlyMap<string, readonly string[] | undefined>;
  readonly #skipMissing: boolean;

  constructor(spec: MonitorSpec, skipMissing: boolean) {
    const tables = Object.entries(spec).flatMap(([name, table]) =>
      table ? [{ name, ...longForm(table) }] : [],
    );
    this.#columns = new Map(tables.map(({ name, columns }) => [name, columns]));
    this.initialConditions = new Map(tables.map(({ name, anyOf }) => [name, anyOf ?? 'all']));
    this.#skipMissing = skipMissing;
  }

  get tables(): string[] {
    return [...this.#columns.keys()];
  }

  /** A decoder for each table that the server has. */
  decoders(schema: DatabaseSchema): Map<string, RowDecoder> {
    const decoders = new Map<string, RowDecoder>();
    for (const [name, named] of this.#columns) {
      if (this.#skipMissing && !schema.tables.has(name)) continue;
      const table = tableOf(schema, name);
      const columns = named?.filter((column) => !this.#skipMissing || table.columns.has(column));
      decoders.set(name, new RowDecoder(table, columns ?? table.columns.keys()));
    }
    return decoders;
  }
}

/** A monitor's `where`, in which clauses are alternatives and an empty list would mean every row. */
export function encodeAnyOf({ table }: RowDecoder, anyOf: readonly Condition[] | 'all'): unknown[] {
  if (anyOf === 'all') return [true];
  return anyOf.length === 0 ? [false] : anyOf.map((condition) => encodeCondition(table, condition));
}

function longForm(spec: TableSpec): Exclude<TableSpec, true | readonly string[]> {
  if (spec === true) return {};
  return Symbol.iterator in spec ? { columns: spec } : spec;
}
