// What the stored formats hold. It is imported on demand, since most runs read no file.
import * as v from 'valibot';
import type { Json } from '../plan.js';

const jsonSchema = v.custom<Json>((value) => value !== undefined);

const rowId = { table: v.string(), uuid: v.string() };
const rowImage = v.custom<Record<string, Json>>((row) => typeof row === 'object' && !!row);
const editSchema = v.variant('op', [
  v.object({ op: v.literal('insert'), ...rowId, row: rowImage, key: v.optional(v.string()) }),
  v.object({
    op: v.literal('delete'),
    ...rowId,
    row: rowImage,
    holders: v.array(v.object({ ...rowId, column: v.string() })),
    key: v.optional(v.string()),
    twins: v.optional(v.array(v.string())),
  }),
  v.object({
    op: v.literal('set'),
    ...rowId,
    column: v.string(),
    key: v.optional(v.string()),
    from: jsonSchema,
    to: jsonSchema,
  }),
  v.object({ op: v.picklist(['link', 'unlink']), ...rowId, column: v.string(), member: v.string() }),
]);
const unitSchema = v.object({ unit: v.string(), edits: v.array(editSchema) });
const recordSchema = v.union([
  v.object({ id: v.string(), at: v.string(), origin: v.optional(v.string()), batch: v.array(unitSchema) }),
  v.object({ id: v.string(), outcome: v.picklist(['committed', 'refused']) }),
]);

export type RecordedEdit = v.InferOutput<typeof editSchema>;
export type RecordedUnit = v.InferOutput<typeof unitSchema>;
export type JournalRecord = v.InferOutput<typeof recordSchema>;

export function isJournalRecord(json: unknown): json is JournalRecord {
  return v.is(recordSchema, json);
}

const row = { table: v.string(), key: v.string() };
const changeSchema = v.variant('kind', [
  v.object({ kind: v.literal('insert'), ...row, row: v.record(v.string(), jsonSchema) }),
  v.object({ kind: v.literal('delete'), ...row, uuid: v.string(), row: v.record(v.string(), jsonSchema) }),
  v.object({ kind: v.literal('update'), ...row, field: v.string(), from: jsonSchema, to: jsonSchema }),
  v.object({ kind: v.literal('move'), ...row, from: v.nullable(v.string()), to: v.string() }),
  v.object({ kind: v.picklist(['link', 'unlink']), ...row, holder: v.object(row), column: v.string() }),
]);
const planSchema = v.object({
  origin: v.optional(v.string()),
  units: v.array(v.object({ unit: v.string(), changes: v.array(changeSchema) })),
  sourceChanges: v.array(v.object({ unit: v.string(), table: v.string(), summary: v.string() })),
});

/** Where a saved plan is not as it should be, if anywhere. */
export function flawInPlan(json: unknown): string | undefined {
  const { issues } = v.safeParse(planSchema, json, { abortEarly: true });
  return issues && (v.getDotPath(issues[0]) ?? 'its top level');
}
