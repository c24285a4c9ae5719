import {
  MassDeletionError,
  placeOf,
  withoutDeletions,
  type Change,
  type ChangeFilter,
  type Plan,
  type PlanOptions,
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
import type { WholeAudits } from '../whole-audits.js';
import type { Contests } from './contests.js';
import { Differences, LASTING_MS } from './differences.js';

/** More deletions than this, which only an audit or SQL asks for, are judged with the whole cloud in view. */
const MOST_DELETIONS_BY_KEY = 50;
const MOST_LINES_A_MINUTE = 1000;
/** A renamed row that has not been replaced by then counts as any deletion does. */
const RENAMED_MS = 600_000;
/** Timers may fire a little early. */
const MARGIN_MS = 5;

/** What outlives a turn as leader. */
export interface Lasting {
  contests: Contests;
  counts: { healed: number };
  /** Units that changed in SQL as a revision fell, and that OVN has not been seen to agree with since. */
  restored: Set<UnitKey>;
  wholeAudits: WholeAudits;
}

/** Compares units, tells drift from writes in flight, and repairs what the mode allows. It serves one turn as leader. */
export class Healer {
  readonly differences = new Differences();
  /** When the last look for changes in SQL that succeeded was begun. */
  followedSqlAt = -Infinity;
  readonly #turn: Turn;
  readonly #lasting: Lasting;
  readonly #later: Timetable<{ dueAt: number }>;
  /** When units' rows were seen to change. Their drift is damage, and no sign of a wrong SQL database. */
  readonly #witnessed = new Map<UnitKey, number>();
  readonly #lostRows: ExpiringMap<true>;
  /** By the row's UUID. */
  readonly #formerKeys = new ExpiringMap<string>(RENAMED_MS);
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

  witness(units: Iterable<UnitKey>, lostRows: readonly Record<'table' | 'key' | 'uuid', string>[]): void {
    if (!this.writes) return;
    const now = performance.now();
    for (const unit of units) this.#witnessed.set(unit, now);
    for (const { table, key, uuid } of lostRows) {
      this.#lostRows.set(`${table} ${key}`, true);
      this.#formerKeys.set(uuid, key);
    }
  }

  /** Notes how the units differ, and has each new difference looked at again. Returns those that a repair would change now. */
  async compare(units: readonly UnitKey[]): Promise<UnitKey[]> {
    return (await this.#look(units, 'alone')).due;
  }

  /** Compares the units and repairs what has lasted. As a rule, one plan does for both. */
  async heal(units: readonly UnitKey[]): Promise<void> {
    const isReady = this.writes && this.#trustsSql;
    const { plan, due } = await this.#look(units, isReady ? 'to repair' : 'with followers');
    // Until the whole audit ends, a repair awaits the brake's survey, which had better run while the difference lasts.
    if (
      this.#lasting.wholeAudits.isAwaited &&
      plan.units.some(({ unit, changes }) => changes.length > 0 && this.#witnessed.has(unit))
    )
      this.#turn.sync.survey().catch(() => {});
    // A lost database is repaired whole.
    if (due.length === 0 || contentsOf(this.#turn).state === 'in doubt') return;
    if (isReady && this.#trustsSql) {
      const isDamage = due.every((unit) => this.#witnessed.has(unit));
      if (!isDamage && plan.unexplainedDeletions > MOST_DELETIONS_BY_KEY) this.#lasting.wholeAudits.ask();
      else if (await this.#repair(plan, { skipRefused: isDamage })) return;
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
    const due = await this.compare([...units]);
    if (due.length > 0 && !this.#doubtsSql) {
      const { plan } = await this.#look(due, 'to repair');
      if (await this.#repair(plan)) return;
    }
    await this.#repairWitnessed(due);
  }

  /** For a lost database, where waiting to see each difference twice would only lengthen the outage. */
  async rebuild(): Promise<void> {
    const plan = await this.#plan('all', {
      follow: true,
      filter: (change, unit) => this.#isAllowed(change, unit),
    });
    await this.#repair(plan, { wait: true });
  }

  isContested({ unit, changes }: UnitPlan): boolean {
    return changes.some((change) => this.#lasting.contests.leftUntil(unit, change) !== undefined);
  }

  /** A recent backup leaves too few units ahead for the brake, and still lacks every resource made since. */
  get #doubtsSql(): boolean {
    return this.#turn.sync.brake.holding !== undefined || this.#lasting.restored.size > 0;
  }

  get #trustsSql(): boolean {
    return !this.#lasting.wholeAudits.isAwaited && !this.#doubtsSql;
  }

  /** Plans the units and notes how they differ. A plan `to repair` has followers too, and withholds what is not due. */
  async #look(
    units: readonly UnitKey[],
    purpose: 'alone' | 'with followers' | 'to repair',
  ): Promise<{ plan: Plan; due: UnitKey[] }> {
    const { restored } = this.#lasting;
    const startedAt = performance.now();
    const agreed = new Set(units.filter((unit) => restored.has(unit)));
    // The filter and the notes must agree on what has lasted.
    let now: number | undefined;
    let isFirstRound = true;
    const isDue: ChangeFilter = (change, unit) =>
      isFirstRound && this.#isDue(change, unit, (now ??= performance.now()));
    const plan = await this.#plan(units, {
      follow: purpose !== 'alone',
      filter: purpose === 'to repair' ? isDue : undefined,
    });
    // The later rounds of a repair only take back what should not have been added. Anything else must last anew.
    isFirstRound = false;
    now ??= performance.now();

    const { differing, news } = this.differences.note(units, plan, now);
    const differs = new Set(differing.map(({ unit }) => unit));
    for (const { unit, changes } of differing)
      if (changes.some((change) => this.#isInMode(change, unit))) agreed.delete(unit);
    for (const unit of agreed) restored.delete(unit);
    // A change that came during the plan may not be in it.
    for (const unit of units)
      if (!differs.has(unit) && (this.#witnessed.get(unit) ?? Infinity) < startedAt)
        this.#witnessed.delete(unit);

    const due: UnitKey[] = [];
    for (const { unit, changes } of differing) {
      if (changes.filter((change) => this.#isDue(change, unit, now)).length > 0) due.push(unit);
      this.#lookAgainAt(unit, this.differences.ripensAt(unit, now));
      for (const change of changes) this.#lookAgainAt(unit, this.#lasting.contests.leftUntil(unit, change));
    }
    for (const each of news) this.#report(each);
    return { plan, due };
  }

  async #repairWitnessed(due: readonly UnitKey[]): Promise<void> {
    const units = due.filter((unit) => this.#witnessed.has(unit));
    if (units.length > 0)
      await this.#repair((await this.#look(units, 'to repair')).plan, { skipRefused: true });
  }

  /** If the change is one too many of a field that is changed back, this begins the truce. */
  #isDue(change: Change, unit: UnitKey, now: number | undefined): boolean {
    if (!this.differences.hasLasted(unit, change, now)) return false;
    this.#judgeContest(unit, change);
    return !this.#lasting.restored.has(unit) && this.#isAllowed(change, unit);
  }

  #isAllowed(change: Change, unit: UnitKey): boolean {
    return this.#isInMode(change, unit) && this.#lasting.contests.leftUntil(unit, change) === undefined;
  }

  #isInMode(change: Change, unit: UnitKey): boolean {
    const { heal } = this.#turn.settings.ovnkeeper;
    return heal === 'repair' || (heal === 'add' && withoutDeletions(change, unit));
  }

  #plan(scope: Scope, options: Pick<PlanOptions, 'follow' | 'filter'>): Promise<Plan> {
    const { sync, signal } = this.#turn;
    return sync.plan(scope, {
      ...options,
      wasLost: ({ table, key }) => this.#lostRows.get(`${table} ${key}`) === true,
      formerKey: (uuid) => this.#formerKeys.get(uuid),
      signal,
    });
  }

  /** False if the brake refused the plan. */
  async #repair(plan: Plan, more: RepairOptions = {}): Promise<boolean> {
    const { sync, lock, signal, logger, dryRun } = this.#turn;
    const { contests, counts } = this.#lasting;
    // What is due was first seen before that look, which would have shown a revision fall.
    const followsChanges = this.#trustsSql && performance.now() - this.followedSqlAt < LASTING_MS;
    // The revision loop has more to do before it settles a revision, such as making a metadata port.
    const options = { ...more, lock, signal, leavesOwed: true, followsChanges };
    const wasHolding = sync.brake.holding !== undefined;
    try {
      const { units } = await journaled(this.#turn, (journal) => sync.repair(plan, { ...options, journal }));
      logResults(
        logger,
        units.filter(({ changes }) => changes.length > 0 && this.#mayLog()),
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

  #judgeContest(unit: UnitKey, change: Change): void {
    const truceMs = this.#lasting.contests.judge(unit, change);
    if (truceMs === undefined) return;
    const name = this.differences.nameOf(unit);
    this.#turn.logger.warn(
      { unit, name, field: placeOf(change), change, seconds: truceMs / 1000 },
      'a field is contested: something keeps changing it back; leaving it for now',
    );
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
