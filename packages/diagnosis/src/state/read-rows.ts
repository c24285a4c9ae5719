import type { Client, Condition, Tables } from '@ovnkeeper/ovsdb';

/** As for a transaction. A monitor would wait for ever for a server that has gone. */
export const LONGEST_READ_MS = 180_000;

/** The rows that meet any of the conditions. A monitor finds them in one pass, where each `select` would scan the table. */
export async function readRows<
  T extends Tables,
  Table extends keyof T & string,
  Column extends keyof T[Table] & string,
>(
  client: Client<T>,
  table: Table,
  columns: readonly Column[],
  anyOf?: readonly Condition<T[Table]>[],
): Promise<readonly Pick<T[Table], Column | '_uuid'>[]> {
  if (anyOf?.length === 0) return [];
  const spec = { [table]: { columns, ...(anyOf && { anyOf }) } };
  const replica = await (client as unknown as Client).monitor(spec as never, { timeoutMs: LONGEST_READ_MS });
  const rows = replica.rows(table as never);
  replica.close();
  return rows as never;
}

export function equalTo<const Column extends string, Value>(
  column: Column,
  values: Iterable<Value>,
): [Column, '==', Value][] {
  return [...new Set(values)].map((value) => [column, '==', value]);
}
