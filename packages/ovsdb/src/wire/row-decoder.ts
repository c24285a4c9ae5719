import type { Row, Value } from '../rows.js';
import { messageOf } from '../errors.js';
import { columnOf, type ColumnSchema, type TableSchema } from '../schema.js';
import { applyDifference, decodeValue, defaultValue } from './decode.js';
import { excerpt, isObject } from './json.js';
import type { TextPool } from './text-pool.js';

type Draft = { _uuid: string; [column: string]: Value };

/** Makes frozen rows with some columns of one table. */
export class RowDecoder {
  readonly table: TableSchema;
  readonly columns: ReadonlyMap<string, ColumnSchema>;
  readonly #defaults: Draft;

  constructor(table: TableSchema, columns: Iterable<string>) {
    const names = [...new Set(columns)].filter((name) => name !== '_uuid');
    this.table = table;
    this.columns = new Map(names.map((name) => [name, columnOf(table, name)]));
    const defaults = [...this.columns.values()].map((column) => [column.name, defaultValue(column)] as const);
    this.#defaults = { _uuid: '', ...Object.fromEntries(defaults) };
  }

  /** From a whole row, in which columns at their default may be left out. */
  create(uuid: string, json: unknown, pool?: TextPool): Row {
    const row = copyOf(this.#defaults);
    row._uuid = uuid;
    return this.#fill(row, json, false, pool);
  }

  /** From the differences in a `modify`. */
  modify(old: Row, json: unknown): Row {
    return this.#fill(copyOf(old), json, true);
  }

  #fill(row: Draft, json: unknown, isDifference: boolean, pool?: TextPool): Row {
    if (!isObject(json)) throw new Error(`${excerpt(json)} is not a row of ${this.table.name}`);
    for (const name in json) {
      const column = this.columns.get(name);
      if (!column) continue;
      try {
        row[name] = isDifference
          ? applyDifference(column, row[name], json[name])
          : decodeValue(column, json[name], pool);
      } catch (error) {
        throw new Error(`${this.table.name}.${name}: ${messageOf(error)}`, { cause: error });
      }
    }
    return Object.freeze(row);
  }
}

/** Not a spread: once frozen, each such copy gets a hidden class of its own, which doubles a row's memory. */
function copyOf(row: Row): Draft {
  return Object.assign({}, row);
}
