// Tells which units a set of changed rows may have made wrong.
import type { Row } from '@ovnkeeper/ovsdb';
import type { UnitKey } from '../model.js';
import type { Inventory, RowUpdates } from './inventory.js';
import type { Shape } from './shape.js';
import { compareMembers, membersOf, sameValue } from './values.js';

export interface RowKey {
  table: string;
  key: string;
  uuid: string;
}

/** `lost` has the keys that some row had, and none has now. That row may have gone, or have another key. */
export type TouchListener = (units: ReadonlySet<UnitKey>, lost: readonly RowKey[]) => void;

export type RowName = readonly [table: string, uuid: string];

/** The rows in which an owned or read field differs, and those that join or leave a parent or a holder. */
export function touchedRows(before: Inventory, updates: RowUpdates, stampColumn: string): RowName[] {
  const touched: RowName[] = [];
  for (const [table, rows] of updates) {
    const shape = before.shape(table);
    if (!shape) continue;
    const fields = watchedColumns(shape, stampColumn);
    const lists = [...shape.childColumns, ...shape.linkColumns];
    for (const [uuid, row] of rows) {
      const old: Row | undefined = before.withUuid(table, uuid)[0]?.row;
      if (!old || !row || fields.some((name) => !sameValue(old[name], row[name])))
        touched.push([table, uuid]);
      for (const { name, key } of lists) {
        if (old?.[name] === row?.[name]) continue;
        const { lost, gained } = compareMembers(membersOf(old, name), membersOf(row, name));
        for (const member of [...lost, ...gained]) touched.push([key.refTable ?? '', member]);
      }
    }
  }
  return touched;
}

/** Adds the rows' units, and those of rows with the same key. Ask both before the change and after it. */
export function addUnitsOf(inventory: Inventory, rows: readonly RowName[], units: Set<UnitKey>): void {
  for (const [table, uuid] of rows) {
    for (const item of inventory.withUuid(table, uuid)) {
      const twins = item.key === undefined ? [] : inventory.withKey(table, item.key);
      for (const { unit, rival } of [item, ...twins]) {
        if (unit) units.add(unit);
        if (rival) units.add(rival);
      }
    }
  }
}

/** The natural keys of the rows, and of all that the units own: a child's key may follow from its parent's. */
export function keysOf(inventory: Inventory, rows: readonly RowName[], units: Iterable<UnitKey>): RowKey[] {
  const items = new Set(rows.flatMap(([table, uuid]) => inventory.withUuid(table, uuid)));
  for (const unit of units) for (const item of inventory.ownedBy(unit)) items.add(item);
  return [...items].flatMap(({ table, key, row }) =>
    key === undefined ? [] : { table, key, uuid: row._uuid },
  );
}

/** A list of children or members is left out: its elements belong to their own units. */
function watchedColumns(
  { ofTable, columns, childColumns, linkColumns }: Shape,
  stampColumn: string,
): string[] {
  const lists = new Set([...childColumns, ...linkColumns].map(({ name }) => name));
  const owned = ofTable.flatMap((shape) => shape.owned.map(({ column }) => column.name));
  const read = ofTable.flatMap(({ rule }) => rule.reads ?? []).filter((name) => !lists.has(name));
  return [...new Set([...owned, ...read, stampColumn])].filter((name) => columns.has(name));
}
