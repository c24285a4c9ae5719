import type { Change, Index } from '../api/client.js';
import type { Row } from '../rows.js';
import { RowIndex } from './row-index.js';

/** Rows that have arrived and are not yet visible, by UUID. Undefined stands for a deletion. */
export type StagedRows = Map<string, Row | undefined>;

/** The visible rows of one table, and their indexes. */
export class TableStore {
  readonly name: string;
  /** Undefined while the server lacks the table. */
  columns: ReadonlyMap<string, unknown> | undefined;
  readonly #indexes = new Set<RowIndex>();
  readonly #onIndexError: (error: unknown) => void;
  #rows = new Map<string, Row>();
  #list: readonly Row[] | undefined;

  constructor(name: string, onIndexError: (error: unknown) => void) {
    this.name = name;
    this.#onIndexError = onIndexError;
  }

  get size(): number {
    return this.#rows.size;
  }

  get(uuid: string): Row | undefined {
    return this.#rows.get(uuid);
  }

  list(): readonly Row[] {
    return (this.#list ??= Object.freeze([...this.#rows.values()]));
  }

  index(keysOf: (row: Row) => readonly string[]): Index {
    const index: RowIndex = new RowIndex(keysOf, () => this.#indexes.delete(index));
    for (const row of this.#rows.values()) index.replace(undefined, row);
    this.#indexes.add(index);
    return index;
  }

  /** Takes over a first download as it is, before anyone can have an index or a listener. */
  adopt(rows: StagedRows): void {
    this.#rows = rows as Map<string, Row>;
  }

  /** Applies a later download, in which a row that is not mentioned is gone. */
  replace(rows: StagedRows, changes: Change[]): void {
    for (const uuid of this.#rows.keys()) {
      if (!rows.has(uuid)) rows.set(uuid, undefined);
    }
    this.apply(rows, changes);
  }

  /** Makes the rows visible, and appends to `changes` those that differ. */
  apply(rows: StagedRows, changes: Change[]): void {
    const table = this.name;
    for (const [uuid, row] of rows) {
      const previous = this.#rows.get(uuid);
      if (row === previous) continue;
      this.#list = undefined;
      if (row) this.#rows.set(uuid, row);
      else this.#rows.delete(uuid);
      this.#reindex(previous, row);

      if (previous) changes.push({ kind: row ? 'update' : 'delete', table, row: row ?? previous, previous });
      else if (row) changes.push({ kind: 'insert', table, row, previous });
    }
  }

  #reindex(previous: Row | undefined, row: Row | undefined): void {
    for (const index of this.#indexes) {
      try {
        index.replace(previous, row);
      } catch (error) {
        this.#onIndexError(error);
      }
    }
  }
}
