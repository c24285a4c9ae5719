// What a user of the engine supplies: which rows are theirs, and what those rows should be.
import { shareAcrossCopies, type Where } from '@ovnkeeper/ovsdb';

/** Names a unit: the owner of some rows, which are compared and written together. */
export type UnitKey = `${string}:${string}` | 'global';

/** A replica row: optional columns are the value or undefined, sets are arrays, maps are records. */
export interface Row {
  readonly _uuid: string;
}

/** Names a row by its natural key, whether it exists yet or not. */
export class RowRef<Table extends string = string> {
  static {
    shareAcrossCopies(this, 'revision-sync/RowRef');
  }

  readonly table: Table;
  readonly key: string;

  constructor(table: Table, key: string) {
    this.table = table;
    this.key = key;
  }
}

/** Here and in the choices below, the type comes from the place that the result goes to, and checks the arguments. */
export function ref<Table extends string = string>(table: NoInfer<Table>, key: string): RowRef<Table> {
  return new RowRef(table, key);
}

/** A row as it was seen, with what the table's rule made of it. */
export interface Entry<R = Row> {
  readonly table: string;
  readonly row: R & Row;
  readonly key: string | undefined;
  /** Undefined for another owner's row, which is never deleted. */
  readonly unit: UnitKey | undefined;
  readonly parent: Entry | undefined;
}

/** Some rows of a table: those that meet all the conditions, or the children of some parents. It may hold too many. */
export type Place = Where | { parentKey: string } | { parentUnit: UnitKey } | { parentWhere: Where };

export interface TableRule<R = never> {
  /** The column through which rows of this table hang from a parent. List the parent's rule first. */
  parent?: { table: string; column: string };
  /**
   * The natural key, unique in the whole table. Give one to unmarked rows too where it can be told:
   * a desired row adopts the row that has its key, which repairs a lost marker.
   */
  key(row: R, parent: Entry | undefined): string | undefined;
  /** The unit that the row's markers name, or undefined if the row is not ours. */
  unit(row: R, parent: Entry | undefined): UnitKey | undefined;
  /** Where every row with this key is, for a plan that fetches only what it needs. Default: the whole table. */
  placesOfKey?(this: void, key: string): readonly Place[];
  /** The same for every row of this unit. Give `[]` for a unit that can have none. */
  placesOfUnit?(this: void, unit: UnitKey): readonly Place[];
  /** Sets of references that such a plan fetches only if it reads them. `key` and `unit` must not. */
  longLists?: readonly string[];
  /** Columns owned whole. Those that the server's schema lacks are ignored. */
  columns: readonly string[];
  /** Owned keys of shared map columns. Every other key is left alone. */
  keys?: Readonly<Record<string, readonly string[]>>;
  /** Other columns that rules or projections read. Only named columns are monitored. */
  reads?: readonly string[];
  /**
   * Makes equal texts identical before they are compared, by `column`, `column:key` or `column:*`.
   * It is applied to each element of a set, and only when the raw texts differ.
   */
  normalize?: Readonly<Record<string, (text: string) => string>>;
  /**
   * For root tables with no unique index: the fields (`column` or `column:key`) that make up the key.
   * An insert then fails if someone else has added a row with the same values.
   */
  lookup?: readonly string[];
  /** An unmarked row with the desired key satisfies the need as it is, instead of being adopted. */
  leaveUnmarked?: boolean;
  /** True for a row whose deletion rests on no marker, so that reports can show it apart. */
  lacksMarker?(row: R): boolean;
  /** Further rules for the table, as `mergeTables` sets them. A row follows the one that claims it; two claims block it. */
  others?: readonly TableRule[];
}

/** A set of references. Where holder and member are both ours, the member's unit owns the element. */
export interface LinkRule {
  table: string;
  column: string;
  /** A field of the member (`column:key`) from which the source's writer learns its memberships. No filter parts the two. */
  recordedIn?: string;
}

/** A value for which several answers are right. */
export class Choice<Value = unknown> {
  static {
    shareAcrossCopies(this, 'revision-sync/Choice');
  }

  readonly preferred: Value | undefined;
  readonly accepts: (present: unknown) => boolean;

  constructor(preferred: Value | undefined, accepts: (present: unknown) => boolean) {
    this.preferred = preferred;
    this.accepts = accepts;
  }
}

/** Whatever an existing row has is right, absence too. A new row gets `initial`. */
export function keep<Value = unknown>(initial?: NoInfer<Value>): Choice<Value> {
  return new Choice<Value>(initial, () => true);
}

/** Any of these is right (undefined stands for absent). Otherwise the first is written. */
export function oneOf<Value = unknown>(...values: NoInfer<Value | undefined>[]): Choice<Value> {
  return new Choice<Value>(values[0], (present) => values.includes(present as Value));
}

/** Keeps a present value that passes `accepts`; otherwise writes `preferred`. */
export function keepIf<Value = unknown>(
  accepts: (present: unknown) => boolean,
  preferred: NoInfer<Value | undefined>,
): Choice<Value> {
  return new Choice<Value>(preferred, accepts);
}

export interface DesiredRow {
  table: string;
  key: string;
  /** The UUID for a new row. By default it is derived from the table and the key. */
  uuid?: string;
  parent?: RowRef;
  /**
   * Owned columns and keys, in replica form; those left out or undefined are wanted empty.
   * A reference is a `RowRef`. A column's value, or a value in a map, may be a `Choice`.
   */
  values: Readonly<Record<string, unknown>>;
  /** Holders whose link column should list this row. */
  memberOf?: readonly { holder: RowRef; column: string }[];
  /** The source's revision, for rows that carry a stamp. A stamp alone is never drift. */
  revision?: number;
  /** How many rows with this key may exist, where the source's own writer makes several. Default 1. */
  copies?: number;
  /** The row is corrected if it exists, and not created if it does not. */
  optional?: boolean;
  /** The source may be about to drop it: add it to an existing parent only after a whole grace period. */
  doubtful?: boolean;
}

/** A record in the source saying that work is owed. It is settled once the unit is right. */
export interface Revision {
  type: string;
  id: string;
  revision: number | 'deleted';
}

export interface Desired {
  /** Parents before their children. A resource that is gone wants no rows. */
  rows: readonly DesiredRow[];
  /** The resource's own name, for people. */
  name?: string;
  /** Only those that are behind or deleted. */
  revisions?: readonly Revision[];
  /** When the source last changed the unit, in ms by the source's clock. Inserts for young units wait. */
  changedAt?: number;
  /** Units to look at as well when this one is behind or differs. Called only in scoped runs. */
  related?: () => Iterable<UnitKey>;
  /** The units whose rows this one refers to. A scoped run takes them in when a reference is missing. */
  needs?: () => Iterable<UnitKey>;
  /** Oddities that are reported and left alone. */
  warnings?: readonly string[];
}

/** The database's rows. A model gets them as they were before the source was read: they do not move under a plan. */
export interface Observed {
  /** Whether the server's schema has this table, or this column of it. */
  has(table: string, column?: string): boolean;
  /** The row with this natural key; ours before another owner's. */
  find<R = Row>(table: string, key: string): Entry<R> | undefined;
  get<R = Row>(table: string, uuid: string): Entry<R> | undefined;
  all<R = Row>(table: string): Iterable<Entry<R>>;
  ownedBy(unit: UnitKey): readonly Entry[];
  /** Rows whose reference `column` of `table` holds this UUID. */
  holders<R = Row>(table: string, column: string, uuid: string): Entry<R>[];
  /**
   * Rows for which `keysOf` gives `value`. The index lives as long as the function: define it once.
   * A plan that fetches only what it needs may leave out those not `within`, and is so spared the whole table.
   */
  search<R = Row>(
    table: string,
    keysOf: (row: R) => Iterable<string>,
    value: string,
    within?: readonly Place[],
  ): Entry<R>[];
  /** @internal Only where rows are fetched on demand: has the work in hand done again, after `fetch`. */
  readonly retryAfter?: (fetch: () => Promise<unknown>) => undefined;
}

/** One consistent read of the source. */
export interface Snapshot {
  /** The source's clock at the read, in ms. */
  now: number;
  /** After a read of everything: what `Model.version` would have said at that moment. */
  version?: string | undefined;
  /** After a read of everything: each unit that the source knows, deleted ones that owe work too. */
  units(): Iterable<UnitKey>;
  /** Pure. Throwing blocks the unit: it is reported and keeps its rows. */
  project(unit: UnitKey): Desired;
}

export interface Model {
  tables: Readonly<Record<string, TableRule>>;
  links: readonly LinkRule[];
  /** Where rows carry their revision. */
  stamp: { column: string; key: string };
  /** Kinds of unit (the text before the colon) in creation order. Refer only to earlier kinds. */
  order: readonly string[];
  /** With `convert`, old forms that the model would otherwise let stand are wanted in their present form. */
  load(
    scope: readonly UnitKey[] | 'all',
    observed: Observed,
    options?: { convert?: boolean | undefined },
  ): Promise<Snapshot>;
  /** Changes whenever a resource is made, changed or deleted. With it, a large rebuild of a quiet source is not read twice. */
  version?(): Promise<string>;
}

export interface RevisionStore {
  /** The units whose revisions are behind or deleted. */
  pending(observed: Observed): Promise<UnitKey[]>;
  /** Records that the work is done. Never lowers a number. */
  settle(revisions: readonly Revision[]): Promise<void>;
  /**
   * The units whose stamps may be ahead of the source, found more cheaply than by a plan of everything. Without it,
   * plans by key know an old copy only by the units that they have met. `observed` follows the database.
   */
  suspects?(observed: Observed): Promise<UnitKey[]>;
}
