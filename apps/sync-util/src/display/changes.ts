import type { Change, Json } from '@ovnkeeper/revision-sync';

/** One thing to say about a resource. Its texts are not yet safe for a terminal. */
export interface Item {
  sign: '+' | '-' | '~' | '!';
  text: string;
  values?: { from: string; to: string };
  /** The columns of a row that comes or goes. */
  columns?: string[];
}

/** A row that is about to be inserted can be looked at afterwards, so `writes` leaves its columns out. */
export function describeChange(change: Change, writes: boolean): Item {
  const row = `${change.table} ${change.key}`;
  switch (change.kind) {
    case 'insert':
      return writes ? { sign: '+', text: row } : { sign: '+', text: row, columns: columnsOf(change.row) };
    case 'delete':
      return { sign: '-', text: row, columns: columnsOf(change.row) };
    case 'update':
      return {
        sign: '~',
        text: `${row} ${change.field}`,
        values: { from: show(change.from), to: show(change.to) },
      };
    case 'move':
      return { sign: '~', text: `${row} parent`, values: { from: show(change.from), to: show(change.to) } };
    case 'link':
      return { sign: '+', text: `${row} joins ${change.holder.table} ${change.holder.key}` };
    case 'unlink':
      return { sign: '-', text: `${row} leaves ${change.holder.table} ${change.holder.key}` };
  }
}

function show(value: Json): string {
  return value === null ? '(none)' : JSON.stringify(value);
}

function columnsOf(row: Record<string, Json>): string[] {
  const columns: string[] = [];
  for (const name in row) {
    const text = show(row[name] ?? null);
    if (text !== '""' && text !== '[]' && text !== '{}') columns.push(`${name}=${text}`);
  }
  return columns;
}
