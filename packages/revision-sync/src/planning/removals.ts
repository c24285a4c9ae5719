// Decides what may be deleted, once every unit of the plan has claimed the rows that it wants.
import type { Value } from '@ovnkeeper/ovsdb';
import type { Item } from '../observe/inventory.js';
import type { UnitKey } from '../model.js';
import type { Change, Json } from '../plan.js';
import { detach, type DiffContext } from './row-diff.js';
import type { Reference, Shape } from '../observe/shape.js';
import type { Guard, Step } from './step.js';
import { block, type UnitDiff } from './unit-diff.js';
import { isEmpty, membersOf, toJson } from '../observe/values.js';

type Deletion = Extract<Change, { kind: 'delete' }>;

/** A row cannot go, because it would take with it, or is held by, a row that has to stay. */
class InUseError extends Error {
  readonly user: UnitKey | undefined;

  constructor(message: string, user?: UnitKey) {
    super(message);
    this.user = user;
  }
}

/** Adds deletion steps to the diffs. Returns the units outside the plan that stood in the way of one. */
export function planRemovals(context: DiffContext, diffs: readonly UnitDiff[]): UnitKey[] {
  const { matching } = context;
  const doomed = new Map<Item, Step>();
  for (const diff of diffs) {
    // Children first, in case the unit is split between transactions.
    diff.surplus = diff.surplus.filter((item) => !matching.claimOn(item)).sort((a, b) => depth(b) - depth(a));
    for (const item of diff.surplus) {
      const { table, row } = item;
      doomed.set(item, {
        unit: diff.unit,
        table,
        uuid: row._uuid,
        action: 'delete',
        parts: [],
        guards: [],
        needs: [],
      });
    }
  }

  // Under a parent that has two parents itself, a child has two items but one link, which stays if either does.
  const keepsLink = ({ table, row, parent }: Item): boolean =>
    parent?.parent !== undefined &&
    matching.inventory
      .withUuid(table, row._uuid)
      .some((other) => other.parent?.row._uuid === parent.row._uuid && !doomed.has(other));
  for (const diff of diffs) {
    for (const item of diff.surplus) if (keepsLink(item)) doomed.delete(item);
    diff.surplus = diff.surplus.filter((item) => doomed.has(item));
  }

  const removals = new Removals(context, doomed);
  const inTheWay: UnitKey[] = [];
  for (const diff of diffs.toReversed()) {
    try {
      for (const item of diff.surplus) diff.steps.push(removals.describe(item));
    } catch (error) {
      if (!(error instanceof InUseError)) throw error;
      if (error.user) inTheWay.push(error.user);
      for (const item of diff.surplus) doomed.delete(item);
      block(context, diff, { reason: error.message });
    }
  }
  return inTheWay;
}

const depth = (item: Item): number => (item.parent ? 1 + depth(item.parent) : 0);
const label = ({ table, key, row }: Item): string => `${table} ${key ?? row._uuid}`;

class Removals {
  readonly #context: DiffContext;
  readonly #doomed: ReadonlyMap<Item, Step>;

  constructor(context: DiffContext, doomed: ReadonlyMap<Item, Step>) {
    this.#context = context;
    this.#doomed = doomed;
  }

  describe(item: Item): Step {
    const { inventory } = this.#context.matching;
    const { table, row, parent, shape } = item;
    const [uuid, key] = [row._uuid, item.key ?? row._uuid];
    const step = this.#doomed.get(item) as Step;
    const edits = detach(item);

    const staysUnderAnotherParent = inventory.withUuid(table, uuid).some((other) => !this.#doomed.has(other));
    if (parent && shape.rule.parent && staysUnderAnotherParent) {
      const holder = { table: parent.table, key: parent.key ?? parent.row._uuid };
      step.parts.push({
        change: { kind: 'unlink', table, key, holder, column: shape.rule.parent.column },
        edits,
      });
      return step;
    }

    const twins = inventory.withKey(table, key).filter((other) => other.row !== row);
    const change: Deletion = { kind: 'delete', table, key, uuid, row: ownedValues(shape, item) };
    if (shape.rule.lacksMarker?.(row)) change.unmarked = true;
    this.#checkChildren(shape, item, step, change, twins);
    // Rows that use a twin must first be pointed at the one that stays.
    const isTwin = twins.some((twin) => this.#context.matching.claimOn(twin));
    this.#checkReferrers([...shape.strongReferrers, ...(isTwin ? shape.weakReferrers : [])], item, step);
    edits.push({ op: 'delete', table, uuid, key: item.key, twins: twins.map((twin) => twin.row._uuid) });
    step.parts.push({ change, edits });
    step.guards = this.#guards(shape, item);
    return step;
  }

  #checkChildren(shape: Shape, item: Item, step: Step, change: Deletion, twins: readonly Item[]): void {
    const { matching } = this.#context;
    for (const column of shape.childColumns) {
      const table = column.key.refTable ?? '';
      for (const uuid of membersOf(item.row, column.name)) {
        if (twins.some((twin) => matching.claimOn(twin))) {
          throw new InUseError(`there are two of the ${label(item)}, both in use; merge them by hand`);
        }
        const child = matching.inventory.withUuid(table, uuid).find(({ parent }) => parent === item);
        const claim = child && matching.claimOn(child);
        if (!child || (child.unit === undefined && !claim)) {
          const row = matching.inventory.withUuid(table, uuid)[0]?.row;
          const name = [row?.name, row?.match, child?.key].find(
            (each) => typeof each === 'string' && each !== '',
          );
          (change.foreignChildren ??= []).push({ table, uuid, name: (name as string | undefined) ?? uuid });
          continue;
        }
        const leaving = this.#doomed.get(child) ?? (movesAway(claim?.step) ? claim?.step : undefined);
        if (!leaving) {
          const user = claim?.unit ?? child.unit;
          throw new InUseError(`its ${label(item)} still holds the ${label(child)} of ${user}`, user);
        }
        step.needs.push(leaving);
      }
    }
  }

  #checkReferrers(references: readonly Reference[], item: Item, step: Step): void {
    const { matching } = this.#context;
    for (const { table, column } of references) {
      for (const referrer of matching.inventory.holders(table, column.name, item.row._uuid) as Item[]) {
        const update = matching.claimOn(referrer)?.step;
        const letsGo = update?.parts.some(
          ({ change }) => change?.kind === 'update' && change.field === column.name,
        );
        const leaving = this.#doomed.get(referrer) ?? (letsGo ? update : undefined);
        if (!leaving)
          throw new InUseError(`its ${label(item)} is still used by the ${label(referrer)}`, referrer.unit);
        step.needs.push(leaving);
      }
    }
  }

  #guards(shape: Shape, { table, row }: Item): Guard[] {
    const uuid = row._uuid;
    const names = [this.#context.stamp.column, ...shape.owned.map(({ column }) => column.name)];
    const values: Record<string, Value> = {};
    for (const name of names) if (shape.columns.has(name)) values[name] = row[name];
    return [
      { kind: 'row', table, uuid, values },
      ...[...shape.childColumns, ...shape.linkColumns].map(({ name }): Guard => ({
        kind: 'members',
        table,
        uuid,
        column: name,
        seen: membersOf(row, name),
      })),
    ];
  }
}

function movesAway(step: Step | undefined): boolean {
  return step?.parts.some(({ change }) => change?.kind === 'move') ?? false;
}

function ownedValues({ owned }: Shape, { row }: Item): Record<string, Json> {
  const columns = owned.filter(({ column }) => !column.key.refTable && !isEmpty(row[column.name]));
  return Object.fromEntries(columns.map(({ column }) => [column.name, toJson(row[column.name])]));
}
