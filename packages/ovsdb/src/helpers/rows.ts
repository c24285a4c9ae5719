import type { Change, Replica } from '../api/client.js';
import type { MapOf, NameIn, Row, Tables, Uuid, Value, Values } from '../rows.js';
import { SchemaError } from '../errors.js';
import { tableOf } from '../schema.js';
import { sameValue } from '../wire/decode.js';
import { monitoredColumn, readGiven, rowsMatching } from './match.js';

/** The rows that a column's value refers to. `never` unless it is a reference to one of the tables `T`. */
export type Referenced<T extends Tables, V> = string extends keyof T
  ? Row
  : V extends Uuid<infer Table>
    ? T[Table & keyof T]
    : V extends readonly (infer M)[] | MapOf<infer M>
      ? Referenced<T, M>
      : never;

/** The row with these values in the columns of one of the schema's unique indexes, such as `{ name }`. */
export function findRow<T extends Tables, K extends NameIn<T>>(
  replica: Replica<T, Tables>,
  table: K,
  key: Values<T[K]>,
): T[K] | undefined {
  const { indexes } = tableOf(replica.client.schema, table);
  const given = readGiven(replica, table, key);
  const names = given.map(([{ name }]) => name);
  if (
    !indexes.some((index) => index.length === names.length && index.every((name) => names.includes(name)))
  ) {
    const known = indexes.map((index) => index.join(' + ')).join(', or by ') || 'nothing';
    throw new SchemaError(`${table} is unique by ${known}, not by ${names.join(' + ')}: use replica.index`);
  }
  return rowsMatching(replica, table, given).find((row) =>
    given.every(([{ name }, value]) => sameValue(row[name], value)),
  ) as T[K] | undefined;
}

/**
 * The rows that a column of `row` refers to; of a map, its values if they are references, else its keys.
 * Their table must be monitored. Rows that the monitor's conditions leave out are left out here too.
 */
export function follow<T extends Tables, K extends NameIn<T>, C extends NameIn<T[K]>>(
  replica: Replica<T, Tables>,
  table: K,
  row: T[K],
  column: C,
): Referenced<T, T[K][C]>[] {
  const { kind, key, value } = monitoredColumn(replica, table, column);
  const target = value?.refTable ?? key.refTable;
  if (target === undefined) throw new SchemaError(`${table}.${column} is not a reference`);
  if (!replica.has(target))
    throw new SchemaError(`${table}.${column} refers to ${target}, which is not monitored`);
  const held: Value = row[column];
  const inMap = value?.refTable ? Object.values : Object.keys;
  const uuids = (kind === 'map' ? inMap(held as MapOf) : [held ?? []].flat()) as string[];
  return uuids.flatMap((uuid) => replica.get(target, uuid) ?? []) as Referenced<T, T[K][C]>[];
}

/** The monitored columns whose values differ. For an insert or a delete, all of them. */
export function changedColumns<R extends Row>({
  kind,
  row,
  previous,
}: Change<R>): Exclude<NameIn<R>, '_uuid'>[] {
  // After a schema conversion the two rows may have different columns.
  return Object.keys({ ...previous, ...row }).filter(
    (name) => name !== '_uuid' && (kind !== 'update' || !sameValue(row[name], previous[name])),
  ) as Exclude<NameIn<R>, '_uuid'>[];
}
