import type { Atom, Integer } from './rows.js';
import { SchemaError } from './errors.js';
import { excerpt, isObject, type JsonObject } from './wire/json.js';

const ATOM_KINDS = ['integer', 'real', 'boolean', 'string', 'uuid'] as const;

export interface AtomType {
  readonly type: (typeof ATOM_KINDS)[number];
  readonly enum: readonly Atom[] | undefined;
  readonly minInteger: Integer | undefined;
  readonly maxInteger: Integer | undefined;
  readonly refTable: string | undefined;
  /** Undefined unless the atom is a reference. */
  readonly refType: 'strong' | 'weak' | undefined;
}

export interface ColumnSchema {
  readonly name: string;
  readonly kind: 'scalar' | 'optional' | 'set' | 'map';
  /** The type of the value, of a set's members, or of a map's keys. */
  readonly key: AtomType;
  /** The type of a map's values. */
  readonly value: AtomType | undefined;
  readonly min: number;
  /** `Infinity` when unlimited. */
  readonly max: number;
  readonly mutable: boolean;
}

export interface TableSchema {
  readonly name: string;
  /** Without `_uuid` and `_version`. */
  readonly columns: ReadonlyMap<string, ColumnSchema>;
  /** Rows of other tables vanish unless something refers to them strongly. */
  readonly isRoot: boolean;
  readonly maxRows: number;
  /** Groups of columns whose values are unique. */
  readonly indexes: readonly (readonly string[])[];
}

export interface DatabaseSchema {
  readonly name: string;
  readonly version: string;
  readonly tables: ReadonlyMap<string, TableSchema>;
}

/** Reads the JSON of an `.ovsschema` file or of a `get_schema` reply. */
export function parseSchema(json: unknown): DatabaseSchema {
  const { name, version, tables } = objectAt('the schema', json);
  const entries = Object.entries(objectAt('"tables"', tables)).map(
    ([table, body]) => [table, objectAt(`table ${table}`, body)] as const,
  );
  // RFC 7047: in a schema that marks no table as a root, they all are.
  const allRoots = !entries.some(([, body]) => body.isRoot === true);
  return {
    name: identifier(name),
    version: typeof version === 'string' ? version : '',
    tables: new Map(entries.map(([table, body]) => [table, parseTable(table, body, allRoots)])),
  };
}

export function tableOf(schema: DatabaseSchema, name: string): TableSchema {
  const table = schema.tables.get(name);
  if (!table) throw new SchemaError(`${schema.name} ${schema.version} has no table ${name}`);
  return table;
}

const IMPLICIT_COLUMNS = new Map(
  ['_uuid', '_version'].map((name) => [name, parseColumn(name, { type: 'uuid', mutable: false })]),
);

export function columnOf(table: TableSchema, name: string): ColumnSchema {
  const column = table.columns.get(name) ?? IMPLICIT_COLUMNS.get(name);
  if (!column) throw new SchemaError(`table ${table.name} has no column ${name}`);
  return column;
}

function parseTable(name: string, body: JsonObject, allRoots: boolean): TableSchema {
  const columns = Object.entries(objectAt(`the columns of ${name}`, body.columns)).sort(([left], [right]) =>
    left < right ? -1 : 1,
  );
  return {
    name: identifier(name),
    columns: new Map(columns.map(([column, json]) => [identifier(column), parseColumn(column, json)])),
    isRoot: allRoots || body.isRoot === true,
    maxRows: Number(integerAt(`maxRows of ${name}`, body.maxRows) ?? Infinity),
    indexes: listAt(`the indexes of ${name}`, body.indexes ?? []).map((index) =>
      listAt(`an index of ${name}`, index).map(identifier),
    ),
  };
}

function parseColumn(name: string, json: unknown): ColumnSchema {
  const column = objectAt(`column ${name}`, json);
  const type =
    typeof column.type === 'string' ? { key: column.type } : objectAt(`column ${name}`, column.type);
  const min = Number(integerAt(`min of column ${name}`, type.min) ?? 1);
  const max = type.max === 'unlimited' ? Infinity : Number(integerAt(`max of column ${name}`, type.max) ?? 1);
  const value = type.value === undefined ? undefined : parseAtomType(name, type.value);
  const single = min === 0 ? 'optional' : 'scalar';
  const withoutValues = max > 1 ? 'set' : single;
  return {
    name,
    kind: value ? 'map' : withoutValues,
    key: parseAtomType(name, type.key),
    value,
    min,
    max,
    mutable: column.mutable !== false,
  };
}

function parseAtomType(column: string, json: unknown): AtomType {
  const base = typeof json === 'string' ? { type: json } : objectAt(`the type of column ${column}`, json);
  const type = ATOM_KINDS.find((kind) => kind === base.type);
  if (!type)
    throw new SchemaError(
      `column ${column} has the unknown type ${typeof base.type === 'string' ? base.type : excerpt(base.type)}`,
    );
  const refTable = base.refTable === undefined ? undefined : identifier(base.refTable);
  const strength = base.refType === 'weak' ? 'weak' : 'strong';
  return {
    type,
    enum: base.enum === undefined ? undefined : parseEnum(column, base.enum),
    minInteger: integerAt(`minInteger of column ${column}`, base.minInteger),
    maxInteger: integerAt(`maxInteger of column ${column}`, base.maxInteger),
    refTable,
    refType: refTable === undefined ? undefined : strength,
  };
}

function parseEnum(column: string, json: unknown): Atom[] {
  const what = `the enumeration of column ${column}`;
  const members = Array.isArray(json) && json[0] === 'set' ? listAt(what, json[1]) : [json];
  return members.map((member) => {
    const atom: unknown = Array.isArray(member) ? member[1] : member;
    if (typeof atom === 'object' || atom === undefined)
      throw new SchemaError(`${what} holds ${excerpt(member)}`);
    return atom as Atom;
  });
}

/** Names become property names and generated code, so only what RFC 7047 allows gets through. */
function identifier(name: unknown): string {
  if (typeof name === 'string' && /^[A-Za-z_]\w*$/.test(name) && name !== '__proto__') return name;
  throw new SchemaError(`${excerpt(name)} is not a valid name in a schema`);
}

function objectAt(what: string, json: unknown): JsonObject {
  if (isObject(json)) return json;
  throw new SchemaError(`${what} must be a JSON object`);
}

function listAt(what: string, json: unknown): unknown[] {
  if (Array.isArray(json)) return json;
  throw new SchemaError(`${what} must be a JSON array`);
}

function integerAt(what: string, json: unknown): Integer | undefined {
  if (json === undefined || typeof json === 'bigint' || Number.isInteger(json))
    return json as Integer | undefined;
  throw new SchemaError(`${what} must be an integer, not ${excerpt(json)}`);
}
