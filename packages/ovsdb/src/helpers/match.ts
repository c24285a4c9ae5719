// Finds rows by the values of some columns, through indexes that are built on first use.
import type { Index, Replica } from '../api/client.js';
import type { MapOf, Row, Value } from '../rows.js';
import { SchemaError } from '../errors.js';
import { columnOf, tableOf, type ColumnSchema } from '../schema.js';
import { asStored, entriesOf } from '../wire/encode.js';

export type Given = readonly (readonly [column: ColumnSchema, value: Value])[];

const indexesByReplica = new WeakMap<Replica, Map<string, Index>>();

/** Fails unless the replica holds the column. */
export function monitoredColumn(replica: Replica, table: string, name: string): ColumnSchema {
  const column = columnOf(tableOf(replica.client.schema, table), name);
  if (!replica.has(table, name)) throw new SchemaError(`${table}.${name} is not monitored`);
  return column;
}

/** A caller's values, checked and in the form in which rows hold them. */
export function readGiven(replica: Replica, table: string, values: object): Given {
  const schema = tableOf(replica.client.schema, table);
  return entriesOf(values, table).map(([name, value]) => {
    const column = monitoredColumn(replica, table, name);
    return [column, asStored(schema, column, value)];
  });
}

/** A map matches if it includes the given pairs; any other column if it is equal. */
export function rowsMatching(replica: Replica, table: string, key: Given): readonly Row[] {
  const fields = key.map(([{ name, kind }, value]) => ({
    name,
    mapKeys: kind === 'map' ? Object.keys(value as MapOf).sort() : undefined,
  }));
  const keyOf = (row: MapOf<Value>): string =>
    JSON.stringify(
      fields.map(({ name, mapKeys }) => mapKeys?.map((each) => (row[name] as MapOf)[each]) ?? row[name]),
      (_, item: unknown) => (typeof item === 'bigint' ? String(item) : item),
    );

  const indexes = indexesByReplica.get(replica) ?? new Map<string, Index>();
  const shape = JSON.stringify([table, fields]);
  const index = indexes.get(shape) ?? replica.index(table, (row) => [keyOf(row)]);
  indexesByReplica.set(replica, indexes.set(shape, index));
  return index.get(keyOf(Object.fromEntries(key.map(([{ name }, value]) => [name, value]))));
}
