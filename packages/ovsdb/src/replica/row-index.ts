import type { Index } from '../api/client.js';
import type { Row } from '../api/rows.js';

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

  add(row: Row): void {
    for (const key of this.#keysOf(row)) {
      const filed = this.#rows.get(key);
      if (filed instanceof Set) filed.add(row);
      else this.#rows.set(key, filed === undefined ? row : new Set([filed, row]));
    }
  }

  remove(row: Row): void {
    for (const key of this.#keysOf(row)) {
      const filed = this.#rows.get(key);
      const emptied = filed instanceof Set ? filed.delete(row) && filed.size === 0 : filed === row;
      if (emptied) this.#rows.delete(key);
    }
  }
}
