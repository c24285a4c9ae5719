import {
  MassDeletionError,
  withoutDeletions,
  type Change,
  type ChangeFilter,
  type Plan,
  type RepairOptions,
  type Scope,
  type UnitKey,
  type UnitPlan,
} from '@ovnkeeper/revision-sync';
import { ExpiringMap, Timetable } from '@ovnkeeper/work-queue';
import type { Turn } from '../../../context.js';
import { contentsOf } from '../../../shared/contents.js';
import type { Enqueue } from '../../../controller.js';
import { journaled } from '../../../shared/journaled.js';
import { logResults } from '../log-results.js';
import type { Contests } from './contests.js';
import { Differences, LASTING_MS, placeOf } from './differences.js';

/** More deletions than this, which only an audit or SQL asks for, are judged with the whole cloud in view. */
const MOST_DELETIONS_BY_KEY = 50;
const MOST_LINES_A_MINUTE = 1000;
/** Timers may fire a little early. */
const MARGIN_MS = 5;

/** What outlives a turn as leader. */
export interface Lasting {
  contests: Contests;
  counts: { healed: number };
  /** Units that changed in SQL as a revision fell, and that OVN has not been seen to agree with since. */
  restored: Set<UnitKey>;
}

/** Compares units, tells drift from writes in flight, and repairs what the mode allows. It serves one turn as leader. */
export class Healer {
  readonly differences = new Differences();
  /** How often there was cause for a whole audit, and how many of those times one has followed. */
  readonly wholeAudits = { asked: 1, done: 0 };
  readonly #turn: Turn;
  readonly #lasting: Lasting;
  readonly #later: Timetable<{ dueAt: number }>;
  /** When units' rows were seen to change. Their drift is damage, and no sign of a wrong SQL database. */
  readonly #witnessed = new Map<UnitKey, number>();
  readonly #lostRows: ExpiringMap<true>;
  #log = { since: -Infinity, lines: 0 };

  constructor(turn: Turn, lasting: Lasting, enqueue: Enqueue) {
    this.#turn = turn;
    this.#lasting = lasting;
    this.#later = new Timetable((unit) => turn.signal.aborted || enqueue(unit));
    this.#lostRows = new ExpiringMap(turn.settings.ovnkeeper.grace_period * 1000);
  }

  get writes(): boolean {
    return this.#turn.settings.ovnkeeper.heal !== 'log';
  }

  get awaitsWholeAudit(): boolean {
    return this.wholeAudits.done < this.wholeAudits.asked;
  }

  witness(units: Iterable<UnitKey>, lostRows: readonly { table: string; key: string }[]): void {
    if (!this.writes) return;
    const now = performance.now();
    for (const unit of units) this.#witnessed.set(unit, now);
    for (const { table, key } of lostRows) this.#lostRows.set(`${table} ${key}`, true);
  }

  /** Notes how the units differ, and has each new difference looked at again. */
  async compare(units: readonly UnitKey[], options: { follow: boolean }): Promise<UnitPlan[]> {
    const { sync, signal } = this.#turn;
    const { restored } = this.#lasting;
    const startedAt = performance.now();
    const agreed = new Set(units.filter((unit) => restored.has(unit)));
    const plan = await sync.plan(units, { ...options, wasLost: this.#wasLost, signal });
    const now = performance.now();
    const { differing, news } = this.differences.note(units, plan, now);
    const differs = new Set(differing.map(({ unit }) => unit));
    for (const { unit, changes } of differing)
      if (changes.some((change) => this.#isInMode(change, unit))) agreed.delete(unit);
    for (const unit of agreed) restored.delete(unit);
    // A change that came during the plan may not be in it.
    for (const unit of units)
      if (!differs.has(unit) && (this.#witnessed.get(unit) ?? Infinity) < startedAt)
        this.#witnessed.delete(unit);

    for (const each of news) this.#report(each);
    for (const { unit, name, changes } of differing) {
      this.#lookAgainAt(unit, this.differences.ripensAt(unit, now));
      for (const change of changes)
        if (this.differences.hasLasted(unit, change, now)) this.#judgeContest({ unit, name }, change);
    }
    return differing;
  }

  /** Compares the units, and repairs what has lasted. */
  async heal(units: readonly UnitKey[]): Promise<void> {
    const due = this.due(await this.compare(units, { follow: true }));
    // A lost database is repaired whole.
    if (due.length === 0 || contentsOf(this.#turn).state === 'in doubt') return;
    const isTrusted = !this.awaitsWholeAudit && !this.#doubtsSql;
    if (isTrusted && !due.every((unit) => this.#witnessed.has(unit))) {
      const plan = await this.#planLasting(due);
      if (plan.unexplainedDeletions > MOST_DELETIONS_BY_KEY) this.wholeAudits.asked++;
      else if (await this.#repair(plan)) return;
    }
    await this.#repairWitnessed(due);
  }

  /** Repairs all that differs in one plan, so that the brake judges it whole. */
  async healAll(): Promise<void> {
    if (!this.writes) return;
    const units = new Set([
      ...this.differences.units(),
      ...this.#witnessed.keys(),
      ...this.#lasting.restored,
    ]);
    const due = this.due(await this.compare([...units], { follow: false }));
    if (due.length > 0 && !this.#doubtsSql && (await this.#repair(await this.#planLasting(due)))) return;
    await this.#repairWitnessed(due);
  }

  /** For a lost database, where waiting to see each difference twice would only lengthen the outage. */
  async rebuild(): Promise<void> {
    await this.#repair(await this.#plan('all', (change, unit) => this.#isAllowed(change, unit)), {
      wait: true,
    });
  }

  isContested({ unit, changes }: UnitPlan): boolean {
    return changes.some((change) => this.#lasting.contests.leftUntil(unit, change) !== undefined);
  }

  /** Of these, the units that a repair would change now. */
  due(plans: readonly UnitPlan[]): UnitKey[] {
    return plans
      .filter(({ unit, changes }) => changes.some((change) => this.#isDue(change, unit)))
      .map(({ unit }) => unit);
  }

  /** A recent backup leaves too few units ahead for the brake, and still lacks every resource made since. */
  get #doubtsSql(): boolean {
    return this.#turn.sync.brake.holding !== undefined || this.#lasting.restored.size > 0;
  }

  async #repairWitnessed(due: readonly UnitKey[]): Promise<void> {
    const units = due.filter((unit) => this.#witnessed.has(unit));
    if (units.length > 0) await this.#repair(await this.#planLasting(units), { skipRefused: true });
  }

  #isDue(change: Change, unit: UnitKey): boolean {
    const isHeld = this.#lasting.restored.has(unit);
    return !isHeld && this.#isAllowed(change, unit) && this.differences.hasLasted(unit, change);
  }

  #isAllowed(change: Change, unit: UnitKey): boolean {
    return this.#isInMode(change, unit) && this.#lasting.contests.leftUntil(unit, change) === undefined;
  }

  #isInMode(change: Change, unit: UnitKey): boolean {
    const { heal } = this.#turn.settings.ovnkeeper;
    return heal === 'repair' || (heal === 'add' && withoutDeletions(change, unit));
  }

  /** The later rounds of its repair only take back what should not have been added. Anything else must last anew. */
  async #planLasting(units: readonly UnitKey[]): Promise<Plan> {
    let isFirstRound = true;
    const plan = await this.#plan(units, (change, unit) => isFirstRound && this.#isDue(change, unit));
    isFirstRound = false;
    return plan;
  }

  readonly #wasLost = ({ table, key }: { table: string; key: string }): boolean =>
    this.#lostRows.get(`${table} ${key}`) === true;

  #plan(scope: Scope, filter: ChangeFilter): Promise<Plan> {
    const { sync, signal } = this.#turn;
    return sync.plan(scope, { filter, wasLost: this.#wasLost, follow: true, signal });
  }

  /** False if the brake refused the plan. */
  async #repair(plan: Plan, more: RepairOptions = {}): Promise<boolean> {
    const { sync, lock, signal, logger, dryRun } = this.#turn;
    const { contests, counts } = this.#lasting;
    // The revision loop has more to do before it settles a revision, such as making a metadata port.
    const options = { ...more, lock, signal, leavesOwed: true };
    const wasHolding = sync.brake.holding !== undefined;
    try {
      const { units } = await journaled(this.#turn, (journal) => sync.repair(plan, { ...options, journal }));
      logResults(
        logger,
        units.filter(() => this.#mayLog()),
        'healing',
      );
      for (const { unit, changes } of units.filter(({ outcome }) => outcome === 'applied')) {
        counts.healed++;
        for (const change of changes) {
          // What a rebuild writes was not changed back by anyone.
          if (!more.wait) contests.repaired(unit, change);
          this.differences.repaired(unit, change);
        }
      }
      // What was written is looked at again as any change is. What waited, or lost a race, has to be asked for.
      const ended = new Set(
        units
          .filter(({ outcome }) => outcome !== 'deferred' && outcome !== 'conflict')
          .map(({ unit }) => unit),
      );
      for (const { unit, changes, waitMs = LASTING_MS / 4 } of dryRun ? [] : plan.units)
        if (changes.length > 0 && !ended.has(unit))
          this.#lookAgainAt(unit, performance.now() + Math.min(waitMs, LASTING_MS));
      return true;
    } catch (error) {
      if (!(error instanceof MassDeletionError)) throw error;
      if (!wasHolding)
        logger.error({ reason: error.message }, 'healing wrote nothing; review it with ovnkeeper-sync');
      return false;
    }
  }

  #judgeContest({ unit, name }: { unit: UnitKey; name: string | undefined }, change: Change): void {
    const { contests } = this.#lasting;
    const truceMs = contests.judge(unit, change);
    if (truceMs !== undefined) {
      const fields = { unit, name, field: placeOf(change), change, seconds: truceMs / 1000 };
      this.#turn.logger.warn(
        fields,
        'a field is contested: something keeps changing it back; leaving it for now',
      );
    }
    this.#lookAgainAt(unit, contests.leftUntil(unit, change));
  }

  #lookAgainAt(unit: UnitKey, at: number | undefined): void {
    if (at === undefined) return;
    const dueAt = at + MARGIN_MS;
    if (dueAt < (this.#later.get(unit)?.dueAt ?? Infinity)) this.#later.set(unit, { dueAt });
  }

  /** What is about to be repaired gets its one line then. */
  #report(plan: UnitPlan): void {
    const { unit, name, changes, blocked, waitMs } = plan;
    const isRepairedNow =
      this.#witnessed.has(unit) &&
      !this.#lasting.restored.has(unit) &&
      blocked === undefined &&
      waitMs === undefined &&
      changes.every((change) => this.#isAllowed(change, unit));
    if (!isRepairedNow && this.#mayLog())
      this.#turn.logger.warn({ unit, name, changes, blocked }, 'OVN differs from Neutron');
  }

  #mayLog(): boolean {
    const now = performance.now();
    if (now - this.#log.since > 60_000) this.#log = { since: now, lines: 0 };
    if (this.#log.lines++ === MOST_LINES_A_MINUTE)
      this.#turn.logger.warn({}, 'too many resources differ to log each; ovnkeeper-sync lists them');
    return this.#log.lines <= MOST_LINES_A_MINUTE;
  }
}
