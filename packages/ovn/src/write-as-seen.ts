// The one way to change northbound rows outside the sync's pipeline.
import { transact, type Client, type Values } from '@ovnkeeper/ovsdb';
import type { Northbound } from './generated/northbound.js';

/** @internal */
export interface RowEdit<Row> {
  seen: Row;
  values: Values<Row>;
  /** Further columns from which the values follow. */
  restsOn?: readonly (keyof Row & string)[];
}

/**
 * Updates rows in one transaction, if the columns that it writes or rests on are still as they were seen.
 * `decide` reads the replica, and is asked again when someone else came first.
 * @internal
 */
export function writeAsSeen<Table extends keyof Northbound>(
  { nb, lock, job }: { nb: { client: Client<Northbound> }; lock?: string | undefined; job?: string },
  table: Table,
  decide: () => readonly RowEdit<Northbound[Table]>[],
): Promise<void> {
  return transact(nb.client, (transaction) => {
    for (const { seen, values, restsOn = [] } of decide()) {
      const columns = [...Object.keys(values), ...restsOn] as (keyof typeof seen)[];
      const expected = Object.fromEntries(columns.map((column) => [column, seen[column]])) as typeof values;
      transaction.expect(table, seen._uuid, expected);
      transaction.update(table, seen._uuid, values);
    }
    if (lock && transaction.size > 0) transaction.assertLock(lock);
    if (job && transaction.size > 0) transaction.comment(job);
  });
}

/** The edit, if one is needed, that sets these keys of `external_ids`, and removes those that are undefined. @internal */
export function withExternalIds<Row extends { readonly external_ids: Readonly<Record<string, string>> }>(
  seen: Row,
  keys: Readonly<Record<string, string | undefined>>,
): RowEdit<Row>[] {
  if (Object.entries(keys).every(([key, value]) => seen.external_ids[key] === value)) return [];
  const entries = Object.entries({ ...seen.external_ids, ...keys }).filter(
    ([, value]) => value !== undefined,
  );
  return [{ seen, values: { external_ids: Object.fromEntries(entries) } as unknown as Values<Row> }];
}
