import { readFileSync } from 'node:fs';
import { parseSchema } from '@ovnkeeper/ovsdb';
import { observeRows, type Choice, type DesiredRow, type Observed } from '@ovnkeeper/revision-sync';
import { installedSchemas } from '@ovnkeeper/testbed';
import { builtIn } from '../../../src/sync/built-in.js';

const schema = parseSchema(JSON.parse(readFileSync(installedSchemas.northbound, 'utf8')));
const model = {
  tables: Object.fromEntries(
    builtIn.flatMap((area) => (area.tables ?? []).map((rule) => [rule.table, rule])),
  ),
  links: builtIn.flatMap((area) => area.links ?? []),
};

/** A northbound database of these rows. Sets and maps that a row leaves out are empty. */
export function observe(rows: Record<string, object[]> = {}): Observed {
  const empty = { external_ids: {}, options: {}, other_config: {}, ports: [], acls: [], load_balancer: [] };
  const complete = Object.entries(rows).map(([table, some]) => [
    table,
    some.map((row, index) => ({ _uuid: `${table}${index}`, ...empty, ...row })),
  ]);
  return observeRows(model, schema, Object.fromEntries(complete));
}

/** What a new row would get: choices are made, references are keys, and empty values are left out. */
// oxlint-disable-next-line typescript/no-explicit-any -- tests read any column
export function written(value: unknown): any {
  if (typeof value !== 'object' || value === null || Array.isArray(value)) return value;
  if ('accepts' in value) return written((value as Choice).preferred);
  if ('table' in value && 'key' in value) return value.key;
  const entries = Object.entries(value).map(([key, each]) => [key, written(each)]);
  return Object.fromEntries(entries.filter(([, each]) => each !== undefined));
}

export function valuesIn(table: string, { rows }: { rows: readonly DesiredRow[] }) {
  return rows.filter((row) => row.table === table).map((row) => written(row.values));
}

/** Those of `candidates` that would not be reported as drift. */
export function accepted(value: unknown, candidates: unknown[]): unknown[] {
  const choice =
    typeof value === 'object' && value !== null && 'accepts' in value ? (value as Choice) : undefined;
  return candidates.filter((candidate) => (choice ? choice.accepts(candidate) : candidate === value));
}
