// How rows, values and conditions look to a user of the package.
// The `~` properties exist only for the compiler. As strings, unlike symbols, they match in every copy of the package.

/** A row's UUID. A plain string fits anywhere; the UUID of another table's row does not. */
export type Uuid<Table extends string = string> = string & { readonly '~table'?: Table };

/** A 64-bit integer: a number whenever that is exact, otherwise a bigint. */
export type Integer = number | bigint;

export type Atom = string | number | bigint | boolean;

/** A map column. It inherits nothing, so any text is a key like any other, `constructor` included. */
export type MapOf<V = string> = { readonly [key: string]: V };

/** An optional column is an atom or undefined, a set is a sorted array, a map is a record. */
export type Value = Atom | undefined | readonly Atom[] | MapOf<Atom>;

/** A row of any table. */
export type Row = { readonly _uuid: string; readonly [column: string]: Value };

/** Row types by table name. Any generated database fits, and it serves for untyped use. */
export type Tables = { readonly [table: string]: Row };

/** Names a database and carries its row types. `{ name }` alone gives an untyped client. */
export interface Database<T extends Tables = Tables> {
  readonly name: string;
  /** By table, the columns that the types know, for checking names without a server. Without `_uuid`. */
  readonly columns?: { readonly [table: string]: readonly string[] };
  readonly '~tables'?: T;
}

export type NameIn<T> = keyof T & string;

/** Some columns of a row. Undefined clears an optional column. */
export type Values<R> = { readonly [C in keyof R as Exclude<C, '_uuid'>]?: R[C] };

export type Operator = '==' | '!=' | '<' | '<=' | '>' | '>=' | 'includes' | 'excludes';

export type Mutator = '+=' | '-=' | '*=' | '/=' | '%=' | 'insert' | 'delete';

/** For example `['name', '==', 'sw0']` or `['external_ids', 'includes', { owner: 'me' }]`. */
export type Condition<R = Row> = {
  [C in NameIn<R>]: readonly [column: C, operator: Operator, value: R[C]];
}[NameIn<R>];

/** Conditions that must all hold. An empty list matches every row. */
export type Where<R = Row> = readonly Condition<R>[];

export interface WaitOptions {
  signal?: AbortSignal | undefined;
  /** `Infinity` waits for ever. */
  timeoutMs?: number | undefined;
}
