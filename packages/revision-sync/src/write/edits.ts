// Turns edits into as few operations as possible: a large set is changed once, not once for each member.
import type { Atom, DatabaseSchema, Row, Transaction, Value } from '@ovnkeeper/ovsdb';
import { getOrAdd } from '../observe/multi-map.js';
import type { Edit, RowId } from '../planning/step.js';
import { membersOf } from '../observe/values.js';

interface RowEdits extends RowId {
  action: 'insert' | 'update' | 'delete';
  values: Record<string, Value>;
  keys?: Map<string, Map<string, Atom | undefined>>;
  members?: Map<string, { link: string[]; unlink: string[] }>;
}

export function writeEdits(transaction: Transaction, schema: DatabaseSchema, edits: readonly Edit[]): void {
  for (const row of groupByRow(edits)) {
    const { table, uuid, values } = row;
    const tableSchema = schema.tables.get(table);
    const isSingle = (column: string): boolean => tableSchema?.columns.get(column)?.max === 1;

    if (row.action === 'delete') {
      if (needsOwnDeletion(schema, table)) transaction.delete(table, uuid);
    } else if (row.action === 'insert') {
      for (const [column, { link }] of row.members ?? []) {
        values[column] = isSingle(column)
          ? link[0]
          : [...new Set([...membersOf(values as Row, column), ...link])];
      }
      transaction.insert(table, values, { uuid });
    } else {
      if (Object.keys(values).length > 0) transaction.update(table, uuid, values);
      for (const [column, pairs] of row.keys ?? [])
        transaction.setKeys(table, uuid, column, Object.fromEntries(pairs));
      for (const [column, { link, unlink }] of row.members ?? []) {
        // The server checks a set's size after each mutation: a single place is emptied first, a set filled first.
        const remove = (): unknown =>
          unlink.length > 0 && transaction.removeFrom(table, uuid, column, [...new Set(unlink)]);
        if (isSingle(column)) remove();
        if (link.length > 0) transaction.addTo(table, uuid, column, [...new Set(link)]);
        if (!isSingle(column)) remove();
      }
    }
  }
}

/**
 * The server collects a non-root row once nothing refers to it, but only after it has checked references.
 * A row that may hold on to a root row, which the same transaction deletes, cannot wait for that.
 */
function needsOwnDeletion(schema: DatabaseSchema, table: string): boolean {
  const isRoot = (name = ''): boolean => schema.tables.get(name)?.isRoot === true;
  const columns = [...(schema.tables.get(table)?.columns.values() ?? [])];
  return isRoot(table) || columns.some(({ key }) => key.refType === 'strong' && isRoot(key.refTable));
}

function groupByRow(edits: readonly Edit[]): Iterable<RowEdits> {
  const tables = new Map<string, Map<string, RowEdits>>();
  for (const edit of edits) {
    const { table, uuid } = edit;
    const rows = getOrAdd(tables, table, () => new Map());
    let row = rows.get(uuid);
    if (!row) rows.set(uuid, (row = { table, uuid, action: 'update', values: {} }));
    if (edit.op === 'insert' || edit.op === 'delete') {
      row.action = edit.op;
      if (edit.op === 'insert') row.values = { ...edit.row };
    } else if (edit.op !== 'set') {
      getOrAdd((row.members ??= new Map()), edit.column, () => ({ link: [], unlink: [] }))[edit.op].push(
        edit.member,
      );
    } else if (edit.key === undefined) {
      row.values[edit.column] = edit.to;
    } else {
      getOrAdd((row.keys ??= new Map()), edit.column, () => new Map()).set(
        edit.key,
        edit.to as Atom | undefined,
      );
    }
  }
  return [...tables.values()].flatMap((rows) => [...rows.values()]);
}
