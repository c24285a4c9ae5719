import { sql, type RawBuilder, type SqlBool } from 'kysely';

/**
 * Compares ids or addresses in two columns that no foreign key joins. Their collations may differ, but ASCII can
 * be compared with any. An index on `indexed` is still used.
 */
export function sameText(indexed: string, other: string): RawBuilder<SqlBool> {
  return sql`${sql.ref(indexed)} = convert(${sql.ref(other)} using ascii)`;
}
