// InnoDB locks every row that a statement passes over, and on a small table the optimizer prefers a scan to a
// list of keys. These statements name the primary key, so they lock the rows that are meant and no others.
import { sql, type RawBuilder } from 'kysely';
import { chunks } from '../db/bulk.js';
import type { Database, Tables } from '../db/tables/index.js';

/** The primary key, or its start: a list of values for one column, and one value for any other. */
type Keys = Readonly<Record<string, readonly (string | number)[] | string>>;

export function lockByKey<Row>(
  tx: Database,
  table: keyof Tables,
  keys: Keys,
  columns: readonly (keyof Row & string)[],
): Promise<Row[]> {
  const list = sql.join(columns.map((column) => sql.ref(column)));
  return forKeys(
    tx,
    table,
    keys,
    (from, where) => sql<Row>`select ${list} from ${from} where ${where} for update`,
  );
}

export async function updateByKey(
  tx: Database,
  table: keyof Tables,
  keys: Keys,
  set: RawBuilder<unknown>,
): Promise<void> {
  await forKeys(tx, table, keys, (from, where) => sql`update ${from} set ${set} where ${where}`);
}

export async function deleteByKey(
  tx: Database,
  table: keyof Tables,
  keys: Keys,
  only: RawBuilder<unknown> = sql`true`,
): Promise<void> {
  await forKeys(
    tx,
    table,
    keys,
    (from, where) => sql`delete ${sql.table(table)} from ${from} where ${where} and ${only}`,
  );
}

async function forKeys<Row>(
  tx: Database,
  table: keyof Tables,
  keys: Keys,
  statement: (from: RawBuilder<unknown>, where: RawBuilder<unknown>) => RawBuilder<Row>,
): Promise<Row[]> {
  const from = sql`${sql.table(table)} force index (primary)`;
  const rows: Row[] = [];
  for (const some of chunks(Object.values(keys).find((value) => typeof value !== 'string') ?? [])) {
    const conditions = Object.entries(keys).map(
      ([column, value]) => sql`${sql.ref(column)} in (${sql.val(typeof value === 'string' ? value : some)})`,
    );
    rows.push(...(await statement(from, sql.join(conditions, sql` and `)).execute(tx)).rows);
  }
  return rows;
}
