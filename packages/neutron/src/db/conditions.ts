import { sql, type RawBuilder, type SelectQueryBuilder } from 'kysely';

/** By the database's clock. Neutron's columns hold UTC with no zone. */
export function secondsAgo(seconds: number): RawBuilder<Date> {
  return sql<Date>`utc_timestamp() - interval ${seconds} second`;
}

/** Filters as Neutron's plugins take them: for each column, the values that it may have. */
export type Filters = Readonly<Record<string, readonly unknown[] | null | undefined>>;

export async function rowsLike<DB, Table extends keyof DB, Row>(
  query: SelectQueryBuilder<DB, Table, Row>,
  table: Table & string,
  filters: Filters,
): Promise<Row[]> {
  for (const [column, values] of Object.entries(filters)) {
    if (values?.length === 0) return [];
    if (values) query = query.where(sql.ref(`${table}.${column}`), 'in', values);
  }
  return (await query.execute()) as Row[];
}
