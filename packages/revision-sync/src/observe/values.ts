// Column values in replica form, handled without knowing their table.
import type { Atom, ColumnSchema, MapOf, Row, Value } from '@ovnkeeper/ovsdb';
import type { Json } from '../plan.js';

const NO_MEMBERS: readonly never[] = [];
const EMPTY_ATOMS = { string: '', integer: 0, real: 0, boolean: false, uuid: undefined };

export function emptyValue(column: ColumnSchema): Value {
  if (column.kind === 'scalar') return EMPTY_ATOMS[column.key.type];
  if (column.kind === 'set') return NO_MEMBERS;
  return column.kind === 'map' ? {} : undefined;
}

/** The UUIDs in a reference column, be it optional or a set. */
export function membersOf(row: Row | undefined, column: string): readonly string[] {
  const value = row?.[column];
  if (value === undefined) return NO_MEMBERS;
  return (Array.isArray(value) ? value : [value]) as readonly string[];
}

/** A column, or one key of it. */
export function valueAt(row: Row, column: string, key?: string): Value {
  return key === undefined ? row[column] : (row[column] as MapOf<Atom> | undefined)?.[key];
}

/** Splits `column` or `column:key`. The key may hold colons itself. */
export function parseField(field: string): [column: string, key: string | undefined] {
  const colon = field.indexOf(':');
  return colon < 0 ? [field, undefined] : [field.slice(0, colon), field.slice(colon + 1)];
}

export function sameMembers(left: readonly unknown[], right: readonly unknown[]): boolean {
  if (left.length === right.length && left.every((member, index) => member === right[index])) return true;
  const leftSet = new Set(left);
  const rightSet = new Set(right);
  return leftSet.size === rightSet.size && left.every((member) => rightSet.has(member));
}

/** Quick for sorted sets that differ in few members. */
export function compareMembers(
  before: readonly string[],
  after: readonly string[],
): Record<'lost' | 'gained', readonly string[]> {
  const [lost, gained] = [new Set<string>(), new Set<string>()];
  for (let left = 0, right = 0; left < before.length || right < after.length;) {
    const [old, present] = [before[left], after[right]];
    if (old === present) [left, right] = [left + 1, right + 1];
    else if (present === undefined || (old !== undefined && old < present))
      lost.add(before[left++] as string);
    else gained.add(after[right++] as string);
  }
  // Where the order is another, a member that stays can turn up in both.
  return { lost: [...lost].filter((member) => !gained.delete(member)), gained: [...gained] };
}

export function sameValue(left: Value, right: Value): boolean {
  if (typeof left !== 'object' || typeof right !== 'object') return left === right;
  if (Array.isArray(left) && Array.isArray(right)) return sameMembers(left, right);
  const pairs = Object.entries(left);
  return (
    pairs.length === Object.keys(right).length &&
    pairs.every(([key, item]) => (right as MapOf<Atom>)[key] === item)
  );
}

export function isEmpty(value: Value): boolean {
  return (
    value === undefined || value === '' || (typeof value === 'object' && Object.keys(value).length === 0)
  );
}

/** Absence becomes null, and an integer too large for a number becomes its digits. */
export function toJson(value: Value): Json {
  if (typeof value === 'bigint') return String(value);
  if (typeof value !== 'object') return value ?? null;
  if (!Object.values(value).some((item) => typeof item === 'bigint')) return value as Json;
  if (Array.isArray(value)) return value.map(toJson);
  return Object.fromEntries(Object.entries(value as MapOf<Atom>).map(([key, item]) => [key, toJson(item)]));
}

export function fromJson(json: Json, column: ColumnSchema): Value {
  const integers = (column.value ?? column.key).type === 'integer';
  const atom = (item: Json): Atom => (integers && typeof item === 'string' ? BigInt(item) : (item as Atom));
  if (json === null) return undefined;
  if (typeof json !== 'object') return atom(json);
  if (Array.isArray(json)) return json.map(atom);
  return Object.fromEntries(Object.entries(json).map(([key, item]) => [key, atom(item)]));
}
