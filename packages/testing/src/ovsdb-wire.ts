// A deliberately separate, minimal OVSDB client: tests must not judge the product with the product.
import { connect } from 'node:net';

export type Atom = string | number | boolean;

export interface Schema {
  name: string;
  tables: Record<string, { isRoot?: boolean; columns: Record<string, { type: ColumnType }> }>;
}

type BaseType = string | { type: string; refTable?: string; refType?: string };
export type ColumnType =
  string | { key: BaseType; value?: BaseType; min?: number; max?: number | 'unlimited' };

/** Optional columns are the value or undefined, sets are arrays, maps are records. */
// oxlint-disable-next-line typescript/no-explicit-any -- tests read any column of any table
export type PlainRow = { _uuid: string } & Record<string, any>;

export const wire = {
  uuid: (id: string): unknown => ['uuid', id],
  set: (...members: unknown[]): unknown => ['set', members],
  map: (pairs: Record<string, unknown>): unknown => ['map', Object.entries(pairs)],
  whereUuid: (id: string): unknown => [['_uuid', '==', ['uuid', id]]],
};

/**
 * One JSON-RPC call on a connection of its own, to a `unix:` or IPv4 `tcp:` remote.
 * @internal
 */
export async function call<Result>(remote: string, method: string, params: unknown[]): Promise<Result> {
  const [scheme, place = '', port] = remote.split(':');
  const socket = scheme === 'unix' ? connect(place) : connect(Number(port), place);
  socket.setEncoding('utf8').write(JSON.stringify({ id: 0, method, params }));
  let text = '';
  for await (const chunk of socket as AsyncIterable<string>) {
    text += chunk;
    const reply = chunk.endsWith('}') ? parseIfComplete<Result>(text) : undefined;
    if (reply?.error) throw new Error(`${method}: ${JSON.stringify(reply.error)}`);
    if (reply) return reply.result;
  }
  throw new Error(`${remote} closed the connection`);
}

function parseIfComplete<Result>(text: string): { result: Result; error: unknown } | undefined {
  try {
    return JSON.parse(text) as { result: Result; error: unknown };
  } catch {
    return undefined;
  }
}

const atom = (value: unknown): Atom => (Array.isArray(value) ? value[1] : value) as Atom;

export function decode(value: unknown, type: ColumnType): unknown {
  if (typeof type === 'string') return atom(value);
  const [tag, content] = Array.isArray(value) ? (value as [string, unknown[]]) : [];
  if (tag === 'map') {
    return Object.fromEntries((content as unknown[][]).map(([key, item]) => [atom(key), atom(item)]));
  }
  const members = tag === 'set' ? (content ?? []).map(atom) : [atom(value)];
  return (type.max ?? 1) === 1 ? members[0] : members;
}
