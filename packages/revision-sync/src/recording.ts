// Describes a job fully enough to reverse it. The inverse of its edits is not enough: a deleted row
// takes its children with it, and silently leaves every weak reference.
import type { Replica, Value } from '@ovnkeeper/ovsdb';
import type { Job } from './batches.js';
import type { RecordedEdit, RecordedUnit } from './journal.js';
import type { Json } from './plan.js';
import type { References } from './references.js';
import { childColumnsOf } from './shape.js';
import type { Edit, RowId } from './step.js';
import { membersOf, toJson } from './values.js';

export function recordOf(
  { unit, steps, anchors }: Job,
  replica: Replica,
  references: References,
): RecordedUnit {
  const edits = steps.flatMap(({ parts }) => parts.flatMap((part) => part.edits));
  const recorded: RecordedEdit[] = [];
  const deleted = new Set<string>();

  const recordDeletion = (id: RowId, identity: { key?: string | undefined; twins?: string[] } = {}): void => {
    const { table, uuid } = id;
    const row = replica.get(table, uuid);
    if (!row || deleted.has(uuid)) return;
    deleted.add(uuid);
    recorded.push({
      op: 'delete',
      table,
      uuid,
      row: image(row),
      holders: references.holdersOf(id),
      ...identity,
    });
    for (const { name, key } of childColumnsOf(replica.client.schema, table)) {
      for (const child of membersOf(row, name)) recordDeletion({ table: key.refTable ?? '', uuid: child });
    }
  };

  for (const edit of edits) {
    if (edit.op === 'delete') recordDeletion(edit, { key: edit.key, twins: edit.twins ?? [] });
    else recorded.push(toRecorded(edit));
  }
  // Stamps that stay are recorded too, so that an undo sees whether the unit has moved on.
  const restamped = new Set(edits.map((edit) => edit.op === 'set' && `${edit.uuid} ${edit.key}`));
  for (const { value, ...place } of anchors) {
    if (restamped.has(`${place.uuid} ${place.key}`)) continue;
    recorded.push({ op: 'set', ...place, from: toJson(value), to: toJson(value) });
  }
  return { unit, edits: recorded };
}

function toRecorded(edit: Exclude<Edit, { op: 'delete' }>): RecordedEdit {
  if (edit.op === 'insert') return { ...edit, row: image(edit.row) };
  return edit.op === 'set' ? { ...edit, from: toJson(edit.from), to: toJson(edit.to) } : edit;
}

function image(row: Readonly<Record<string, Value>>): Record<string, Json> {
  const columns = Object.entries(row).filter(([name]) => !name.startsWith('_'));
  return Object.fromEntries(columns.map(([name, value]) => [name, toJson(value)]));
}
