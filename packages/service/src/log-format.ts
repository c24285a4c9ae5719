import { messageWithCauses, redact, terminalSafe } from './text.js';

export type Level = 'debug' | 'info' | 'warn' | 'error';

export interface LogRecord {
  readonly level: Level;
  readonly time: string;
  readonly pid: number;
  readonly name: string;
  readonly msg?: string;
  readonly [field: string]: unknown;
}

const reservedFields = ['level', 'time', 'pid', 'name', 'msg'];
const secretField = /(password|passwd|secret|token|authorization|signature)$/i;
const maxDepth = 8;

/** A caller's `name` or `level` gets an underscore in the record, so that it does not replace the record's own. */
export function recordedName(field: string): string {
  return reservedFields.includes(field) ? `${field}_` : field;
}

/** In a line of text the record's own fields have no names, so nothing clashes. */
function givenName(field: string): string {
  return reservedFields.find((reserved) => recordedName(reserved) === field) ?? field;
}

/** A copy that is fit to be logged: plain data, with no secret in it. */
export function scrub(value: unknown, secrets: readonly string[], depth = 0): unknown {
  if (typeof value === 'string') return redact(value, secrets);
  if (typeof value !== 'object' || value === null || value instanceof Date) return value;
  // Drivers hang queries and connection settings on their errors, so only the message is kept.
  if (value instanceof Error) return redact(messageWithCauses(value), secrets);
  if (value instanceof URL) return redact(value.href, secrets);
  if (ArrayBuffer.isView(value)) return `[${value.byteLength} bytes]`;
  if (depth === maxDepth) return '[...]';
  if (Array.isArray(value) || value instanceof Set) {
    return Array.from(value, (item) => scrub(item, secrets, depth + 1));
  }
  const entries: [unknown, unknown][] = value instanceof Map ? [...value] : Object.entries(value);
  return Object.fromEntries(
    entries.map(([key, item]) => [
      key,
      secretField.test(String(key)) ? '****' : scrub(item, secrets, depth + 1),
    ]),
  );
}

const levelNames = { debug: 'DEBUG', info: 'INFO', warn: 'WARNING', error: 'ERROR' };

/** Starts as oslo.log's lines do, so that existing log shippers find time and level; then `name=value` fields. */
export function formatText({ level, time, pid, name, msg = '', ...fields }: LogRecord): string {
  const pairs = Object.entries(fields).map(([key, value]) => ` ${givenName(key)}=${formatField(value)}`);
  const head = `${localTime(new Date(time))} ${pid} ${levelNames[level]} ${name} [-]`;
  return `${terminalSafe(`${head} ${msg}${pairs.join('')}`)}\n`;
}

/** The prefix from which the journal takes a line's priority. */
export function journalPrefix(level: Level): string {
  return `<${{ debug: 7, info: 6, warn: 4, error: 3 }[level]}>`;
}

function formatField(value: unknown): string {
  return typeof value === 'string' && /^[^\s"=]+$/.test(value) ? value : JSON.stringify(value);
}

function localTime(date: Date): string {
  const shifted = new Date(date.getTime() - date.getTimezoneOffset() * 60_000);
  return shifted.toISOString().replace('T', ' ').slice(0, -1);
}
