// Makes a plan from a still inventory and one read of the source.
import { setImmediate as yieldToEvents } from 'node:timers/promises';
import { withhold, type ChangeFilter } from './filter.js';
import type { InventoryView } from '../observe/inventory.js';
import { Matching } from './matching.js';
import type { Model, Snapshot, UnitKey } from '../model.js';
import type { InFlightHolds } from './in-flight-holds.js';
import { areOwed } from './owed-changes.js';
import type { Plan, UnitPlan } from '../plan.js';
import { planRemovals } from './removals.js';
import { markReplaced, type FormerKey } from './replacements.js';
import type { DiffContext } from './row-diff.js';
import type { StampsAhead } from './stamps-ahead.js';
import { changesOf, countLosses, trimmed, type Step, type UnitWork } from './step.js';
import { anchorsOf, diffUnit, stampSteps, type UnitDiff } from './unit-diff.js';

export type Scope = readonly UnitKey[] | 'all';

export interface PlanOptions {
  /** Changes that it refuses are listed as withheld, and their units are neither stamped nor settled. */
  filter?: ChangeFilter | undefined;
  /** Overwrite rows whose stamp is ahead of the source, as is needed after the source was restored. */
  force?: boolean | undefined;
  /** Have the model replace the old forms that it otherwise lets stand. */
  convert?: boolean | undefined;
  /** Also take in the units that those in scope affect or need. */
  follow?: boolean | undefined;
  /** Units that the caller has just changed in the source itself. Nobody else is about to write their rows. */
  ownChanges?: ReadonlySet<UnitKey> | undefined;
  /** @internal With `follow`: takes in what the units in scope affect even if they are right, as if they were owed. */
  asIfOwed?: boolean | undefined;
  /** @internal Whether the row was seen to go. Unless work is owed, its writer is not about to insert it, however young its unit. */
  wasLost?: ((row: { table: string; key: string }) => boolean) | undefined;
  /** @internal With it, the replacing of a renamed row is no unexplained deletion. */
  formerKey?: FormerKey | undefined;
  signal?: AbortSignal | undefined;
  /** Hears how many units have been compared. */
  onProgress?: ((done: number, total: number) => void) | undefined;
}

export interface Planned {
  plan: Plan;
  work: UnitWork[];
  /** The source's version, for a plan of everything. */
  version?: string | undefined;
  /** Owned rows and memberships, in the whole database. */
  size: number;
  covers: (unit: UnitKey) => boolean;
}

/** What plans know of those before them. */
export interface Memory {
  holds: InFlightHolds;
  ahead: StampsAhead;
  /** In a later round of a repair: the rows that it has inserted, by UUID. */
  inserted?: ReadonlySet<string> | undefined;
}

/** Above this many units, one read of everything costs less than a read by key. */
export const LARGEST_READ_BY_KEY = 3000;
const MOST_WIDENINGS = 4;
/** Each reply that keyed work awaits is held up by this many. */
const UNITS_BETWEEN_YIELDS = 100;
const UNITS_BETWEEN_PROGRESS = 500;

export class Planner {
  readonly #model: Model;
  readonly #inventory: InventoryView;
  readonly #memory: Memory;
  readonly #options: PlanOptions;
  readonly #readAt = performance.now();

  constructor(model: Model, inventory: InventoryView, memory: Memory, options: PlanOptions) {
    this.#model = model;
    this.#inventory = inventory;
    this.#memory = memory;
    this.#options = options;
  }

  async plan(scope: Scope): Promise<Planned> {
    const asked = new Set(scope === 'all' ? [] : scope);
    const units = new Set(asked);
    const follows = scope !== 'all' && this.#options.follow;
    const { inserted, ahead } = this.#memory;
    // Only a read by key tells what a unit affects. Reading back what was written rarely needs to know.
    let needsRelations = Boolean(follows) && !inserted;
    for (let widenings = 0; ;) {
      const readsAll = scope === 'all' || (!needsRelations && units.size > LARGEST_READ_BY_KEY);
      const snapshot = await this.#model.load(readsAll ? 'all' : [...units], this.#inventory, {
        convert: this.#options.convert,
      });
      if (scope === 'all')
        for (const some of [this.#inventory.units(), snapshot.units()])
          for (const unit of some) units.add(unit);

      const context = {
        matching: new Matching(this.#inventory),
        stamp: this.#model.stamp,
        lastInserts: new Map(),
        inserted,
      };
      const diffs = await this.#compare(context, snapshot, units, scope === 'all');
      if (scope === 'all') ahead.forgetBefore(this.#readAt);
      const inTheWay = planRemovals(context, diffs);
      // An owed revision is the only record of what its change affects, however its unit came to be here.
      const fansOut = ({ unit, desired, steps }: UnitDiff): boolean =>
        Boolean(desired.revisions?.length) ||
        (follows === true && asked.has(unit) && (steps.length > 0 || this.#options.asIfOwed === true));
      const fanning = scope === 'all' ? [] : diffs.filter(fansOut);
      needsRelations ||= fanning.length > 0;
      if (readsAll && fanning.length > 0) continue;
      const related = new Map(fanning.map(({ unit, desired }) => [unit, [...(desired.related?.() ?? [])]]));

      if (this.#inventory.isProvisional) throw new Error('rows are still to be fetched');

      const examined = units.size;
      if (follows && widenings++ < MOST_WIDENINGS) {
        for (const unit of [...inTheWay, ...[...related.values()].flat(), ...diffs.flatMap(neededBy)])
          units.add(unit);
      }
      if (units.size > examined) continue;
      return {
        ...this.#assemble(context, diffs, related, snapshot.now, units),
        version: scope === 'all' ? snapshot.version : undefined,
        size: this.#inventory.ownedRows + this.#inventory.memberships,
        covers: (unit) => scope === 'all' || units.has(unit),
      };
    }
  }

  /** The units, in creation order, that are not simply right. */
  async #compare(
    context: DiffContext,
    snapshot: Snapshot,
    units: ReadonlySet<UnitKey>,
    isWhole: boolean,
  ): Promise<UnitDiff[]> {
    const diffs: UnitDiff[] = [];
    let done = 0;
    for (const unit of inCreationOrder(units, this.#model.order)) {
      const diff = diffUnit(context, snapshot, unit);
      // The other units go on only to show what else must be fetched.
      if (this.#inventory.isProvisional) continue;
      diff.ahead = this.#memory.ahead.judge(diff, this.#readAt);
      // A whole plan follows no relations, and they hold on to all that was read.
      if (isWhole && diff.steps.length > 0) diff.desired.related = diff.desired.needs = undefined;
      const { revisions = [], warnings = [] } = diff.desired;
      const notable = diff.steps.length + diff.surplus.length + revisions.length + warnings.length > 0;
      // A missing stamp is not a number, so it is written too.
      const oddStamp = diff.stamped.some(({ present, revision }) => !(Number(present) <= revision));
      if (notable || diff.blocked || diff.ahead || oddStamp || this.#options.asIfOwed) diffs.push(diff);
      else this.#memory.holds.forget(unit);

      if (++done % UNITS_BETWEEN_YIELDS !== 0) continue;
      if (done % UNITS_BETWEEN_PROGRESS === 0) this.#options.onProgress?.(done, units.size);
      await yieldToEvents(undefined, { signal: this.#options.signal });
    }
    return diffs;
  }

  #assemble(
    context: DiffContext,
    diffs: readonly UnitDiff[],
    related: ReadonlyMap<UnitKey, UnitKey[]>,
    sourceNow: number,
    examined: ReadonlySet<UnitKey>,
  ): Pick<Planned, 'plan' | 'work'> {
    const isGone = (diff: UnitDiff): boolean => diff.desired.rows.length === 0;
    // What has gone is removed first, since its names and addresses may be in use again.
    const ordered = [...diffs.filter(isGone).reverse(), ...diffs.filter((diff) => !isGone(diff))];
    const { filter, formerKey } = this.#options;
    const withheld = filter && withhold(inWritingOrder(ordered), filter, this.#model.links);
    if (formerKey) markReplaced(inWritingOrder(ordered), this.#inventory, formerKey);

    const followers = new Set(
      diffs.flatMap(({ unit, desired }) => (desired.revisions?.length && related.get(unit)) || []),
    );
    // A change accounts for what the units that it affects lose, but not for their vanishing.
    const isExplained = (diff: UnitDiff): boolean =>
      Boolean(diff.desired.revisions?.length) || (followers.has(diff.unit) && !isGone(diff));

    const work = ordered.map((diff): UnitWork => {
      const { unit, desired } = diff;
      const plan: UnitPlan = {
        unit,
        changes: changesOf(diff.steps),
        withheld: withheld ? diff.steps.flatMap((step) => withheld.get(step) ?? []) : [],
        warnings: [...(desired.warnings ?? [])],
      };
      if (desired.name) plan.name = desired.name;
      if (diff.blocked) plan.blocked = diff.blocked.reason;

      const isWhole = !diff.blocked && plan.withheld.length === 0 && (!filter || plan.changes.length > 0);
      const affected = related.get(unit) ?? [];
      const settles = isWhole && affected.every((other) => examined.has(other));
      const revisions = settles ? (desired.revisions ?? []) : [];
      const admitted = diff.steps.filter((step) => step.parts.length > 0);
      if (!desired.revisions?.length)
        for (const step of admitted) if (step.action === 'delete') step.hold = 'briefly';
      if (isWhole) admitted.push(...stampSteps(context, diff));

      const mayWrite = this.#decideWait(diff, plan, admitted, sourceNow);
      const written = mayWrite ? admitted : [];
      return {
        plan,
        steps: trimmed(written.filter((step) => !isLate(step))),
        lateSteps: written.filter(isLate),
        anchors: anchorsOf(context, diff),
        revisions: mayWrite ? revisions : [],
        related: affected,
        unexplained: isExplained(diff) ? 0 : countLosses(admitted),
        isAhead: diff.ahead !== undefined,
        mayRevert:
          plan.changes.length > 0 &&
          !areOwed(diff, plan.changes, {
            hasRows: this.#inventory.ownedBy(unit).length > 0,
            marksIn: context.stamp.column,
          }),
      };
    });

    const units = work.map(({ plan }) => plan).filter(isWorthShowing);
    const { ownedRows } = this.#inventory;
    const unexplainedDeletions = work.reduce((sum, { unexplained }) => sum + unexplained, 0);
    const unitsAhead = this.#options.force ? 0 : this.#memory.ahead.size;
    return { work, plan: { units, examined: examined.size, ownedRows, unexplainedDeletions, unitsAhead } };
  }

  /** Notes on `plan` why the unit must wait, if it must, and says whether it may be written now. */
  #decideWait(diff: UnitDiff, plan: UnitPlan, steps: readonly Step[], sourceNow: number): boolean {
    if (this.#options.ownChanges?.has(diff.unit) && !diff.ahead) return true;
    const youthLeft = this.#memory.holds.youthLeft(sourceNow - (diff.desired.changedAt ?? -Infinity));
    if (youthLeft > 0 && plan.changes.length > 0) plan.recent = true;

    const ahead = this.#options.force ? undefined : diff.ahead;
    if (ahead && plan.changes.length === 0) {
      plan.warnings.push(ahead);
      return false;
    }
    const { wasLost } = this.#options;
    const isDamage =
      wasLost &&
      !diff.desired.revisions?.length &&
      plan.changes.every((change) => change.kind !== 'insert' || wasLost(change));
    const waitMs = ahead
      ? this.#memory.holds.waitForSource(diff.unit, ahead, this.#readAt)
      : this.#memory.holds.waitFor(plan, steps, isDamage ? 0 : youthLeft, this.#readAt);
    if (waitMs > 0) plan.waitMs = waitMs;
    if (ahead && waitMs > 0) plan.warnings.push(ahead);
    if (ahead && waitMs === 0)
      plan.blocked = `${ahead}; if the source was restored from a backup, force the repair`;
    return !ahead && waitMs === 0;
  }
}

function inCreationOrder(units: Iterable<UnitKey>, order: readonly string[]): UnitKey[] {
  const byKind = new Map<string, UnitKey[]>(order.map((kind) => [kind, []]));
  for (const unit of units) {
    const kind = unit === 'global' ? unit : unit.slice(0, unit.indexOf(':'));
    if (!byKind.get(kind)?.push(unit)) byKind.set(kind, [unit]);
  }
  return [...byKind.values()].flatMap((keys) => keys.sort());
}

function inWritingOrder(diffs: readonly UnitDiff[]): Step[] {
  const steps = diffs.flatMap((diff) => diff.steps);
  return [...steps.filter((step) => !isLate(step)), ...steps.filter(isLate)];
}

function neededBy({ desired, blocked }: UnitDiff): UnitKey[] {
  return blocked?.missingReference ? [...(desired.needs?.() ?? [])] : [];
}

function isLate(step: Step): boolean {
  return step.action === 'delete' && step.needs.some((needed) => needed.unit !== step.unit || isLate(needed));
}

function isWorthShowing({ changes, withheld, warnings, blocked }: UnitPlan): boolean {
  return changes.length + withheld.length + warnings.length > 0 || blocked !== undefined;
}
