// An inventory of a few rows that answers as the whole one would, or else notes what it lacks.
import { isUuid, type Condition, type DatabaseSchema, type Row, type Where } from '@ovnkeeper/ovsdb';
import type { Entry, Model, Place, TableRule, UnitKey } from '../model.js';
import { FetchedRows, queryKey, type Answers, type Layout, type Query } from './answers.js';
import { Inventory, type InventoryView, type Item } from './inventory.js';
import type { Shape } from './shape.js';
import { membersOf, parseField } from './values.js';

const WHOLE_TABLE: readonly Place[] = [[]];

export type Question = (inventory: PartialInventory) => unknown;

/**
 * An answer that rests on a row which has not been fetched is provisional, and so is all that follows from it.
 * `PartialReader` then throws the work away, fetches, and runs it again. Going on meanwhile lets one run find many gaps.
 */
export class PartialInventory implements InventoryView {
  readonly schema: DatabaseSchema;
  readonly lacking = new Map<string, Query>();
  /** Those that got a provisional answer. */
  readonly unanswered: Question[] = [];
  readonly awaited = new Set<() => Promise<unknown>>();
  readonly #layout: Layout;
  readonly #answers: Answers;
  readonly #fetched: FetchedRows;
  readonly #inventory: Inventory;
  readonly #placed = new Set<string>();
  #misses = 0;
  /** A question that follows from a provisional answer is a guess, and no reason to fetch a whole table. */
  #asking: 'sure' | 'guess' | 'dropped' | undefined;
  /** While the inner inventory works, a long list shows the members that are known. */
  #isFiling = false;
  #isClosed = false;

  constructor(model: Model, schema: DatabaseSchema, layout: Layout, answers: Answers) {
    this.schema = schema;
    this.#layout = layout;
    this.#answers = answers;
    this.#fetched = new FetchedRows(answers);
    const rowsOf = (table: string): Row[] =>
      this.#fetched.of(table).map((row) => this.#withLists(table, row));
    const shapes = [...layout].map(([table, { shape }]) => [table, shape] as const);
    this.#inventory = this.#filing(() => new Inventory(model, schema, rowsOf, shapes));
  }

  get isProvisional(): boolean {
    return this.lacking.size + this.awaited.size > 0;
  }

  /** Of the fetched rows only. */
  get ownedRows(): number {
    return this.#inventory.ownedRows;
  }

  get memberships(): number {
    return this.#inventory.memberships;
  }

  /** From now on nobody would fetch what it lacks, so it throws instead. */
  close(): void {
    this.#isClosed = true;
  }

  readonly retryAfter = (fetch: () => Promise<unknown>): undefined => void this.awaited.add(fetch);

  shape(table: string): Shape | undefined {
    return this.#inventory.shape(table);
  }

  has(table: string, column?: string): boolean {
    return this.#inventory.has(table, column);
  }

  units(): Iterable<UnitKey> {
    for (const table of this.#layout.keys()) this.all(table);
    return this.#inventory.units();
  }

  listing(): undefined {
    return undefined;
  }

  withUuid(table: string, uuid: string): readonly Item[] {
    return this.#ask((self) => {
      self.#fetchRow(table, uuid);
      self.#place(table, uuid);
      return self.#inventory.withUuid(table, uuid);
    });
  }

  withKey(table: string, key: string): readonly Item[] {
    return this.#ask((self) => {
      for (const { rule } of self.shape(table)?.ofTable ?? [])
        self.#fetchPlaces(table, rule, rule.placesOfKey?.(key));
      const items = self.#filing(() => self.#inventory.withKey(table, key));
      if (items.length > 1) for (const item of items) self.#fetchUsage(item);
      return self.#placeAll(items);
    });
  }

  uuidsWhere(table: string, field: string, value: string): readonly string[] {
    return this.#ask((self) => {
      self.#fetchHolders(table, field, value);
      return self.#filing(() => self.#inventory.uuidsWhere(table, field, value));
    });
  }

  ownedBy(unit: UnitKey): readonly Item[] {
    return this.#ask((self) => {
      for (const table of self.#layout.keys()) self.#fetchOwned(table, unit);
      return self.#placeAll(self.#inventory.ownedBy(unit));
    });
  }

  find<R>(table: string, key: string): Entry<R> | undefined {
    return this.withKey(table, key)[0] as Entry<R> | undefined;
  }

  get<R>(table: string, uuid: string): Entry<R> | undefined {
    return this.withUuid(table, uuid)[0] as Entry<R> | undefined;
  }

  all<R>(table: string): Entry<R>[] {
    return this.#ask((self) => {
      self.#fetchWhere(table, []);
      return self.#inventory.all<R>(table);
    });
  }

  holders<R>(table: string, column: string, uuid: string): Entry<R>[] {
    return this.#ask((self) =>
      self.uuidsWhere(table, column, uuid).flatMap((holder) => self.withUuid(table, holder)),
    ) as Entry[] as Entry<R>[];
  }

  search<R>(
    table: string,
    keysOf: (row: R) => Iterable<string>,
    value: string,
    within?: readonly Place[],
  ): Entry<R>[] {
    return this.#ask((self) => {
      for (const place of within ?? WHOLE_TABLE) {
        // Only what is found needs its parents.
        if (Symbol.iterator in place && place.length > 0) self.#selectWhere(table, place);
        else for (const { rule } of self.shape(table)?.ofTable ?? []) self.#fetchPlaces(table, rule, [place]);
      }
      const found = self.#inventory.all<R>(table).filter(({ row }) => [...keysOf(row)].includes(value));
      return self.#placeAll(found);
    });
  }

  /** Asks again what an earlier inventory could not answer. */
  resume(questions: readonly Question[]): void {
    for (const question of questions) this.#ask(question, 'sure');
  }

  #ask<Result>(
    question: (inventory: PartialInventory) => Result,
    as: 'sure' | 'guess' = this.isProvisional ? 'guess' : 'sure',
  ): Result {
    if (this.#asking) return question(this);
    const before = this.#misses;
    this.#asking = as;
    try {
      return question(this);
    } finally {
      if (this.#misses > before && this.#asking === as) this.unanswered.push(question);
      this.#asking = undefined;
    }
  }

  #filing<Result>(work: () => Result): Result {
    this.#isFiling = true;
    try {
      return work();
    } finally {
      this.#isFiling = false;
    }
  }

  #withLists(table: string, fetched: Row): Row {
    const { longLists = [] } = this.#layout.get(table) ?? {};
    if (longLists.length === 0) return fetched;
    const { _uuid: uuid } = fetched;
    const row = { ...fetched };
    for (const list of longLists) {
      const get = (): readonly string[] => {
        const whole = this.#fetched.wholeList(uuid, list);
        if (!whole && !this.#isFiling) this.#select({ table, where: [['_uuid', '==', uuid]], list });
        return whole ?? this.#fetched.knownMembers(uuid, list);
      };
      Object.defineProperty(row, list, { get, enumerable: true });
    }
    return row;
  }

  #select(query: Query): readonly Row[] {
    if (!this.#layout.has(query.table)) return [];
    const key = queryKey(query);
    const answer = this.#answers.get(key);
    if (answer) return answer.rows;
    if (this.#isClosed)
      throw new Error(`these rows of ${query.table} were not fetched, and their read is over`);
    this.#misses++;
    if (query.where.length === 0 && this.#asking !== 'sure') this.#asking = 'dropped';
    else this.lacking.set(key, query);
    return [];
  }

  #hasWhole(table: string): boolean {
    return this.#answers.has(queryKey({ table, where: [] }));
  }

  #fetchRow(table: string, uuid: string): void {
    if (isUuid(uuid) && !this.#fetched.has(table, uuid) && !this.#hasWhole(table))
      this.#select({ table, where: [['_uuid', '==', uuid]] });
  }

  #selectWhere(table: string, where: Where): readonly Row[] {
    const isHopeless = where.some(([column, , value]) => column === '_uuid' && !isUuid(value));
    return isHopeless ? [] : this.#select({ table, where });
  }

  /** The rows that meet the conditions, with their parents. */
  #fetchWhere(table: string, where: Where): readonly Row[] {
    const rows = this.#selectWhere(table, where);
    // Of a whole table, the parents are fetched whole too.
    const parents = where.length === 0 && rows.length > 0 ? this.#parentLinks(table) : [];
    const before = this.#misses;
    for (const parent of parents) this.#fetchWhere(parent.table, []);
    if (where.length > 0 || this.#misses === before) for (const { _uuid } of rows) this.#place(table, _uuid);
    return rows;
  }

  /** Fetches all that a row hangs from, since its key and unit may rest on that. */
  #place(table: string, uuid: string): void {
    if (this.#placed.has(uuid) || !this.#fetched.has(table, uuid)) return;
    const before = this.#misses;
    for (const parent of this.#parentLinks(table))
      for (const holder of this.uuidsWhere(parent.table, parent.column, uuid))
        this.#place(parent.table, holder);
    if (this.#misses === before) this.#placed.add(uuid);
  }

  #placeAll<Items extends readonly Entry<unknown>[]>(items: Items): Items {
    for (const { table, row } of items) this.#place(table, row._uuid);
    return items;
  }

  #parentLinks(table: string): NonNullable<TableRule['parent']>[] {
    return this.shape(table)?.ofTable.flatMap(({ rule }) => rule.parent ?? []) ?? [];
  }

  #fetchHolders(table: string, field: string, value: string): void {
    const [name, key] = parseField(field);
    const { shape, longLists = [] } = this.#layout.get(table) ?? {};
    const column = shape?.columns.get(name);
    if (!column || (this.#hasWhole(table) && !longLists.includes(name))) return;
    const { type } = column.value ?? column.key;
    if (type === 'uuid' && !isUuid(value)) return;

    if (type !== 'uuid' && type !== 'string') this.#select({ table, where: [] });
    else if (column.kind === 'set') {
      // A parent is asked for once, and not with each of its children.
      const where: Condition[] = [[name, 'includes', [value]]];
      for (const { _uuid } of this.#select({ table, where, holding: [name, value] }))
        this.#fetchRow(table, _uuid);
    } else {
      const condition: Condition =
        key === undefined ? [name, '==', value] : [name, 'includes', { [key]: value }];
      this.#select({ table, where: [condition] });
    }
  }

  #fetchOwned(table: string, unit: UnitKey): void {
    for (const { rule } of this.shape(table)?.ofTable ?? [])
      this.#fetchPlaces(table, rule, rule.placesOfUnit?.(unit));
  }

  #fetchPlaces(table: string, { parent }: TableRule, places = WHOLE_TABLE): void {
    for (const place of places) {
      if (Symbol.iterator in place) this.#fetchWhere(table, place);
      else if (parent) {
        const children = this.#parentsAt(parent.table, place).flatMap((row) => membersOf(row, parent.column));
        for (const uuid of children) this.#fetchRow(table, uuid);
      }
    }
  }

  #parentsAt(table: string, place: Exclude<Place, Where>): Row[] {
    if ('parentKey' in place) return this.withKey(table, place.parentKey).map(({ row }) => row);
    if ('parentWhere' in place)
      return this.#fetchWhere(table, place.parentWhere).flatMap(
        ({ _uuid }) => this.#inventory.withUuid(table, _uuid)[0]?.row ?? [],
      );
    this.#fetchOwned(table, place.parentUnit);
    const owned = this.#inventory.ownedBy(place.parentUnit).filter((item) => item.table === table);
    return owned.map(({ row }) => row);
  }

  /** Among twins, the one with the most references to it and from it stays. */
  #fetchUsage({ table, row }: Item): void {
    for (const { shape } of this.#layout.values()) {
      for (const { name, key } of shape.columns.values()) {
        if (key.refTable === table) this.#fetchHolders(shape.table, name, row._uuid);
        if (key.refTable && shape.table === table) membersOf(row, name);
      }
    }
  }
}

/** Asks what the comparison of a unit will: for its rows and their lists of children, and by key for their parents, holders and targets. */
export function askAround(inventory: InventoryView, unit: UnitKey): void {
  for (const item of inventory.ownedBy(unit)) {
    const { row, shape, parent } = item;
    for (const { name } of shape.childColumns) membersOf(row, name);
    for (const { table, column } of shape.strongReferrers) inventory.holders(table, column.name, row._uuid);
    const holders = shape.listedIn.flatMap(({ table, column }) =>
      inventory.holders(table, column, row._uuid),
    );
    const targets = shape.owned.flatMap(({ column: { name, key } }) =>
      key.refTable ? membersOf(row, name).map((uuid) => inventory.get(key.refTable ?? '', uuid)) : [],
    );
    for (const each of [item, parent, ...holders, ...targets])
      if (each?.key !== undefined) inventory.withKey(each.table, each.key);
  }
}
