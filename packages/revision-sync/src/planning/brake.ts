// Refuses what the source does not account for: deletions when they are many, and any change when it is an old copy.
import { shareAcrossCopies } from '@ovnkeeper/ovsdb';
import type { UnitKey } from '../model.js';
import type { Plan, UnitPlan } from '../plan.js';
import type { Planned } from './planner.js';
import type { StampsAhead } from './stamps-ahead.js';
import type { UnitWork } from './step.js';

/** So much is being deleted, unasked, that the source may be the wrong database. Nothing of the plan was written. */
export class MassDeletionError extends Error {
  static {
    shareAcrossCopies(this, 'revision-sync/MassDeletionError');
  }

  override readonly name = 'MassDeletionError';
  /** The options that together carry the plan out in full. */
  releasedBy?: readonly ('force' | 'allowMassDeletion')[];
}

export interface BrakeState {
  /** Why deletions, or on an old copy all changes that are not owed, are being refused, if they are. */
  holding: string | undefined;
  /** Units that were newer than the source when they were last compared. */
  unitsAhead: number;
  /** Unexplained deletions that were made within the window. */
  recentDeletions: number;
}

const LIMITS = [
  { rows: 5, share: 0.5 },
  { rows: 50, share: 0.1 },
  { rows: 1000, share: 0 },
];

/** A writer in the middle of a change leaves a few. */
const MOST_UNITS_AHEAD = 5;

/** How soon a unit is tried again, while those that are ahead may yet be changes in flight. */
const DOUBT_MS = 1000;

/** With the default window of ten minutes, a day. */
const WINDOWS_OF_SHRINKAGE = 144;

/** Judges one plan by itself. `Reconciler.apply` also counts what came before. */
export function refuseMassDeletion({ unexplainedDeletions, ownedRows, unitsAhead }: Plan): void {
  const error = unexplainedDeletions > 0 && refusal(tooMany(unexplainedDeletions, ownedRows), unitsAhead);
  if (error) throw error;
}

function tooMany(count: number, ownedRows: number, earlier = 0): string | undefined {
  if (!LIMITS.some(({ rows, share }) => count + earlier > rows && count + earlier > ownedRows * share))
    return undefined;
  const after = earlier > 0 ? `, after ${earlier} already,` : '';
  return `refusing to make ${count} deletions${after} among ${ownedRows} rows with no record of them: is this the right database?`;
}

function refusal(excess: string | undefined, unitsAhead: number): MassDeletionError | undefined {
  // To a backup or a lagging replica, every resource made since looks stale, however few they are.
  const isOldCopy = unitsAhead > MOST_UNITS_AHEAD;
  const message = isOldCopy ? oldCopy(unitsAhead) : excess;
  if (message === undefined) return undefined;
  const error = new MassDeletionError(message);
  error.releasedBy = !isOldCopy ? ['allowMassDeletion'] : excess ? ['force', 'allowMassDeletion'] : ['force'];
  return error;
}

function oldCopy(unitsAhead: number): string {
  return `refusing to delete, since ${unitsAhead} resources are newer than their records: is this the right database, and not an old copy?`;
}

/** One apply's unexplained deletions, and what there was before them. */
export interface Tally {
  at: number;
  count: number;
  ownedRows: number;
  size: number;
}

/** Applies the limits across plans, so that neither small plans nor patience get under them. */
export class Brake {
  readonly #windowMs: number;
  readonly #ahead: StampsAhead;
  #tallies: Tally[] = [];
  /** Deletions that were refused and are still wanted. They count against every later plan. */
  readonly #refused = new Map<UnitKey, number>();
  #holding: { reason: string; since: number } | undefined;

  constructor(windowMs: number, ahead: StampsAhead) {
    this.#windowMs = windowMs;
    this.#ahead = ahead;
  }

  get state(): BrakeState {
    const lasting = this.#ahead.countLasting();
    return {
      holding: this.#holding?.reason ?? (lasting > MOST_UNITS_AHEAD ? oldCopy(lasting) : undefined),
      unitsAhead: this.#ahead.size,
      recentDeletions: total(this.#within(1)),
    };
  }

  /** The units on which a refusal would rest, those seen longest ago first. */
  grounds(most: number): UnitKey[] {
    return [this.#refused.keys(), this.#ahead.units()].flatMap((units) => [...units].slice(0, most));
  }

  /** Why the plan must not be written, if it must not. */
  objection(planned: Planned, force: boolean | undefined): MassDeletionError | undefined {
    const { plan, work } = planned;
    if (plan.unexplainedDeletions === 0) return undefined;
    const wanted = new Map(this.#refused);
    for (const { plan, unexplained } of work) if (unexplained > 0) wanted.set(plan.unit, unexplained);
    return refusal(this.#excess(wanted, planned), force ? 0 : this.#countAhead(work));
  }

  /** What becomes of the units whose changes may revert newer work, if the source may be an old copy. */
  doubt({ work }: Planned): Pick<UnitPlan, 'blocked' | 'waitMs'> | undefined {
    if (this.#countAhead(work) <= MOST_UNITS_AHEAD) return undefined;
    const lasting = this.#ahead.countLasting();
    if (lasting <= MOST_UNITS_AHEAD) return { waitMs: DOUBT_MS };
    return {
      blocked: `${lasting} resources are newer than their records, so the source may be an old copy; if it was restored on purpose, force the repair`,
    };
  }

  hold({ work }: Planned, { message }: MassDeletionError): void {
    if (this.#windowMs === 0) return;
    for (const { plan, unexplained } of work) if (unexplained > 0) this.#refused.set(plan.unit, unexplained);
    this.#holding = { since: performance.now(), ...this.#holding, reason: message };
  }

  /** Counts a plan's deletions before they are made, since another plan may be applied meanwhile. */
  count({ plan, size }: Planned): Tally {
    const tally = {
      at: performance.now(),
      count: plan.unexplainedDeletions,
      ownedRows: plan.ownedRows,
      size,
    };
    if (tally.count > 0)
      this.#tallies = [...this.#within(WINDOWS_OF_SHRINKAGE).filter(({ count }) => count > 0), tally];
    return tally;
  }

  /** Lets go once the refused deletions are no longer wanted, or no longer too many. */
  learn(planned: Planned): void {
    if (this.#refused.size === 0) return;
    const workOf = new Map(planned.work.map((work) => [work.plan.unit, work]));
    // Putting each back at the end makes `grounds` go round.
    for (const unit of [...this.#refused.keys()].filter(planned.covers)) {
      const before = this.#refused.get(unit) ?? 0;
      const { plan, unexplained = 0 } = workOf.get(unit) ?? {};
      const isPartial = plan !== undefined && (plan.blocked !== undefined || plan.withheld.length > 0);
      this.#refused.delete(unit);
      if (isPartial || unexplained > 0) this.#refused.set(unit, isPartial ? before : unexplained);
    }
    if (this.#refused.size === 0) return this.release();
    if (refusal(this.#excess(this.#refused, planned), this.#ahead.size)) return;
    this.#refused.clear();
    this.#holding = undefined;
  }

  release(): void {
    this.#tallies = [];
    this.#refused.clear();
    this.#holding = undefined;
  }

  /** What the plan saw itself stands, even if the source has caught up since. */
  #countAhead(work: readonly UnitWork[]): number {
    return Math.max(work.filter(({ isAhead }) => isAhead).length, this.#ahead.size);
  }

  #excess(wanted: ReadonlyMap<UnitKey, number>, { plan, size }: Planned): string | undefined {
    const count = [...wanted.values()].reduce((sum, each) => sum + each, 0);
    const [recent, all] = [this.#within(1), this.#within(WINDOWS_OF_SHRINKAGE)];
    const peak = (tallies: Tally[], measure: 'ownedRows' | 'size', now: number): number =>
      tallies.reduce((most, tally) => Math.max(most, tally[measure]), now);
    // Over the long span only a net loss counts: rows that come and go are ordinary work.
    const shrinkage = Math.min(total(all), peak(all, 'size', size) - size);
    return (
      tooMany(count, peak(recent, 'ownedRows', plan.ownedRows), total(recent)) ??
      tooMany(count, peak(all, 'ownedRows', plan.ownedRows), shrinkage)
    );
  }

  /** Nothing ages while the brake holds, or a retry would get through in the end. */
  #within(windows: number): Tally[] {
    const since = (this.#holding?.since ?? performance.now()) - this.#windowMs * windows;
    return this.#tallies.filter(({ at }) => at > since);
  }
}

function total(tallies: readonly Tally[]): number {
  return tallies.reduce((sum, { count }) => sum + count, 0);
}
