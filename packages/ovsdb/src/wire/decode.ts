// From the protocol's JSON to frozen values. Anything of the wrong type throws.
import type { Atom, MapOf, Value } from '../rows.js';
import type { AtomType, ColumnSchema } from '../schema.js';
import { excerpt } from './json.js';
import type { TextPool } from './text-pool.js';

export const ZERO_UUID = '00000000-0000-0000-0000-000000000000';

const DEFAULT_ATOMS = { integer: 0, real: 0, boolean: false, string: '', uuid: ZERO_UUID };

/** JSON.parse keeps one copy of each text up to this long. */
const SHARED_BY_PARSER = 10;

// With no prototype at all, V8 would make each map a hash table, several times the size.
const INHERITS_NOTHING = Object.freeze(Object.create(null) as object);
const EMPTY_SET: readonly Atom[] = Object.freeze([]);
const EMPTY_MAP: MapOf<Atom> = Object.freeze(newMap());

function newMap(): Record<string, Atom> {
  return Object.create(INHERITS_NOTHING) as Record<string, Atom>;
}

/** What a column holds when the server leaves it out of a row. */
export function defaultValue({ kind, key, value, min }: ColumnSchema): Value {
  const atom = DEFAULT_ATOMS[key.type];
  if (kind === 'scalar') return atom;
  if (kind === 'optional') return undefined;
  if (!value) return min === 0 ? EMPTY_SET : Object.freeze([atom]);
  if (min === 0) return EMPTY_MAP;
  return Object.freeze(Object.assign(newMap(), { [String(atom)]: DEFAULT_ATOMS[value.type] }));
}

export function decodeValue(column: ColumnSchema, json: unknown, pool?: TextPool): Value {
  switch (column.kind) {
    case 'scalar':
    case 'optional':
      return decodeSingle(column, json, pool);
    case 'set':
      return finishSet(decodeMembers(column.key, json, pool));
    case 'map':
      return decodeMap(column, json, pool);
  }
}

/** Applies what a `modify` says about a column: a difference if it can hold several atoms, else its value. */
export function applyDifference(column: ColumnSchema, old: Value, json: unknown): Value {
  if (column.max === 1) return decodeValue(column, json);
  if (column.kind === 'map') return patchMap(column, old as MapOf<Atom>, json);
  return patchSet(old as readonly Atom[], finishSet(decodeMembers(column.key, json)));
}

export function sameValue(left: Value, right: Value): boolean {
  if (left === right) return true;
  if (typeof left !== 'object' || typeof right !== 'object') return false;
  if (Array.isArray(left) && Array.isArray(right)) {
    return left.length === right.length && left.every((member, index) => member === right[index]);
  }
  return (
    Array.isArray(left) === Array.isArray(right) && sameEntries(left as MapOf<Atom>, right as MapOf<Atom>)
  );
}

/** Compares two maps, or two rows. */
export function sameEntries(left: MapOf<Value>, right: MapOf<Value>): boolean {
  const keys = Object.keys(left);
  return (
    keys.length === Object.keys(right).length &&
    keys.every((key) => key in right && sameValue(left[key], right[key]))
  );
}

function decodeAtom({ type }: AtomType, json: unknown, pool?: TextPool): Atom {
  if (type === 'string') {
    if (typeof json === 'string') return pool && json.length > SHARED_BY_PARSER ? pool.share(json) : json;
  } else if (type === 'boolean') {
    if (typeof json === 'boolean') return json;
  } else if (type === 'uuid') {
    if (Array.isArray(json) && json[0] === 'uuid' && typeof json[1] === 'string')
      return pool ? pool.share(json[1]) : json[1];
  } else if (type === 'integer') {
    if (Number.isSafeInteger(json) || typeof json === 'bigint') return json as Atom;
  } else if (typeof json === 'number' || typeof json === 'bigint') {
    return Number(json);
  }
  throw new Error(`${excerpt(json)} is not a valid ${type}`);
}

function isTagged(tag: 'set' | 'map', json: unknown): json is [string, unknown[]] {
  return Array.isArray(json) && json[0] === tag && Array.isArray(json[1]);
}

function decodeSingle(
  { kind, key }: ColumnSchema,
  json: unknown,
  pool: TextPool | undefined,
): Atom | undefined {
  if (!isTagged('set', json)) return decodeAtom(key, json, pool);
  const member = json[1][0];
  if (json[1].length > 1) throw new Error(`${excerpt(json)} is more than one value`);
  return member === undefined && kind === 'optional' ? undefined : decodeAtom(key, member, pool);
}

function decodeMembers(type: AtomType, json: unknown, pool?: TextPool): Atom[] {
  return isTagged('set', json)
    ? json[1].map((member) => decodeAtom(type, member, pool))
    : [decodeAtom(type, json, pool)];
}

function finishSet(members: Atom[]): readonly Atom[] {
  if (members.length === 0) return EMPTY_SET;
  if (members.length > 1) members.sort((left, right) => (left < right ? -1 : 1));
  return Object.freeze(members);
}

/** Merges two sorted sets, dropping what is in both. Few members are compared: a port group may hold a whole cloud. */
function patchSet(old: readonly Atom[], toggled: readonly Atom[]): readonly Atom[] {
  const members: Atom[] = [];
  let next = 0;
  for (const member of toggled) {
    const place = firstNotBelow(old, member, next);
    while (next < place) members.push(old[next++]!);
    if (old[next] === member) next++;
    else members.push(member);
  }
  while (next < old.length) members.push(old[next++]!);
  return members.length === 0 ? EMPTY_SET : Object.freeze(members);
}

function firstNotBelow(sorted: readonly Atom[], member: Atom, from: number): number {
  let [low, high] = [from, sorted.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (sorted[middle]! < member) low = middle + 1;
    else high = middle;
  }
  return low;
}

function pairsOf(json: unknown): unknown[][] {
  if (isTagged('map', json) && json[1].every(Array.isArray)) return json[1];
  throw new Error(`${excerpt(json)} is not a map`);
}

function decodeMap({ key, value }: ColumnSchema, json: unknown, pool: TextPool | undefined): MapOf<Atom> {
  const pairs = pairsOf(json);
  if (pairs.length === 0) return EMPTY_MAP;
  const map = newMap();
  for (const pair of pairs) map[decodeAtom(key, pair[0]) as string] = decodeAtom(value!, pair[1], pool);
  return Object.freeze(map);
}

/** A pair equal to the stored one removes its key; any other sets it. */
function patchMap({ key, value }: ColumnSchema, old: MapOf<Atom>, json: unknown): MapOf<Atom> {
  const map = Object.assign(newMap(), old);
  let removed: Set<string> | undefined;
  for (const pair of pairsOf(json)) {
    const name = String(decodeAtom(key, pair[0]));
    const item = decodeAtom(value!, pair[1]);
    if (item === map[name]) (removed ??= new Set()).add(name);
    else map[name] = item;
  }
  if (!removed) return Object.freeze(map);
  // Rebuilt, because `delete` would turn the object into a hash table.
  const rest = newMap();
  for (const name in map) if (!removed.has(name)) rest[name] = map[name]!;
  return Object.freeze(rest);
}
