const WRITES = ['insert', 'update', 'mutate', 'delete'];

/** An operation as it is sent: RFC 7047, section 5.2. */
interface Operation {
  op: string;
  table?: string;
  where?: [column: string, test: string, value: unknown][];
  row?: Record<string, unknown>;
  mutations?: [column: string, mutator: string, value: unknown][];
}

/** The writes of a transaction, one phrase each, such as `update NAT where _uuid == 5f3c: external_mac=[]`. */
export function describeOperations(operations: readonly object[]): string[] {
  return (operations as Operation[])
    .filter(({ op }) => WRITES.includes(op))
    .map(({ op, table, where = [], row = {}, mutations = [] }) => {
      const changes = [
        ...Object.entries(row).map(([column, value]) => `${column}=${describeValue(value)}`),
        ...mutations.map(describeClause),
      ];
      const rows = where.length > 0 ? ` where ${where.map(describeClause).join(' and ')}` : '';
      return `${op} ${table}${rows}${changes.length > 0 ? ': ' : ''}${changes.join(', ')}`;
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
