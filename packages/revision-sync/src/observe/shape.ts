// Joins a model's rules with the server's schema, which decides what exists.
import type { ColumnSchema, DatabaseSchema } from '@ovnkeeper/ovsdb';
import type { LinkRule, Model, TableRule } from '../model.js';

export interface Reference {
  table: string;
  column: ColumnSchema;
}

export type Normalize = ((text: string) => string) | undefined;

export interface OwnedColumn {
  column: ColumnSchema;
  /** Undefined for a column that is owned whole. */
  keys: readonly string[] | undefined;
  normalize: Normalize;
}

/** One rule of a table. */
export interface Shape {
  table: string;
  rule: TableRule<unknown>;
  /** All of the table's rules, this one too. */
  ofTable: readonly Shape[];
  isRoot: boolean;
  /** Some rule hangs its rows from this table. */
  isParent: boolean;
  /** Without a unique index, nothing but our guards stops two writers from making twins. */
  hasUniqueIndex: boolean;
  columns: ReadonlyMap<string, ColumnSchema>;
  owned: OwnedColumn[];
  /** Columns whose targets vanish with the row. */
  childColumns: ColumnSchema[];
  /** The row's own link columns. */
  linkColumns: ColumnSchema[];
  /** The link columns, in other tables, that list rows of this one. */
  listedIn: LinkRule[];
  /** Columns of the model's tables that keep a row of this one from being deleted. */
  strongReferrers: Reference[];
  /** Owned columns that the server clears, without a word, when a row of this table goes. */
  weakReferrers: Reference[];
}

/** Every column of the schema that refers to rows of `target`. */
export function referencesTo(schema: DatabaseSchema, target: string): Reference[] {
  return [...schema.tables.values()].flatMap(({ name, columns }) =>
    [...columns.values()]
      .filter(({ key }) => key.refTable === target)
      .map((column) => ({ table: name, column })),
  );
}

export function childColumnsOf(schema: DatabaseSchema, table: string): ColumnSchema[] {
  return [...(schema.tables.get(table)?.columns.values() ?? [])].filter(
    ({ key }) => key.refType === 'strong' && !schema.tables.get(key.refTable ?? '')?.isRoot,
  );
}

function rulesOf(rule: TableRule | undefined): TableRule<unknown>[] {
  return rule ? [rule as TableRule<unknown>, ...(rule.others ?? []).flatMap(rulesOf)] : [];
}

/** Each table's first rule. Parents come before their children. */
export function shapesOf(model: Pick<Model, 'tables' | 'links'>, schema: DatabaseSchema): Map<string, Shape> {
  const shapes = new Map<string, Shape>();
  const parents = new Set(
    Object.values(model.tables)
      .flatMap(rulesOf)
      .map(({ parent }) => parent?.table),
  );
  const add = (table: string): void => {
    const rules = rulesOf(model.tables[table]);
    const tableSchema = schema.tables.get(table);
    if (rules.length === 0 || !tableSchema || shapes.has(table)) return;
    for (const { parent } of rules) if (parent) add(parent.table);

    const { columns, isRoot, indexes } = tableSchema;
    const present = (names: readonly string[]): ColumnSchema[] =>
      names.flatMap((name) => columns.get(name) ?? []);
    const references = referencesTo(schema, table);
    const ofTable: Shape[] = [];
    const common = {
      table,
      ofTable,
      isRoot,
      isParent: parents.has(table),
      hasUniqueIndex: indexes.length > 0,
      columns,
      childColumns: childColumnsOf(schema, table),
      linkColumns: present(model.links.filter((link) => link.table === table).map((link) => link.column)),
      listedIn: model.links.filter((link) =>
        references.some((each) => each.table === link.table && each.column.name === link.column),
      ),
      strongReferrers: references.filter(
        (each) => isRoot && each.column.key.refType === 'strong' && each.table in model.tables,
      ),
      weakReferrers: references.filter(
        ({ table, column }) =>
          column.key.refType === 'weak' &&
          rulesOf(model.tables[table]).some((rule) => rule.columns.includes(column.name)),
      ),
    };
    for (const rule of rules) {
      const owned = present([...rule.columns, ...Object.keys(rule.keys ?? {})]).map((column) => ({
        column,
        keys: rule.keys?.[column.name],
        normalize: rule.normalize?.[column.name],
      }));
      ofTable.push({ ...common, rule, owned });
    }
    shapes.set(table, ofTable[0] as Shape);
  };
  Object.keys(model.tables).forEach(add);
  return shapes;
}

/** What a replica must monitor, at least, for the engine to work on it. */
export function monitoredColumns(
  model: Pick<Model, 'tables' | 'links' | 'stamp'>,
  schema: DatabaseSchema,
): Record<string, string[]> {
  const shapes = [...shapesOf(model, schema).values()];
  const wanted = new Map(shapes.map(({ table }) => [table, new Set([model.stamp.column])]));
  for (const shape of shapes.flatMap(({ ofTable }) => ofTable)) {
    const own = [...shape.owned.map(({ column }) => column), ...shape.childColumns, ...shape.linkColumns];
    for (const name of [...own.map((column) => column.name), ...(shape.rule.reads ?? [])]) {
      wanted.get(shape.table)?.add(name);
    }
    if (shape.rule.parent) wanted.get(shape.rule.parent.table)?.add(shape.rule.parent.column);
    for (const { table, column } of shape.strongReferrers) wanted.get(table)?.add(column.name);
  }
  return Object.fromEntries(
    shapes.map(({ table, columns }) => [
      table,
      [...(wanted.get(table) ?? [])].filter((name) => columns.has(name)),
    ]),
  );
}
