import { sql, type SelectQueryBuilder, type SqlBool, type StringReference } from 'kysely';

/** Which resources to read. */
export type Selection = readonly string[] | 'all';

/** Keeps statements small, and lists below the length at which MariaDB turns them into subqueries. */
const IDS_PER_QUERY = 900;

/** @internal */
export function* chunks<Item>(items: readonly Item[], size = IDS_PER_QUERY): Generator<Item[]> {
  for (let start = 0; start < items.length; start += size) yield items.slice(start, start + size);
}

/** The query's rows whose `column` is one of `ids`. An empty selection costs no query. */
export async function rowsWhere<DB, Table extends keyof DB, Row>(
  query: SelectQueryBuilder<DB, Table, Row>,
  column: StringReference<DB, Table>,
  ids: Selection,
): Promise<Row[]> {
  if (ids === 'all') return (await query.execute()) as Row[];
  const parts: Row[][] = [];
  for (const some of chunks([...new Set(ids)])) {
    // mysql2 expands an array into a list, which is cheaper than a parameter for each id.
    const condition = sql<SqlBool>`${sql.ref(column)} in (${sql.val(some)})`;
    parts.push((await query.where(condition).execute()) as Row[]);
  }
  return parts.flat();
}

/** A selection that follows from another: everything if that was everything, else `ids()`. */
export function narrowed(parent: Selection, ids: () => Iterable<string | null | undefined>): Selection {
  return parent === 'all' ? 'all' : [...ids()].filter((id) => typeof id === 'string');
}

export function groupBy<Item, Key>(items: Iterable<Item>, keyOf: (item: Item) => Key): Map<Key, Item[]> {
  const groups = new Map<Key, Item[]>();
  for (const item of items) {
    const key = keyOf(item);
    const group = groups.get(key);
    if (group) group.push(item);
    else groups.set(key, [item]);
  }
  return groups;
}

/** Select these after joining `standardattributes`. `changedAt` is in ms by the database's clock. */
export const revisionColumns = [
  sql<number>`standardattributes.revision_number`.as('revision'),
  sql<number>`cast(unix_timestamp(coalesce(standardattributes.updated_at, standardattributes.created_at, '1970-01-02')) * 1000 as signed)`.as(
    'changedAt',
  ),
] as const;
