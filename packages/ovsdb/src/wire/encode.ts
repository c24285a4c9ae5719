/// <reference lib="es2024.string" />
// From a user's values to the protocol's JSON. Anything that does not fit throws a SchemaError.
import type { Atom, Condition, Mutator, Value } from '../rows.js';
import { SchemaError } from '../errors.js';
import { columnOf, type AtomType, type ColumnSchema, type TableSchema } from '../schema.js';
import { decodeValue, defaultValue } from './decode.js';
import {
  excerpt,
  isObject,
  isUuid,
  parseExactly,
  stringifyExactly,
  wrapInteger,
  type JsonObject,
} from './json.js';

const OPERATORS: readonly string[] = ['==', '!=', 'includes', 'excludes'];
const ORDERINGS: readonly string[] = ['<', '<=', '>', '>='];
const ARITHMETIC: readonly string[] = ['+=', '-=', '*=', '/=', '%='];

export function checkUuid(uuid: unknown, place: string): string {
  if (isUuid(uuid)) return uuid.toLowerCase();
  throw misfit(place, uuid, 'a UUID');
}

export function checkText(text: unknown, place: string): string {
  if (typeof text !== 'string') throw misfit(place, text, 'a string');
  // The server's parser hangs up on these, which would fail every transaction in flight.
  if (text.includes('\0') || !text.isWellFormed()) throw misfit(place, text, 'Unicode text without NUL');
  return text;
}

export function encodeRow(table: TableSchema, values: unknown, { skipUndefined = false } = {}): JsonObject {
  const row: JsonObject = {};
  const given = checkRecord(values, table.name);
  for (const name of Object.keys(given)) {
    const value = given[name];
    if (value !== undefined || !skipUndefined) row[name] = encodeValue(table, columnOf(table, name), value);
  }
  return row;
}

/** A row as JSON text, as a database file holds it. @internal */
export function rowText(table: TableSchema, values: object): string {
  return stringifyExactly(encodeRow(table, values));
}

export function encodeNewRow(table: TableSchema, values: unknown): JsonObject {
  const row = encodeRow(table, values, { skipUndefined: true });
  const missing = requiredColumns(table).filter((name) => !Object.hasOwn(row, name));
  if (missing.length > 0) throw new SchemaError(`a new row of ${table.name} needs ${missing.join(', ')}`);
  return row;
}

const requiredByTable = new WeakMap<TableSchema, string[]>();

/** Those whose default is outside their own enumeration or range. */
function requiredColumns(table: TableSchema): string[] {
  let names = requiredByTable.get(table);
  if (!names) {
    const isRequired = (column: ColumnSchema): boolean => {
      const { enum: allowed, minInteger = 0, maxInteger = 0 } = column.key;
      if (column.kind !== 'scalar') return false;
      return allowed ? !allowed.includes(defaultValue(column) as Atom) : minInteger > 0 || maxInteger < 0;
    };
    names = [...table.columns.values()].filter(isRequired).map(({ name }) => name);
    requiredByTable.set(table, names);
  }
  return names;
}

export function encodeCondition(table: TableSchema, [name, operator, value]: Condition): unknown {
  return [name, operator, encodeValue(table, columnOf(table, name), value)];
}

/** For transactions, which a dry run never sends. The server judges a monitor's conditions at once. */
export function checkOperator(table: TableSchema, condition: Condition): Condition {
  const [name, operator] = condition;
  const column = columnOf(table, name);
  const isOrdered = column.max === 1 && holdsNumbers(column);
  if (OPERATORS.includes(operator) || (ORDERINGS.includes(operator) && isOrdered)) return condition;
  throw unsuitable(table, column, excerpt(operator));
}

export function encodeMutation(table: TableSchema, name: string, mutator: Mutator, value: Value): unknown {
  const column = columnOf(table, name);
  const place = `${table.name}.${name}`;
  if (mutator !== 'insert' && mutator !== 'delete') {
    if (
      !ARITHMETIC.includes(mutator) ||
      !holdsNumbers(column) ||
      (mutator === '%=' && column.key.type === 'real')
    )
      throw unsuitable(table, column, excerpt(mutator));
    return [name, mutator, encodeAtom(column.key, value, place)];
  }
  if (column.kind === 'scalar') throw unsuitable(table, column, 'adding or removing members or keys');
  if (column.kind !== 'map') return [name, mutator, encodeSet(column.key, value, place)];
  if (mutator === 'insert' || !Array.isArray(value)) return [name, mutator, encodeMap(column, value, place)];
  const keys = value.map((key) => keyAsAtom(column.key, String(key)));
  return [name, mutator, encodeSet(column.key, keys, place)];
}

/** The value as a row would hold it: sets sorted, UUIDs in lower case, a small bigint as a number. */
export function asStored(table: TableSchema, column: ColumnSchema, value: unknown): Value {
  return decodeValue(column, parseExactly(stringifyExactly(encodeValue(table, column, value))));
}

function encodeValue(table: TableSchema, column: ColumnSchema, value: unknown): unknown {
  const place = `${table.name}.${column.name}`;
  switch (column.kind) {
    case 'scalar':
      return encodeAtom(column.key, value, place);
    case 'optional':
      return value === undefined ? ['set', []] : encodeAtom(column.key, value, place);
    case 'set':
      return encodeSet(column.key, value, place);
    case 'map':
      return encodeMap(column, value, place);
  }
}

function encodeSet(type: AtomType, members: unknown, place: string): unknown {
  if (!Array.isArray(members)) throw misfit(place, members, 'an array');
  if (members.length === 1) return encodeAtom(type, members[0], place);
  return ['set', [...new Set(members)].map((member) => encodeAtom(type, member, place))];
}

function encodeMap({ key, value }: ColumnSchema, map: unknown, place: string): unknown {
  const given = checkRecord(map, place);
  const pairs = Object.keys(given).map((name) => [
    encodeAtom(key, keyAsAtom(key, name), place),
    encodeAtom(value!, given[name], place),
  ]);
  return ['map', pairs];
}

export function entriesOf(record: unknown, place: string): [string, unknown][] {
  const given = checkRecord(record, place);
  // Several times faster than Object.entries.
  return Object.keys(given).map((key) => [key, given[key]]);
}

function checkRecord(record: unknown, place: string): JsonObject {
  // A Map has no entries of this kind, so it would pass for empty.
  if (!isObject(record) || Symbol.iterator in record) throw misfit(place, record, 'a plain object');
  return record;
}

/** A record's keys are text, whatever the map's key type. Text that is no such key is left to be refused. */
function keyAsAtom({ type }: AtomType, key: string): unknown {
  if (type === 'integer' && /^-?\d+$/.test(key)) return BigInt(key);
  if (type === 'real' && key.trim() !== '') return Number(key);
  if (type === 'boolean' && (key === 'true' || key === 'false')) return key === 'true';
  return key;
}

function encodeAtom({ type }: AtomType, value: unknown, place: string): unknown {
  switch (type) {
    case 'string':
      return checkText(value, place);
    case 'uuid':
      return ['uuid', checkUuid(value, place)];
    case 'boolean':
      if (typeof value === 'boolean') return value;
      throw misfit(place, value, 'a boolean');
    case 'real':
      if (Number.isFinite(value)) return value;
      throw misfit(place, value, 'a finite number');
    case 'integer':
      if (Number.isSafeInteger(value)) return value;
      if (typeof value === 'bigint' && BigInt.asIntN(64, value) === value) return wrapInteger(value);
      throw misfit(place, value, 'an exact 64-bit integer');
  }
}

function holdsNumbers({ kind, key }: ColumnSchema): boolean {
  return kind !== 'map' && (key.type === 'integer' || key.type === 'real');
}

export function unsuitable(
  table: TableSchema,
  { name, kind, key }: ColumnSchema,
  action: string,
): SchemaError {
  const { type } = key;
  const held = {
    scalar: `one ${type}`,
    optional: `an optional ${type}`,
    set: `a set of ${type}s`,
    map: 'a map',
  };
  return new SchemaError(`${table.name}.${name} holds ${held[kind]}, so ${action} does not apply to it`);
}

function misfit(place: string, value: unknown, wanted: string): SchemaError {
  return new SchemaError(`${place} needs ${wanted}, not ${excerpt(value)}`);
}
