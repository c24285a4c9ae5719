import type { DatabaseSchema, Row } from '@ovnkeeper/ovsdb';
import type { Entry, Model, Observed, UnitKey } from '../model.js';
import { getOrAdd, MultiMap } from './multi-map.js';
import { shapesOf, type Shape } from './shape.js';
import { compareMembers, membersOf, parseField, sameValue, valueAt } from './values.js';

/** A row under one parent. A row that hangs from two parents has two entries. */
export interface Item extends Entry<Row> {
  row: Row;
  readonly parent: Item | undefined;
  /** The rule that claims it, or else the first that could. */
  readonly shape: Shape;
  /** The unit for which a second rule claims it. */
  readonly rival?: UnitKey | undefined;
  /** What further rules call a row that none claims, so that each can adopt it. */
  readonly otherKeys?: readonly string[];
}

type KeysOf = (row: Row) => Iterable<string>;
type ListKeys = (row: Row) => readonly string[];

type Rules = [Shape, ...Shape[]];

interface Table {
  shape: Shape;
  /** The table's rules, grouped by the column from which their rows hang. */
  byParent: Rules[];
  byUuid: MultiMap<string, Item>;
  byKey: MultiMap<string, Item>;
  /** Row UUIDs by value. Each index is built when it is first asked for. */
  indexes: Map<KeysOf | string, { keysOf: ListKeys; uuids: MultiMap<string, string> }>;
}

/** New contents by table and UUID; undefined for a deleted row. */
export type RowUpdates = Map<string, Map<string, Row | undefined>>;

/** What a plan asks of the whole inventory, or of a partial one. */
export interface InventoryView
  extends
    Observed,
    Pick<
      Inventory,
      'schema' | 'ownedRows' | 'memberships' | 'shape' | 'units' | 'withUuid' | 'withKey' | 'uuidsWhere'
    > {
  /** Some answer may have been wrong, so nothing may be remembered of the work in hand. It will be done again. */
  readonly isProvisional?: boolean;
  ownedBy(unit: UnitKey): readonly Item[];
  /** The UUIDs of a whole table, if they are at hand. */
  listing(table: string): readonly string[] | undefined;
}

/** The rows of the model's tables, filed by natural key and by unit. It changes only through `update`. */
export class Inventory implements InventoryView {
  readonly schema: DatabaseSchema;
  ownedRows = 0;
  /** The elements of all link columns. */
  memberships = 0;
  readonly #tables = new Map<string, Table>();
  readonly #byUnit = new MultiMap<UnitKey, Item>();

  constructor(
    model: Pick<Model, 'tables' | 'links'>,
    schema: DatabaseSchema,
    rowsOf: (table: string) => readonly Row[],
    shapes: Iterable<readonly [string, Shape]> = shapesOf(model, schema),
  ) {
    this.schema = schema;
    for (const [name, shape] of shapes) {
      const table: Table = {
        shape,
        byParent: groupByParent(shape.ofTable),
        byUuid: new MultiMap(),
        byKey: new MultiMap(),
        indexes: new Map(),
      };
      this.#tables.set(name, table);
      for (const row of rowsOf(name)) {
        this.memberships += countMembers(shape, row);
        this.#add(table, this.#identify(table, row));
      }
    }
  }

  update(updates: RowUpdates): void {
    const touched = new Map<string, Set<string>>();
    const tables = [...this.#tables.values()];
    const shapes = tables.flatMap(({ byParent }) => byParent.map(([shape]) => shape));
    for (const table of tables) {
      const name = table.shape.table;
      const changed = updates.get(name);
      for (const uuid of new Set([...(changed?.keys() ?? []), ...(touched.get(name) ?? [])])) {
        const before = table.byUuid.first(uuid)?.row;
        const after = changed?.has(uuid) ? changed.get(uuid) : before;
        if (after !== before) reindex(table, uuid, before, after);
        const isRefiled = this.#file(table, uuid, after);

        this.memberships += countMembers(table.shape, after) - countMembers(table.shape, before);
        for (const shape of shapes) {
          if (shape.rule.parent?.table !== name) continue;
          const { column } = shape.rule.parent;
          const [old, present] = [membersOf(before, column), membersOf(after, column)];
          // A child's key and unit may rest on its parent's. A large parent mostly just gains or loses a child.
          const isSame = !isRefiled && differOnlyInReferences(table.shape, before, after);
          const children = getOrAdd(touched, shape.table, () => new Set());
          const { lost, gained } = isSame ? compareMembers(old, present) : { lost: old, gained: present };
          for (const child of [...lost, ...gained]) children.add(child);
        }
      }
    }
  }

  shape(table: string): Shape | undefined {
    return this.#tables.get(table)?.shape;
  }

  units(): Iterable<UnitKey> {
    return this.#byUnit.keys();
  }

  listing(table: string): readonly string[] {
    return [...(this.#tables.get(table)?.byUuid.keys() ?? [])];
  }

  withUuid(table: string, uuid: string): readonly Item[] {
    return this.#tables.get(table)?.byUuid.get(uuid) ?? [];
  }

  /** Every row with this key, the one most worth keeping first. */
  withKey(table: string, key: string): readonly Item[] {
    const items = this.#tables.get(table)?.byKey.get(key) ?? [];
    if (items.length < 2) return items;
    const worth = (item: Item): number => (item.unit === undefined ? -1 : this.#usage(item));
    return items.toSorted(
      (left, right) => worth(right) - worth(left) || (left.row._uuid < right.row._uuid ? -1 : 1),
    );
  }

  /** UUIDs of the rows whose `field` (`column` or `column:key`) is or holds `value`. */
  uuidsWhere(table: string, field: string, value: string): readonly string[] {
    return this.#index(table, field)?.get(value) ?? [];
  }

  has(table: string, column?: string): boolean {
    const columns = this.schema.tables.get(table)?.columns;
    return columns !== undefined && (column === undefined || columns.has(column));
  }

  find<R>(table: string, key: string): Entry<R> | undefined {
    return this.withKey(table, key)[0] as Entry<R> | undefined;
  }

  get<R>(table: string, uuid: string): Entry<R> | undefined {
    return this.#tables.get(table)?.byUuid.first(uuid) as Entry<R> | undefined;
  }

  all<R>(table: string): Entry<R>[] {
    return [...(this.#tables.get(table)?.byUuid.values() ?? [])] as Entry[] as Entry<R>[];
  }

  ownedBy(unit: UnitKey): readonly Item[] {
    return this.#byUnit.get(unit);
  }

  holders<R>(table: string, column: string, uuid: string): Entry<R>[] {
    return this.#itemsOf(table, this.uuidsWhere(table, column, uuid)) as Entry[] as Entry<R>[];
  }

  search<R>(table: string, keysOf: (row: R) => Iterable<string>, value: string): Entry<R>[] {
    return this.#itemsOf(
      table,
      this.#index(table, keysOf as KeysOf)?.get(value) ?? [],
    ) as Entry[] as Entry<R>[];
  }

  #itemsOf(table: string, uuids: readonly string[]): Item[] {
    const items: Item[] = [];
    for (const uuid of uuids) for (const item of this.withUuid(table, uuid)) items.push(item);
    return items;
  }

  #index(tableName: string, by: KeysOf | string): MultiMap<string, string> | undefined {
    const table = this.#tables.get(tableName);
    let index = table?.indexes.get(by);
    if (table && !index) {
      index = {
        keysOf: typeof by === 'string' ? fieldKeys(by) : (row) => [...new Set(by(row))],
        uuids: new MultiMap(),
      };
      for (const uuid of table.byUuid.keys())
        for (const key of index.keysOf((table.byUuid.first(uuid) as Item).row)) index.uuids.add(key, uuid);
      table.indexes.set(by, index);
    }
    return index?.uuids;
  }

  /** How many rows refer to this one, or hang from it. */
  #usage({ table, row }: Item): number {
    let usage = 0;
    for (const { shape } of this.#tables.values()) {
      for (const { name, key } of shape.columns.values()) {
        if (key.refTable === table) usage += this.uuidsWhere(shape.table, name, row._uuid).length;
        if (key.refTable && shape.table === table) usage += membersOf(row, name).length;
      }
    }
    return usage;
  }

  /** Returns whether the row now has another key, unit or parent. */
  #file(table: Table, uuid: string, row: Row | undefined): boolean {
    const previous = table.byUuid.get(uuid);
    const items = row ? this.#identify(table, row) : [];

    if (
      row &&
      items.length === previous.length &&
      items.every((item, at) => sameIdentity(item, previous[at]))
    ) {
      for (const item of previous) item.row = row;
      return false;
    }
    for (const item of previous) {
      if (item.key !== undefined) table.byKey.remove(item.key, item);
      if (item.otherKeys) for (const key of item.otherKeys) table.byKey.remove(key, item);
      if (item.unit === undefined) continue;
      this.#byUnit.remove(item.unit, item);
      if (item.rival) this.#byUnit.remove(item.rival, item);
      this.ownedRows--;
    }
    table.byUuid.delete(uuid);
    this.#add(table, items);
    return true;
  }

  /** An item for each parent that the row has, or one if it has none. */
  #identify({ shape, byParent }: Table, row: Row): Item[] {
    let items: Item[] | undefined;
    for (const rules of byParent) {
      const link = rules[0].rule.parent;
      const parents = link && this.#itemsOf(link.table, this.uuidsWhere(link.table, link.column, row._uuid));
      if (!parents?.length) continue;
      // Which comes first must not depend on the order in which rows arrived.
      if (parents.length > 1) parents.sort((left, right) => (left.row._uuid < right.row._uuid ? -1 : 1));
      const found = parents.map((parent) => identify(rules, row, parent));
      items = items ? [...items, ...found] : found;
    }
    return items ?? [identify(shape.ofTable as Rules, row, undefined)];
  }

  #add(table: Table, items: Item[]): void {
    for (const item of items) {
      table.byUuid.add(item.row._uuid, item);
      if (item.key !== undefined) table.byKey.add(item.key, item);
      if (item.otherKeys) for (const key of item.otherKeys) table.byKey.add(key, item);
      if (item.unit === undefined) continue;
      this.#byUnit.add(item.unit, item);
      if (item.rival) this.#byUnit.add(item.rival, item);
      this.ownedRows++;
    }
  }
}

/** An `Observed` over fixed rows, for testing a model without a server. */
export function observeRows(
  model: Pick<Model, 'tables' | 'links'>,
  schema: DatabaseSchema,
  rowsByTable: Readonly<Record<string, readonly { readonly _uuid: string }[]>>,
): Observed {
  return new Inventory(model, schema, (table) => (rowsByTable[table] ?? []) as Row[]);
}

function groupByParent(shapes: readonly Shape[]): Rules[] {
  const groups = new Map<string, Shape[]>();
  for (const shape of shapes) {
    const { parent } = shape.rule;
    getOrAdd(groups, `${parent?.table} ${parent?.column}`, () => []).push(shape);
  }
  return [...groups.values()] as Rules[];
}

function identify(rules: Rules, row: Row, parent: Item | undefined): Item {
  const first = identifyBy(rules[0], row, parent);
  if (rules.length === 1) return first;
  const items = [first, ...rules.slice(1).map((shape) => identifyBy(shape, row, parent))];
  const [claim, rival] = items.filter(({ unit }) => unit !== undefined);
  if (claim) return rival ? { ...claim, rival: rival.unit } : claim;
  const [key, ...otherKeys] = new Set(items.flatMap((item) => item.key ?? []));
  return { ...first, key, otherKeys };
}

function identifyBy(shape: Shape, row: Row, parent: Item | undefined): Item {
  const { table, rule, isRoot } = shape;
  // A non-root row without the expected parent hangs from something that is not ours.
  const unit = isRoot || parent ? rule.unit(row, parent) : undefined;
  return { table, row, key: rule.key(row, parent), unit, parent, shape };
}

function sameIdentity(item: Item, other: Item | undefined): boolean {
  return (
    item.shape === other?.shape &&
    item.key === other.key &&
    item.unit === other.unit &&
    item.parent === other.parent &&
    item.rival === other.rival &&
    sameValue(item.otherKeys, other.otherKeys)
  );
}

function differOnlyInReferences(
  { columns }: Shape,
  before: Row | undefined,
  after: Row | undefined,
): boolean {
  if (!before || !after) return false;
  return [...columns.values()].every(({ name, key }) => key.refTable || sameValue(before[name], after[name]));
}

function countMembers({ linkColumns }: Shape, row: Row | undefined): number {
  let count = 0;
  for (const { name } of linkColumns) count += membersOf(row, name).length;
  return count;
}

function fieldKeys(field: string): ListKeys {
  const [column, key] = parseField(field);
  if (key === undefined) return (row) => membersOf(row, column);
  return (row) => {
    const value = valueAt(row, column, key);
    return value === undefined ? [] : [value as string];
  };
}

function reindex(table: Table, uuid: string, before: Row | undefined, row: Row | undefined): void {
  for (const { keysOf, uuids } of table.indexes.values()) {
    const { lost, gained } = compareMembers(before ? keysOf(before) : [], row ? keysOf(row) : []);
    for (const key of lost) uuids.remove(key, uuid);
    for (const key of gained) uuids.add(key, uuid);
  }
}
