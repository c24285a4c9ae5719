import type { LogRecord } from './log-format.js';

/** In characters of JSON. Syslog and most shippers cut a line at 8 KB or less. */
const LONGEST_RECORD = 4000;
const LEAST_ROOM = 100;

/** Cuts a large record's lists and texts, and says by how much. Debug records stay whole. */
export function shortenRecord(record: LogRecord, length: number): LogRecord {
  if (length <= LONGEST_RECORD || record.level === 'debug') return record;
  return shorten(record, LONGEST_RECORD) as LogRecord;
}

function shorten(value: unknown, room: number): unknown {
  if (sizeOf(value) <= room) return value;
  if (typeof value === 'string') {
    const kept = Math.floor((value.length * room) / sizeOf(value));
    return `${value.slice(0, kept)}... (${value.length - kept} more characters)`;
  }
  if (Array.isArray(value)) return shortenList(value, room);

  // The small fields stay whole, and the large ones share what is left.
  const all = Object.entries(value as object);
  const entries = all.slice(0, Math.max(Math.floor(room / LEAST_ROOM), 1));
  const large = entries.filter(([, item]) => sizeOf(item) > LEAST_ROOM);
  const left = room - sizeOf(entries.filter((entry) => !large.includes(entry)));
  const share = Math.max(left / large.length, LEAST_ROOM);
  const kept = Object.fromEntries(
    entries.map(([key, item]) => [key.slice(0, LEAST_ROOM), shorten(item, share)]),
  );
  return all.length > entries.length ? { ...kept, '...': `${all.length - entries.length} more` } : kept;
}

function shortenList(items: readonly unknown[], room: number): unknown[] {
  const kept = [shorten(items[0], room)];
  let used = sizeOf(kept);
  while (kept.length < items.length && (used += sizeOf(items[kept.length]) + 1) <= room)
    kept.push(items[kept.length]);
  return kept.length < items.length ? [...kept, `... ${items.length - kept.length} more`] : kept;
}

function sizeOf(value: unknown): number {
  return JSON.stringify(value).length;
}
