// Compares one row's owned fields with what is wanted of them.
import type { Atom, ColumnSchema, MapOf, Row, Value } from '@ovnkeeper/ovsdb';
import { Choice, RowRef, type DesiredRow } from '../model.js';
import type { Normalize, Shape } from '../observe/shape.js';
import { emptyValue, isEmpty, sameMembers } from '../observe/values.js';

export interface FieldDifference {
  column: ColumnSchema;
  key: string | undefined;
  from: Value;
  to: Value;
  /** A set, or a map that is owned whole, is left empty. For a map, only one of its differences says so. */
  empties: boolean;
}

/** Gives the UUID that a reference stands for. */
export type Resolve = (ref: RowRef) => string;

type WantedMap = Readonly<Record<string, unknown>>;

const NO_KEYS: WantedMap = Object.freeze(Object.create(null) as WantedMap);

export function compareFields(
  shape: Shape,
  row: Row,
  values: DesiredRow['values'],
  stamp: { column: string; key: string },
  resolve: Resolve,
): FieldDifference[] {
  const differences: FieldDifference[] = [];
  for (const { column, keys, normalize } of shape.owned) {
    const present = row[column.name];
    let wanted = values[column.name];
    if (wanted === present) continue;
    if (wanted instanceof Choice) {
      if (wanted.accepts(present)) continue;
      wanted = wanted.preferred;
    }

    if (column.kind !== 'map') {
      const to = concrete(column, wanted, resolve);
      if (equal(present, to, normalize)) continue;
      const empties = column.kind === 'set' && isEmpty(to);
      differences.push({ column, key: undefined, from: present, to, empties });
      continue;
    }

    const presentMap = (present ?? NO_KEYS) as MapOf<Atom>;
    const wantedMap = (wanted ?? NO_KEYS) as WantedMap;
    const stampKey = column.name === stamp.column ? stamp.key : undefined;
    if (agrees(wantedMap, presentMap, keys, stampKey)) continue;
    for (const key of keys ?? keysOfBoth(wantedMap, presentMap)) {
      // Keys that no rule names can be users' text, such as a host called `constructor`.
      const from = keys || Object.hasOwn(presentMap, key) ? presentMap[key] : undefined;
      const item = keys || Object.hasOwn(wantedMap, key) ? wantedMap[key] : undefined;
      if (item === from || key === stampKey) continue;
      if (item instanceof Choice && item.accepts(from)) continue;
      const to = preferred(item) as Atom | undefined;
      const normalizeKey =
        shape.rule.normalize?.[`${column.name}:${key}`] ?? shape.rule.normalize?.[`${column.name}:*`];
      if (equal(from, to, normalizeKey)) continue;
      const empties =
        !keys &&
        differences.at(-1)?.column !== column &&
        Object.values(wantedMap).every((each) => each === undefined);
      differences.push({ column, key, from, to, empties });
    }
  }
  return differences;
}

/** True for most maps of most rows, and quicker to tell than which of the owned keys differ. */
function agrees(
  wanted: WantedMap,
  present: MapOf<Atom>,
  owned: readonly string[] | undefined,
  stampKey: string | undefined,
): boolean {
  for (const key in wanted) {
    const item = wanted[key];
    const from = present[key];
    if (item !== from && !(item instanceof Choice && item.accepts(from))) return false;
  }
  for (const key in present)
    if (!Object.hasOwn(wanted, key) && key !== stampKey && (!owned || owned.includes(key))) return false;
  return true;
}

function keysOfBoth(first: WantedMap, second: WantedMap): string[] {
  const keys = Object.keys(first);
  for (const key of Object.keys(second)) if (!Object.hasOwn(first, key)) keys.push(key);
  return keys;
}

/** The values of a new row. Columns that the server lacks are left out. Its maps are the caller's to change. */
export function initialValues(
  shape: Shape,
  values: DesiredRow['values'],
  resolve: Resolve,
): Record<string, Value> {
  const row: Record<string, Value> = {};
  for (const name in values) {
    const column = shape.columns.get(name);
    const wanted = preferred(values[name]);
    if (!column || wanted === undefined) continue;
    row[name] = column.kind === 'map' ? concreteMap(wanted as WantedMap) : concrete(column, wanted, resolve);
  }
  return row;
}

export function referencesIn(wanted: unknown): RowRef[] {
  const value = preferred(wanted);
  const members: unknown[] = Array.isArray(value) ? value : [value];
  return members.filter((each): each is RowRef => each instanceof RowRef);
}

function preferred(wanted: unknown): unknown {
  // Most values are text, and asking for a class costs far more than asking for a type.
  return (typeof wanted === 'object' && wanted instanceof Choice ? wanted.preferred : wanted) ?? undefined;
}

function concrete(column: ColumnSchema, wanted: unknown, resolve: Resolve): Value {
  if (wanted === undefined || wanted === null) return emptyValue(column);
  if (typeof wanted !== 'object') return wanted as Atom;
  if (!Array.isArray(wanted)) return wanted instanceof RowRef ? resolve(wanted) : (wanted as unknown as Atom);
  const members = (column.key.refTable ? wanted.map((member: RowRef) => resolve(member)) : wanted) as Atom[];
  return members.length > 1 ? [...new Set(members)] : members;
}

function concreteMap(wanted: WantedMap): MapOf<Atom> {
  const map: Record<string, Atom> = {};
  for (const key of Object.keys(wanted)) {
    const value = preferred(wanted[key]) as Atom | undefined;
    if (value === undefined) continue;
    // Assigning this one key would set the prototype.
    if (key === '__proto__') Object.defineProperty(map, key, { value, enumerable: true });
    else map[key] = value;
  }
  return map;
}

function equal(present: Value, wanted: Value, normalize: Normalize): boolean {
  if (present === wanted) return true;
  if (Array.isArray(present) && Array.isArray(wanted)) {
    if (sameMembers(present, wanted)) return true;
    return normalize !== undefined && sameMembers(present.map(normalize), wanted.map(normalize));
  }
  if (typeof present !== 'string' || typeof wanted !== 'string') return false;
  return normalize !== undefined && normalize(present) === normalize(wanted);
}
