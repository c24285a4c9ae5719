// Works out the step that turns one row, or its absence, into the desired row.
import type { Atom, ColumnSchema, Condition, Row, Value, Values } from '@ovnkeeper/ovsdb';
import { compareFields, initialValues, referencesIn, type FieldDifference } from './fields.js';
import type { Item } from '../observe/inventory.js';
import type { Matching, Target } from './matching.js';
import { RowRef, type DesiredRow, type Model, type UnitKey } from '../model.js';
import type { Json } from '../plan.js';
import type { Shape } from '../observe/shape.js';
import { trimmed, type Edit, type Step } from './step.js';
import { membersOf, parseField, toJson, valueAt } from '../observe/values.js';

export interface DiffContext {
  matching: Matching;
  stamp: Model['stamp'];
  /** The last insert of each unit so far. A row joins a holder only once the holder's unit is complete. */
  lastInserts: Map<UnitKey, Step>;
  /** The rows that earlier rounds of this repair inserted, by UUID. */
  inserted: ReadonlySet<string> | undefined;
}

export class RowDiff {
  readonly #context: DiffContext;
  readonly #unit: UnitKey;
  readonly #shape: Shape;
  readonly #desired: DesiredRow;
  readonly #target: Target;

  constructor(context: DiffContext, unit: UnitKey, shape: Shape, desired: DesiredRow, target: Target) {
    this.#context = context;
    this.#unit = unit;
    this.#shape = shape;
    this.#desired = desired;
    this.#target = target;
  }

  /** Leaves the step, if one is needed, on the target. */
  run(): void {
    const { item } = this.#target;
    if (!item) this.#insert();
    else if (item.unit !== undefined || !this.#shape.rule.leaveUnmarked) this.#update(item);
    this.#memberships(item);
    const { step } = this.#target;
    if (!step) return;
    step.parts = trimmed(step.parts);
    step.guards = trimmed(step.guards);
    step.needs = trimmed(step.needs);
  }

  #insert(): void {
    const { table, key, values, revision, parent, doubtful } = this.#desired;
    const { stamp, matching } = this.#context;
    const step = this.#step();
    const row = initialValues(this.#shape, values, (ref) => this.#require(ref).uuid);
    if (revision !== undefined)
      ((row[stamp.column] ??= {}) as Record<string, Atom>)[stamp.key] = String(revision);

    const shown: Record<string, Json> = {};
    for (const name in row) shown[name] = this.#shown(this.#shape.columns.get(name), row[name], values[name]);
    const insert: Edit = { op: 'insert', table, uuid: step.uuid, key, row };
    const above = parent && matching.resolve(parent);
    const edits = above ? [insert, this.#attach(above)] : [insert];
    step.parts.push({
      change: above
        ? { kind: 'insert', table, key, parent: above.key, row: shown }
        : { kind: 'insert', table, key, row: shown },
      edits,
    });

    // The source's writer deletes some rows before its commit, so a gap in an old unit may be meant.
    const amongExistingRows = above
      ? this.#showsEarlierWrite(above.item)
      : matching.inventory.ownedBy(this.#unit).some((item) => this.#showsEarlierWrite(item));
    if (amongExistingRows) step.hold = doubtful ? 'for-grace' : 'briefly';
    if (this.#shape.rule.lookup) this.#guardAgainstTwins(this.#shape.rule.lookup, row);
  }

  /** Not a row that this repair made, nor that of a one-row table, which every database has. */
  #showsEarlierWrite(item: Item | undefined): boolean {
    const { inserted, matching } = this.#context;
    if (!item || inserted?.has(item.row._uuid)) return false;
    return matching.inventory.schema.tables.get(item.table)?.maxRows !== 1;
  }

  #update(item: Item): void {
    const { table, key, values, parent } = this.#desired;
    const { stamp, matching } = this.#context;
    const resolve = (ref: RowRef): string => matching.resolve(ref).uuid;
    for (const difference of compareFields(this.#shape, item.row, values, stamp, resolve))
      this.#set(item, difference);

    if (!parent || item.parent?.key === parent.key || item.parent?.row._uuid === resolve(parent)) return;
    const from = item.parent ? (item.parent.key ?? item.parent.row._uuid) : null;
    this.#step().parts.push({
      change: { kind: 'move', table, key, from, to: parent.key },
      edits: [...detach(item), this.#attach(matching.resolve(parent))],
    });
  }

  #set({ row }: Item, { column, key, from, to, empties }: FieldDifference): void {
    const { table, key: rowKey, values } = this.#desired;
    const wanted = values[column.name];
    if (column.key.refTable) for (const ref of referencesIn(wanted)) this.#require(ref);

    const step = this.#step();
    const [guard] = step.guards;
    if (guard?.kind === 'row') guard.values = { ...guard.values, [column.name]: row[column.name] };
    const field = key === undefined ? column.name : `${column.name}:${key}`;
    step.parts.push({
      change: {
        kind: 'update',
        table,
        key: rowKey,
        field,
        from: this.#shown(column, from),
        to: this.#shown(column, to, wanted),
      },
      edits: [{ op: 'set', table, uuid: row._uuid, column: column.name, key, from, to }],
      empties,
    });
  }

  #memberships(item: Item | undefined): void {
    const { matching, lastInserts } = this.#context;
    const member = this.#target.uuid;
    for (const { table, column } of this.#shape.listedIn) {
      const present = item ? matching.inventory.uuidsWhere(table, column, member) : [];
      const wanted: string[] = [];
      for (const { holder, column: wantedColumn } of this.#desired.memberOf ?? []) {
        if (holder.table !== table || wantedColumn !== column) continue;
        const target = matching.resolve(holder);
        const { uuid, unit } = target;
        if (wanted.includes(uuid)) continue;
        wanted.push(uuid);
        if (present.includes(uuid)) continue;
        this.#rely(target);
        const completion = unit && unit !== this.#unit && lastInserts.get(unit);
        if (completion) this.#step().needs.push(completion);
        this.#link('link', { table, uuid, key: target.key }, column);
      }
      for (const uuid of present) {
        if (wanted.includes(uuid)) continue;
        const [holder] = matching.inventory.withUuid(table, uuid);
        if (!holder || (holder.unit === undefined && !matching.claimOn(holder))) continue;
        this.#link('unlink', { table, uuid, key: holder.key ?? uuid }, column);
      }
    }
  }

  #link(op: 'link' | 'unlink', holder: { table: string; uuid: string; key: string }, column: string): void {
    const { table, key } = this.#desired;
    this.#step().parts.push({
      change: { kind: op, table, key, holder: { table: holder.table, key: holder.key }, column },
      edits: [{ op, table: holder.table, uuid: holder.uuid, column, member: this.#target.uuid }],
    });
  }

  #attach(parent: Target): Edit {
    const column = this.#shape.rule.parent?.column;
    if (column === undefined) throw new Error(`the rule for ${this.#shape.table} names no parent`);
    const { table, uuid, item } = this.#rely(parent);
    if (item && !this.#shape.hasUniqueIndex) {
      this.#step().guards.push({ kind: 'members', table, uuid, column, seen: membersOf(item.row, column) });
    }
    return { op: 'link', table, uuid, column, member: this.#target.uuid };
  }

  /** The server silently drops a child whose parent has gone, and a weak reference whose target has. */
  #require(ref: RowRef): Target {
    return this.#rely(this.#context.matching.resolve(ref));
  }

  #rely(target: Target): Target {
    const step = this.#step();
    step.guards.push((target.exists ??= { kind: 'row', table: target.table, uuid: target.uuid }));
    // The target may be a row of this unit that is still to be compared.
    if (!target.item) step.needs.push((target.step ??= newStep(this.#unit, target, this.#context.stamp)));
    return target;
  }

  #guardAgainstTwins(lookup: readonly string[], row: Values<Row>): void {
    const { table } = this.#desired;
    const { matching } = this.#context;
    const where: Condition[] = [];
    let nearMatches: readonly string[] = [];
    for (const field of lookup) {
      const [column, key] = parseField(field);
      const value = valueAt(row as Row, column, key) as Atom | undefined;
      if (value === undefined) continue;
      where.push(key === undefined ? [column, '==', value] : [column, 'includes', { [key]: value }]);
      nearMatches = matching.inventory.uuidsWhere(table, field, String(value));
    }
    // Rows that were seen to match in part have other keys, or the desired row would have adopted one.
    for (const uuid of nearMatches) where.push(['_uuid', '!=', uuid]);
    this.#step().guards.push({ kind: 'absent', table, where, seen: matching.listing(table) });
  }

  /** References are shown as their targets' keys, which mean the same in every run. */
  #shown(column: ColumnSchema | undefined, value: Value, wanted?: unknown): Json {
    const table = column?.key.refTable;
    if (column?.key.type === 'string' && column.value?.type !== 'integer') return (value ?? null) as Json;
    if (!table || value === undefined) return toJson(value);
    if (wanted instanceof RowRef) return wanted.key;
    const { matching } = this.#context;
    const keys = new Map(referencesIn(wanted).map((ref) => [matching.resolve(ref).uuid, ref.key]));
    const keyOf = (uuid: string): string =>
      keys.get(uuid) ?? matching.inventory.get(table, uuid)?.key ?? uuid;
    return Array.isArray(value) ? value.map(keyOf) : keyOf(value as string);
  }

  #step(): Step {
    return (this.#target.step ??= newStep(this.#unit, this.#target, this.#context.stamp));
  }
}

/** For an existing row, the first guard is the one on its own values. */
export function newStep(unit: UnitKey, { table, uuid, item }: Target, stamp: Model['stamp']): Step {
  const step: Step = {
    unit,
    table,
    uuid,
    action: item ? 'update' : 'insert',
    parts: [],
    guards: [],
    needs: [],
  };
  const marks = item?.row[stamp.column];
  if (item)
    step.guards.push({
      kind: 'row',
      table,
      uuid,
      values: marks === undefined ? {} : { [stamp.column]: marks },
    });
  return step;
}

export function detach({ shape: { rule }, parent, row }: Item): Edit[] {
  if (!parent || !rule.parent) return [];
  return [
    {
      op: 'unlink',
      table: parent.table,
      uuid: parent.row._uuid,
      column: rule.parent.column,
      member: row._uuid,
    },
  ];
}
