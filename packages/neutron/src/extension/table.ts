// Table rules and desired rows, typed from the northbound schema.
import type { Northbound } from '@ovnkeeper/ovn';
import type { MapOf, Uuid } from '@ovnkeeper/ovsdb';
import type { Choice, DesiredRow, FieldRule, RowRef, TableRule } from '@ovnkeeper/revision-sync';

type TableName = keyof Northbound;
type ColumnOf<Table extends TableName> = Exclude<keyof Northbound[Table] & string, '_uuid'>;
type OwnedKeys<Table extends TableName> = {
  readonly [Column in ColumnOf<Table>]?: NonNullable<Northbound[Table][Column]> extends MapOf<unknown>
    ? readonly string[]
    : never;
};
type Field<Table extends TableName> = ColumnOf<Table> | `${ColumnOf<Table>}:${string}`;
type ParentColumn = { [Table in TableName]: { table: Table; column: ColumnOf<Table> } }[TableName];

/** A value, nothing, or a choice among those. */
export type Wanted<Value> = Value | undefined | Choice<Value>;

/** A reference is wanted by its target's natural key. */
type ByKey<Value> = Value extends readonly (infer Member)[]
  ? readonly ByKey<Member>[]
  : Value extends Uuid<infer Table>
    ? string extends Table
      ? Value
      : RowRef<Table>
    : Value;

type WantedColumn<Value, Key extends string> = [NonNullable<Value>] extends [MapOf<infer Item>]
  ? { readonly [Each in Key]?: Wanted<Item> } | undefined
  : Wanted<ByKey<NonNullable<Value>>>;

type OwnedValues<Table extends TableName, Columns extends ColumnOf<Table>, Keys extends OwnedKeys<Table>> = {
  readonly [Column in Columns | (keyof Keys & ColumnOf<Table>)]?: WantedColumn<
    Northbound[Table][Column],
    Keys extends Record<Column, readonly (infer Key extends string)[]> ? Key : string
  >;
};

interface FieldNames<Table extends TableName, Columns, Keys> {
  columns?: readonly Columns[];
  keys?: Keys & Record<Exclude<keyof Keys, ColumnOf<Table>>, never>;
  reads?: readonly ColumnOf<Table>[];
}

/** Some fields of a table's rows, and a maker of desired rows that have just those. */
export interface OwnedFields<Values = never> extends FieldRule {
  readonly table: string;
  row(key: string, values: Values, more?: Omit<DesiredRow, 'table' | 'key' | 'values'>): DesiredRow;
}

/** The same, with the rule that says which rows are ours. */
export type OwnedTable<Values = never> = OwnedFields<Values> & TableRule;

/** What `row()` takes: the owned columns and keys of `typeof someTable`. */
export type ValuesOf<Table extends OwnedFields> = Parameters<Table['row']>[1];

/**
 * Says which rows of a table are ours, and which of their fields. Only those fields compile in its rows.
 *
 * ```ts
 * const sets = ownTable('Address_Set', { key: (row) => row.name, unit: unitOfSet, columns: ['name', 'addresses'] });
 * sets.row('office', { name: 'office', addresses: ['192.0.2.0/24'] });
 * ```
 */
export function ownTable<
  Table extends TableName,
  const Columns extends ColumnOf<Table> = never,
  const Keys extends OwnedKeys<Table> = Record<never, never>,
>(
  table: Table,
  rule: TableRule<Northbound[Table]> &
    FieldNames<Table, Columns, Keys> & { parent?: ParentColumn; lookup?: readonly Field<Table>[] },
): OwnedTable<OwnedValues<Table, Columns, Keys>> {
  return { ...rule, ...ownFields<Table, Columns, Keys>(table, rule) };
}

/** Names fields that an extension owns in rows that are Neutron's. */
export function ownFields<
  Table extends TableName,
  const Columns extends ColumnOf<Table> = never,
  const Keys extends OwnedKeys<Table> = Record<never, never>,
>(
  table: Table,
  fields: FieldRule & FieldNames<Table, Columns, Keys>,
): OwnedFields<OwnedValues<Table, Columns, Keys>> {
  return { ...fields, table, row: (key, values, more) => ({ table, key, values, ...more }) };
}

/** Whether a wanted value is a map: not a set, a reference or a choice. */
export function isMap(value: unknown): value is Record<string, unknown> {
  return value instanceof Object
    ? Object.getPrototypeOf(value) === Object.prototype
    : typeof value === 'object' && value !== null;
}
