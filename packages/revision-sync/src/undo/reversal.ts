// Reverses what a journal recorded for one unit, provided that nothing has changed it since.
import type { ColumnSchema, Replica, Row, Value } from '@ovnkeeper/ovsdb';

import type { Inventory } from '../observe/inventory.js';
import type { RecordedEdit, RecordedUnit } from '../files/schemas.js';
import type { Json } from '../plan.js';
import type { References } from '../write/references.js';
import type { Edit, RowId } from '../planning/step.js';
import { fromJson, membersOf, sameValue, valueAt } from '../observe/values.js';

/** The rows that a transaction rests on, by UUID, each with the values that it must still have. */
export type Expectations = Map<string, RowId & { values: Record<string, Value> }>;

type Recorded<Op> = Extract<RecordedEdit, { op: Op }>;

export class Reversal {
  readonly #edits: readonly RecordedEdit[];
  readonly #replica: Replica;
  readonly #references: References;
  readonly #inventory: Inventory;
  /** Rows that the unit inserted or deleted. */
  readonly #wholeRows: Set<string>;
  /** The references that the unit made, as holder, column and member. */
  readonly #madeReferences = new Set<string>();

  constructor({ edits }: RecordedUnit, replica: Replica, references: References, inventory: Inventory) {
    this.#edits = edits;
    this.#replica = replica;
    this.#references = references;
    this.#inventory = inventory;
    this.#wholeRows = new Set(
      edits.filter(({ op }) => op === 'insert' || op === 'delete').map(({ uuid }) => uuid),
    );
    const made = (uuid: string, column: string, value: Json): void => {
      for (const member of [value].flat()) {
        if (typeof member === 'string') this.#madeReferences.add(`${uuid} ${column} ${member}`);
      }
    };
    for (const edit of edits) {
      if (edit.op === 'link') made(edit.uuid, edit.column, edit.member);
      if (edit.op === 'set') made(edit.uuid, edit.column, edit.to);
      if (edit.op === 'insert')
        for (const [column, value] of Object.entries(edit.row)) made(edit.uuid, column, value);
    }
  }

  isAsBefore(): boolean {
    return this.#edits.every((edit) => {
      const row = this.#row(edit);
      if (edit.op === 'insert' || edit.op === 'delete') return (row !== undefined) === (edit.op === 'delete');
      if (edit.op === 'set') return row !== undefined && this.#holds(row, edit, edit.from);
      return membersOf(row, edit.column).includes(edit.member) === (edit.op === 'unlink');
    });
  }

  /** What is no longer as the unit left it, if anything. */
  changedSince(): string | undefined {
    for (const edit of this.#edits) {
      const change = this.#changeTo(edit, this.#row(edit));
      if (change) return `the ${edit.table} ${edit.uuid} ${change}`;
    }
    return undefined;
  }

  /** The edits that reverse the unit. What they rest on is added to `expected`. */
  inverse(expected: Expectations): Edit[] {
    const inverse = this.#edits.flatMap((edit) => this.#inverseOf(edit));

    for (const edit of [...this.#edits, ...inverse]) {
      const { table, uuid } = edit;
      const row = this.#row(edit);
      if (!row) continue;
      const guard = expected.get(uuid) ?? { table, uuid, values: {} };
      expected.set(uuid, guard);
      if (edit.op === 'set') guard.values[edit.column] = row[edit.column];
      if (edit.op !== 'insert') continue;
      for (const { name } of this.#comparedColumns(table, edit.row)) guard.values[name] = row[name];
    }
    return inverse;
  }

  #changeTo(edit: RecordedEdit, row: Row | undefined): string | undefined {
    if (edit.op === 'delete') return this.#changeToDeleted(edit, row);
    if (!row) return this.#wholeRows.has(edit.uuid) && edit.op !== 'insert' ? undefined : this.#gone(edit);
    if (edit.op === 'insert') return this.#changeToInserted(edit, row);
    const isAsLeft =
      edit.op === 'set'
        ? this.#holds(row, edit, edit.to)
        : membersOf(row, edit.column).includes(edit.member) === (edit.op === 'link');
    return isAsLeft ? undefined : `has another ${edit.column} now`;
  }

  /** A holder may have gone in the same batch. Its own record brings it back, members and all. */
  #gone(edit: RecordedEdit): string | undefined {
    return edit.op === 'unlink' && !this.#wholeRows.has(edit.member) ? undefined : 'has been deleted';
  }

  #changeToInserted(edit: Recorded<'insert'>, row: Row): string | undefined {
    const isOurs = (holder: string, column: string, member: string): boolean =>
      this.#madeReferences.has(`${holder} ${column} ${member}`);
    for (const column of this.#comparedColumns(edit.table, edit.row)) {
      const { name } = column;
      const isAsLeft = column.key.refTable
        ? membersOf(row, name).every((member) => isOurs(edit.uuid, name, member))
        : sameValue(row[name], fromJson(edit.row[name] ?? null, column));
      if (!isAsLeft) return `has another ${name} now`;
    }
    const user = this.#references
      .holdersOf(edit)
      .find(({ uuid, column }) => !isOurs(uuid, column, edit.uuid));
    return user && `is in use by the ${user.table} ${user.uuid}`;
  }

  #changeToDeleted(
    { table, key, twins, holders }: Recorded<'delete'>,
    row: Row | undefined,
  ): string | undefined {
    // A child outlives its deletion if it had moved, or has a second parent.
    if (row) return this.#replica.client.schema.tables.get(table)?.isRoot ? 'exists again' : undefined;
    const sameKey = key === undefined ? [] : this.#inventory.withKey(table, key);
    if (sameKey.some(({ row: { _uuid } }) => !twins?.includes(_uuid) && !this.#wholeRows.has(_uuid))) {
      return 'has been replaced by another';
    }
    const isWeakLeaf = ({ table: holderTable, column }: RowId & { column: string }): boolean =>
      this.#column(holderTable, column)?.kind === 'optional';
    const lost = holders.find(
      (holder) => !this.#row(holder) && !this.#wholeRows.has(holder.uuid) && !isWeakLeaf(holder),
    );
    return lost && `belonged to the ${lost.table} ${lost.uuid}, which has been deleted`;
  }

  #inverseOf(edit: RecordedEdit): Edit[] {
    const { table, uuid } = edit;
    switch (edit.op) {
      case 'insert':
        return [{ op: 'delete', table, uuid }];
      case 'delete':
        return this.#row(edit) ? [] : this.#restoration(edit);
      case 'set': {
        const [from, to] = [this.#value(edit, edit.to), this.#value(edit, edit.from)];
        return sameValue(from, to) ? [] : [{ ...edit, from, to }];
      }
      case 'link':
      case 'unlink':
        return [{ ...edit, op: edit.op === 'link' ? 'unlink' : 'link' }];
    }
  }

  #restoration({ table, uuid, row: image, holders }: Recorded<'delete'>): Edit[] {
    const row: Record<string, Value> = {};
    for (const [name, json] of Object.entries(image)) {
      const column = this.#column(table, name);
      if (column) row[name] = this.#withoutMissing(column, fromJson(json, column));
    }
    const links = holders.map((holder): Edit => ({ op: 'link', ...holder, member: uuid }));
    return [{ op: 'insert', table, uuid, row }, ...links];
  }

  /** Members that another unit of the same batch deleted come back with that unit, which links them itself. */
  #withoutMissing({ key: { refTable }, kind }: ColumnSchema, value: Value): Value {
    if (!refTable || kind !== 'set') return value;
    return (value as string[]).filter(
      (uuid) => this.#wholeRows.has(uuid) || this.#row({ table: refTable, uuid }),
    );
  }

  /** Columns that were not written belong to others, such as the database's own daemon, unless they are references. */
  #comparedColumns(table: string, written: object): ColumnSchema[] {
    const columns = this.#replica.client.schema.tables.get(table)?.columns.values() ?? [];
    return [...columns].filter(({ name, key, kind }) => name in written || (key.refTable && kind !== 'map'));
  }

  #holds(row: Row, edit: Recorded<'set'>, json: Json): boolean {
    return sameValue(valueAt(row, edit.column, edit.key), this.#value(edit, json));
  }

  #value({ table, column }: Recorded<'set'>, json: Json): Value {
    const schema = this.#column(table, column);
    return schema && fromJson(json, schema);
  }

  #column(table: string, column: string): ColumnSchema | undefined {
    return this.#replica.client.schema.tables.get(table)?.columns.get(column);
  }

  #row({ table, uuid }: RowId): Row | undefined {
    return this.#replica.has(table) ? this.#replica.get(table, uuid) : undefined;
  }
}
