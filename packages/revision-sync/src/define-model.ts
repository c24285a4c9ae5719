// Puts a model together from parts.
import type { Model, TableRule } from './model.js';

/** More owned fields for the rows of a table's first rule. It claims no row itself. */
export type FieldRule = Partial<Pick<TableRule, 'columns' | 'keys' | 'reads' | 'normalize'>>;

type Defaulted = 'links' | 'stamp' | 'order';

/** Gives a model no links, no order among its kinds, and a stamp of the engine's own, unless it has them. */
export function defineModel(model: Omit<Model, Defaulted> & Partial<Pick<Model, Defaulted>>): Model {
  const stamp = { column: 'external_ids', key: 'revision-sync:revision' };
  return { ...model, links: model.links ?? [], order: model.order ?? [], stamp: model.stamp ?? stamp };
}

/** Joins several authors' rules, so that they can share tables. */
export function mergeTables(
  parts: readonly Readonly<Record<string, TableRule | FieldRule>>[],
): Record<string, TableRule> {
  const tables: Record<string, TableRule> = {};
  const entries = parts.flatMap((part) => Object.entries(part));
  for (const [table, rule] of entries) {
    if (!claimsRows(rule)) continue;
    const first = tables[table];
    tables[table] = first ? { ...first, others: [...(first.others ?? []), rule] } : rule;
  }
  for (const [table, rule] of entries) {
    if (claimsRows(rule)) continue;
    const first = tables[table];
    if (!first) throw new Error(`fields are added to ${table}, but no rule says whose its rows are`);
    tables[table] = withFields(first, rule);
  }
  return tables;
}

function claimsRows(rule: TableRule | FieldRule): rule is TableRule {
  return 'unit' in rule;
}

function withFields(rule: TableRule, more: FieldRule): TableRule {
  const columns = union(rule.columns, more.columns);
  const shared = union(Object.keys(rule.keys ?? {}), Object.keys(more.keys ?? {}));
  return {
    ...rule,
    columns,
    keys: Object.fromEntries(
      shared
        .filter((column) => !columns.includes(column))
        .map((column) => [column, union(rule.keys?.[column], more.keys?.[column])]),
    ),
    reads: union(rule.reads, more.reads),
    normalize: { ...more.normalize, ...rule.normalize },
  };
}

function union(left: readonly string[] = [], right: readonly string[] = []): string[] {
  return [...new Set([...left, ...right])];
}
