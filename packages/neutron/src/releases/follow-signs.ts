import type { Client, Index, MonitorSpec, Replica, WaitOptions } from '@ovnkeeper/ovsdb';
import type { Entry, Row } from '@ovnkeeper/revision-sync';
import { signColumns, type Rows } from './signs.js';

/** The rows that tell releases apart, for a program without the model's replica. They follow NB until `close`. */
export async function followSigns(client: Client, options?: WaitOptions): Promise<Rows & { close(): void }> {
  const spec = Object.entries(signColumns).map(([table, columns]) => [
    table,
    columns.filter((column) => client.schema.tables.get(table)?.columns.has(column)),
  ]);
  const replica: Replica = await client.monitor(Object.fromEntries(spec) as MonitorSpec, options);
  const indexes = new Map<string, Map<unknown, Index<Row>>>();
  return {
    search<R>(table: string, keysOf: (row: R) => Iterable<string>, value: string): Entry<R>[] {
      const ofTable = indexes.get(table) ?? new Map<unknown, Index<Row>>();
      const index = ofTable.get(keysOf) ?? replica.index(table, (row) => [...keysOf(row as R)]);
      indexes.set(table, ofTable.set(keysOf, index));
      return index
        .get(value)
        .map((row) => ({ table, row: row as R & Row, key: undefined, unit: undefined, parent: undefined }));
    },
    close: () => replica.close(),
  };
}
