// Describes a batch fully enough to reverse it. The inverse of its edits is not enough: a deleted row
// takes its children with it, and silently leaves every weak reference.
import type { Replica, Value } from '@ovnkeeper/ovsdb';
import type { Job } from './batches.js';
import type { RecordedEdit, RecordedUnit } from '../files/schemas.js';
import type { Json } from '../plan.js';
import type { References } from './references.js';
import { childColumnsOf } from '../observe/shape.js';
import { editsOf, type Anchor, type Edit, type RowId } from '../planning/step.js';
import { membersOf, toJson } from '../observe/values.js';

export function recordBatch(jobs: readonly Job[], replica: Replica, references: References): RecordedUnit[] {
  // A child that the batch itself takes from its parent is brought back by the record of that step.
  const detached = new Set<string>();
  for (const edit of editsOf(jobs.flatMap(({ steps }) => steps))) {
    if (edit.op === 'unlink') detached.add(edit.uuid + edit.member);
  }

  function deletion(
    id: RowId,
    identity: { key?: string | undefined; twins?: string[] | undefined },
  ): RecordedEdit[] {
    const { table, uuid } = id;
    const row = replica.get(table, uuid);
    if (!row) return [];
    const before = image(row);
    const children = childColumnsOf(replica.client.schema, table).flatMap(({ name, key, kind }) => {
      const members = membersOf(row, name).filter((member) => !detached.has(uuid + member));
      if (kind === 'set') before[name] = members;
      return members.flatMap((member) => deletion({ table: key.refTable ?? '', uuid: member }, {}));
    });
    return [
      { op: 'delete', table, uuid, row: before, holders: references.holdersOf(id), ...identity },
      ...children,
    ];
  }

  function recorded(edit: Edit): RecordedEdit | RecordedEdit[] {
    if (edit.op === 'delete') return deletion(edit, { key: edit.key, twins: edit.twins });
    if (edit.op === 'insert') return { ...edit, row: image(edit.row) };
    return edit.op === 'set' ? { ...edit, from: toJson(edit.from), to: toJson(edit.to) } : edit;
  }

  return jobs.map(({ unit, steps, anchors }) => {
    const edits = editsOf(steps);
    return { unit, edits: [...edits, ...stampsThatStay(anchors, edits)].flatMap(recorded) };
  });
}

/** Recorded as edits that change nothing, so that an undo sees whether the unit has moved on. */
function stampsThatStay(anchors: readonly Anchor[], edits: readonly Edit[]): Edit[] {
  const restamped = new Set(edits.map((edit) => edit.op === 'set' && `${edit.uuid} ${edit.key}`));
  return anchors
    .filter(({ uuid, key }) => !restamped.has(`${uuid} ${key}`))
    .map(({ value, ...place }) => ({ op: 'set', ...place, from: value, to: value }));
}

function image(row: Readonly<Record<string, Value>>): Record<string, Json> {
  const columns = Object.entries(row).filter(([name]) => !name.startsWith('_'));
  return Object.fromEntries(columns.map(([name, value]) => [name, toJson(value)]));
}
