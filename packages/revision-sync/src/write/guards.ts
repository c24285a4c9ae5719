// States, at the head of a transaction, what the plan saw, allowing for what this run has written since.
import type { DatabaseSchema, Row, Transaction, Value, Values } from '@ovnkeeper/ovsdb';
import { getOrAdd, MultiMap } from '../observe/multi-map.js';
import type { Anchor, Edit, Guard, UnitWork } from '../planning/step.js';
import { membersOf } from '../observe/values.js';

/** Each search for a twin scans the table. Beyond this many, one listing of the table is cheaper. */
const MOST_SEARCHES = 20;

export class GuardWriter {
  readonly #schema: DatabaseSchema;
  readonly #inserted = new MultiMap<string, string>();
  readonly #deleted = new Set<string>();
  /** By row and column, for the rows whose values are guarded: whether each member that this run touched is now in it. */
  readonly #membership = new Map<string, Map<string, Map<string, boolean>>>();

  constructor(schema: DatabaseSchema, work: readonly UnitWork[]) {
    this.#schema = schema;
    for (const { steps, lateSteps } of work)
      for (const { guards } of lateSteps.length > 0 ? [...steps, ...lateSteps] : steps)
        for (const guard of guards)
          if (guard.kind === 'members' || (guard.kind === 'row' && guard.values))
            this.#membership.set(guard.uuid, new Map());
  }

  committed(edits: readonly Edit[]): void {
    for (const edit of edits) {
      if (edit.op === 'insert') this.#inserted.add(edit.table, edit.uuid);
      else if (edit.op === 'delete') this.#deleted.add(edit.uuid);
      else if (edit.op !== 'set') {
        const columns = this.#membership.get(edit.uuid);
        if (columns) getOrAdd(columns, edit.column, () => new Map()).set(edit.member, edit.op === 'link');
      }
    }
  }

  write(
    transaction: Transaction,
    anchors: readonly Anchor[],
    guards: readonly Guard[],
    edits: readonly Edit[],
  ): void {
    // Rows that this very transaction inserts need no guard, and no guard is needed twice.
    const covered = new Set<string>();
    for (const edit of edits) if (edit.op === 'insert') covered.add(edit.uuid);
    const searches = new MultiMap<string, Extract<Guard, { kind: 'absent' }>>();

    for (const guard of guards) {
      if (guard.kind === 'absent') {
        searches.add(guard.table, guard);
        continue;
      }
      const { table, uuid } = guard;
      if (guard.kind === 'members') {
        if (covered.has(uuid + guard.column)) continue;
        transaction.expect(table, uuid, {
          [guard.column]: this.#members(table, uuid, guard.column, guard.seen),
        });
        covered.add(uuid + guard.column);
      } else if (guard.values) {
        transaction.expect(table, uuid, this.#withoutDeleted(table, uuid, guard.values));
        covered.add(`${uuid} stamp`);
      } else if (!covered.has(uuid)) {
        transaction.expect(table, uuid);
      }
      covered.add(uuid);
    }
    for (const { table, uuid, column, key, value } of anchors) {
      if (value === undefined || covered.has(`${uuid} stamp`)) continue;
      transaction.expect(table, uuid, [[column, 'includes', { [key]: value as string }]]);
    }
    for (const table of searches.keys()) this.#expectNoTwins(transaction, table, searches.get(table));
  }

  #expectNoTwins(
    transaction: Transaction,
    table: string,
    guards: readonly Extract<Guard, { kind: 'absent' }>[],
  ): void {
    const seen = guards[0]?.seen;
    if (!seen || guards.length <= MOST_SEARCHES) {
      for (const { where } of guards) transaction.expectNone(table, where);
      return;
    }
    const rows = [...seen, ...this.#inserted.get(table)];
    transaction.expectRows(
      table,
      [],
      rows.filter((uuid) => !this.#deleted.has(uuid)),
    );
  }

  #members(table: string, uuid: string, column: string, seen: readonly string[]): Value {
    const members = new Set(seen);
    for (const [member, isIn] of this.#membership.get(uuid)?.get(column) ?? []) {
      if (isIn) members.add(member);
      else members.delete(member);
    }
    const left = [...members].filter((member) => !this.#deleted.has(member));
    return this.#schema.tables.get(table)?.columns.get(column)?.max === 1 ? left[0] : left;
  }

  /** The server clears a weak reference when its target goes. */
  #withoutDeleted(table: string, uuid: string, values: Values<Row>): Values<Row> {
    const expected: Record<string, Value> = { ...values };
    for (const column in values) {
      if (!this.#schema.tables.get(table)?.columns.get(column)?.key.refTable) continue;
      expected[column] = this.#members(table, uuid, column, membersOf(values as Row, column));
    }
    return expected;
  }
}
