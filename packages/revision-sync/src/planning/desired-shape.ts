// In a table with several rules, finds the one that a desired row follows.
import type { Row, Value } from '@ovnkeeper/ovsdb';
import type { Entry } from '../model.js';
import type { Shape } from '../observe/shape.js';
import { emptyValue } from '../observe/values.js';
import { initialValues } from './fields.js';
import type { Matching, Target } from './matching.js';

/** The rule that claims the row, or would once it is written. `first` is the table's first. */
export function desiredShape(matching: Matching, first: Shape, target: Target): Shape {
  if (first.ofTable.length === 1) return first;
  const { item, unit } = target;
  if (item?.rival) throw contested(item);
  if (item && item.unit === unit) return item.shape;

  const wanted = asWritten(matching, target);
  const claimants = first.ofTable.filter(
    ({ rule }) =>
      rule.parent?.table === wanted.parent?.table && rule.unit(wanted.row, wanted.parent) !== undefined,
  );
  if (claimants.length > 1) throw new Error(`two rules would claim its ${wanted.table} ${wanted.key}`);
  const shape = claimants[0] ?? first;
  if (item?.unit !== undefined && item.shape !== shape)
    throw new Error(`the ${item.table} ${item.key} that it wants belongs to ${item.unit}`);
  return shape;
}

export function contested({ table, key, row, unit, rival }: Entry & { rival?: string | undefined }): Error {
  return new Error(`two rules claim the ${table} ${key ?? row._uuid}, for ${unit} and for ${rival}`);
}

function asWritten(matching: Matching, { table, uuid, unit, item, desired }: Target): Entry {
  if (!desired) return item as Entry;
  const shape = matching.inventory.shape(table) as Shape;
  const row: Record<string, Value> = { _uuid: uuid };
  for (const column of shape.columns.values()) row[column.name] ??= emptyValue(column);
  Object.assign(
    row,
    initialValues(shape, desired.values, (ref) => matching.resolve(ref).uuid),
  );
  const parent = desired.parent && asWritten(matching, matching.resolve(desired.parent));
  return { table, row: row as Row, key: desired.key, unit, parent };
}
