import type { Index } from '../api/client.js';
import type { Row } from '../rows.js';

export class RowIndex implements Index {
  // Most keys have one row, and a set for each would double the index's memory.
  readonly #rows = new Map<string, Row | Set<Row>>();
  readonly #keysOf: (row: Row) => readonly string[];
  readonly close: () => void;

  constructor(keysOf: (row: Row) => readonly string[], close: () => void) {
    this.#keysOf = keysOf;
    this.close = close;
  }

  get(key: string): readonly Row[] {
    const filed = this.#rows.get(key);
    if (filed === undefined) return [];
    return filed instanceof Set ? [...filed] : [filed];
  }

  keys(): Iterable<string> {
    return [...this.#rows.keys()];
  }

  /** Either row may be missing, for an insert or a delete. */
  replace(previous: Row | undefined, row: Row | undefined): void {
    try {
      // Filing first spares the map a deletion when a key stays, as most do.
      if (row) for (const key of this.#keysOf(row)) this.#file(key, row, previous);
    } finally {
      if (previous) for (const key of this.#keysOf(previous)) this.#unfile(key, previous);
    }
  }

  #file(key: string, row: Row, previous: Row | undefined): void {
    const filed = this.#rows.get(key);
    if (filed instanceof Set) filed.add(row);
    else this.#rows.set(key, filed === undefined || filed === previous ? row : new Set([filed, row]));
  }

  #unfile(key: string, row: Row): void {
    const filed = this.#rows.get(key);
    const emptied = filed instanceof Set ? filed.delete(row) && filed.size === 0 : filed === row;
    if (emptied) this.#rows.delete(key);
  }
}
