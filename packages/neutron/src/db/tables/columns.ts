// Tables are declared as values, so that one list gives both kysely's types and the check of the schema.
import type { Generated } from 'kysely';

export interface Column<Value> {
  /** Never set: it carries the type. */
  readonly value?: [Value];
  readonly isNullable?: true;
}

export const text: Column<string> = {};
export const integer: Column<number> = {};
/** A boolean as MySQL has it: 0 or 1. */
export const flag: Column<number> = {};
/** Always UTC. */
export const time: Column<Date> = {};

export function choice<Value extends string>(): Column<Value> {
  return {};
}

export function nullable<Value>(_column: Column<Value>): Column<Value | null> {
  return { isNullable: true };
}

/** An insert may leave it out. */
export function defaulted<Value>(_column: Column<Value>): Column<Generated<Value>> {
  return {};
}

export type RowOf<Table> = { [Name in keyof Table]: Table[Name] extends Column<infer Value> ? Value : never };
