import type { MapOf, Replica, Row } from '@ovnkeeper/ovsdb';

const WRITES = ['insert', 'update', 'mutate', 'delete'];

/** An operation as it is sent: RFC 7047, section 5.2. */
interface Operation {
  op: string;
  table?: string;
  where?: [column: string, test: string, value: unknown][];
  row?: Record<string, unknown>;
  mutations?: [column: string, mutator: string, value: unknown][];
}

/**
 * The writes of a transaction, one phrase each, such as `update NAT 5f3c...: external_mac=[]`. A row that the
 * replica has goes by its name, and of its maps only the keys that change are shown.
 */
export function describeOperations(operations: readonly object[], replica: Replica | undefined): string[] {
  return (operations as Operation[])
    .filter(({ op }) => WRITES.includes(op))
    .map(({ op, table = '', where = [], row = {}, mutations = [] }) => {
      const uuid = where.length === 1 && where[0]?.[0] === '_uuid' ? describeValue(where[0][2]) : undefined;
      const present = uuid && replica?.has(table) ? replica.get(table, uuid) : undefined;
      const name = typeof present?.name === 'string' && present.name !== '' ? present.name : uuid;
      const which = name ?? (where.length > 0 ? `where ${where.map(describeClause).join(' and ')}` : '');
      const changes = [
        ...Object.entries(row).flatMap(([column, value]) => describeColumn(column, value, present)),
        ...mutations.map(describeClause),
      ];
      return [`${op} ${table} ${which}`.trim(), ...(changes.length > 0 ? [changes.join(', ')] : [])].join(
        ': ',
      );
    });
}

function describeColumn(column: string, value: unknown, present: Row | undefined): string[] {
  const isMap = Array.isArray(value) && value[0] === 'map';
  const before = isMap ? (present?.[column] as MapOf<unknown> | undefined) : undefined;
  if (!before) return [`${column}=${describeValue(value)}`];
  const after = new Map(
    (value as [string, unknown[][]])[1].map(([key, item]) => [describeValue(key), describeValue(item)]),
  );
  return [...new Set([...Object.keys(before), ...after.keys()])].flatMap((key) => {
    const [from, to] = [key in before ? describeValue(before[key]) : '(none)', after.get(key) ?? '(none)'];
    return from === to ? [] : `${column}:${key} ${from} -> ${to}`;
  });
}

function describeClause([column, verb, value]: [string, string, unknown]): string {
  return `${column} ${verb} ${describeValue(value)}`;
}

function describeValue(value: unknown): string {
  if (!Array.isArray(value)) return String(value);
  const [tag, content] = value as [string, unknown];
  if (tag === 'set') return `[${(content as unknown[]).map(describeValue).join(' ')}]`;
  if (tag !== 'map') return String(content);
  return `{${(content as unknown[][]).map((pair) => pair.map(describeValue).join('=')).join(' ')}}`;
}
