import { chunks, planSqlRepairs, type ChangeFeed, type Finding, type SqlChange } from '@ovnkeeper/neutron';
import type { Stopwatch } from '@ovnkeeper/runtime';
import { pause } from '@ovnkeeper/work-queue';
import type { Turn } from '../../../context.js';
import { contentsOf } from '../../../shared/contents.js';
import type { Enqueue } from '../../../controller.js';
import { everyUnit, SLICE } from '../../../shared/every-unit.js';
import type { WholeAudits } from '../whole-audits.js';
import { LASTING_MS } from './differences.js';
import type { Healer } from './healer.js';

const SMALL_CLOUD = { units: 1000, roundMs: 20_000 };
const UNITS_A_SECOND = 25;
/** With the second look, that stays within ten minutes. */
const LONGEST_ROUND_MS = 570_000;
/** Slices that come seconds apart can be larger, and then cost less for each unit. */
const UNHURRIED_SLICE = 2500;
/** How often a waiting round looks for cause to give up. A loss takes the longer time to be confirmed. */
const TICK_MS = { idle: 1000, suspicious: 250 };

export interface AuditParts {
  healer: Healer;
  wholeAudits: WholeAudits;
  feed: ChangeFeed;
  enqueue: Enqueue;
  stopwatch: Stopwatch;
}

/**
 * Finds what no change announces, by comparing every unit in turn, a slice at a time. A round is spread over minutes,
 * unless a whole audit is awaited.
 */
export class Audit {
  /** When the last round ended, by the wall clock, and how many units it compared. */
  last: { endedAt: number; examined: number } | undefined;
  sql: readonly SqlChange[] = [];
  readonly #turn: Turn;
  readonly #parts: AuditParts;
  #found: Record<'listing' | 'tables', readonly Finding[]> = { listing: [], tables: [] };
  #tablesCheckedAt = -Infinity;
  #logged = new Set<string>();
  /** The replacements of the database that a whole audit, and a rebuild, have been begun for. */
  #seen: Record<'audited' | 'rebuilt', number> = { audited: 0, rebuilt: 0 };

  constructor(turn: Turn, parts: AuditParts) {
    this.#turn = turn;
    this.#parts = parts;
  }

  get findings(): Finding[] {
    return [...this.#found.listing, ...this.#found.tables];
  }

  /** It ends early if there is cause for a whole audit. */
  async round(): Promise<void> {
    const { sync, settings, signal, logger } = this.#turn;
    const contents = contentsOf(this.#turn);
    const { healer, wholeAudits, feed, enqueue, stopwatch } = this.#parts;
    await this.#rebuildIfLost();
    if (contents.replacements !== this.#seen.audited) wholeAudits.ask();
    const whole = wholeAudits.isAwaited ? wholeAudits.begin() : undefined;
    const isWhole = whole !== undefined;
    this.#seen.audited = contents.replacements;

    const startedAt = performance.now();
    const { units, failures } = await stopwatch.time(() => everyUnit(feed, sync));
    const count = units.length;
    const slices = [...chunks(units, isWhole ? SLICE : UNHURRIED_SLICE)];
    const unhurriedMs =
      count <= SMALL_CLOUD.units
        ? SMALL_CLOUD.roundMs
        : Math.min((count / UNITS_A_SECOND) * 1000, LONGEST_ROUND_MS);
    const roundMs = isWhole ? 0 : Math.min(unhurriedMs, settings.ovnkeeper.audit_interval * 1000);
    for (const [index, slice] of slices.entries()) {
      if (!(await this.#waitUntil(startedAt + (roundMs * (index + 1)) / slices.length, isWhole))) return;
      const due = await stopwatch.time(() => healer.compare(slice));
      if (!isWhole) for (const unit of due) enqueue(unit);
    }

    if (whole) {
      const differing = healer.differences.units();
      whole.compared(differing);
      if (differing.length > 0) await pause(LASTING_MS + TICK_MS.suspicious, signal);
      if (!(await this.#waitUntil(0, isWhole))) return;
      whole.end();
      await stopwatch.time(() => healer.healAll());
    }
    this.#found.listing = failures;
    await stopwatch.time(() => this.#checkTables(isWhole));
    this.last = { endedAt: Date.now(), examined: count };
    const fields = { mode: settings.ovnkeeper.heal, examined: count, differing: this.drift };
    logger[isWhole ? 'info' : 'debug'](fields, 'compared OVN with Neutron');
  }

  /** How many resources differ, in OVN or in Neutron's own tables. */
  get drift(): number {
    const { differences } = this.#parts.healer;
    const problems = this.findings.filter(({ severity }) => severity === 'problem');
    const others = [...this.sql, ...problems]
      .map(({ unit }) => unit)
      .filter((unit) => !differences.isDrift(unit));
    return differences.count + new Set(others).size;
  }

  get #needsRebuild(): boolean {
    const { state, replacements } = contentsOf(this.#turn);
    return this.#parts.healer.writes && state === 'lost' && replacements !== this.#seen.rebuilt;
  }

  async #rebuildIfLost(): Promise<void> {
    const { healer, wholeAudits, stopwatch } = this.#parts;
    const { replacements } = contentsOf(this.#turn);
    if (!this.#needsRebuild) return;
    await stopwatch.time(() => healer.rebuild());
    this.#seen.rebuilt = replacements;
    wholeAudits.ask();
  }

  /** False if the round is to be given up. */
  async #waitUntil(time: number, isWhole: boolean): Promise<boolean> {
    const { signal } = this.#turn;
    const contents = contentsOf(this.#turn);
    for (;;) {
      const isOvertaken =
        contents.replacements !== this.#seen.audited || (!isWhole && this.#parts.wholeAudits.isAwaited);
      if (signal.aborted || isOvertaken || this.#needsRebuild) return false;
      if (performance.now() >= time) return true;
      const tickMs = contents.state === 'sound' ? TICK_MS.idle : TICK_MS.suspicious;
      await pause(Math.min(time - performance.now(), tickMs), signal);
    }
  }

  /** These checks read whole tables. What they found is looked for after each round, so that it goes once it is mended. */
  async #checkTables(isWhole: boolean): Promise<void> {
    const { settings, signal, logger } = this.#turn;
    const isDue = performance.now() - this.#tablesCheckedAt >= settings.ovnkeeper.audit_interval * 1000;
    if (isWhole || isDue || this.sql.length + this.#found.tables.length > 0) {
      const { changes, findings } = await planSqlRepairs(this.#turn, { mode: 'log', signal });
      [this.sql, this.#found.tables, this.#tablesCheckedAt] = [changes, findings, performance.now()];
    }

    const logged = this.#logged;
    this.#logged = new Set();
    const warnOnce = (fields: object, message: string): void => {
      const id = JSON.stringify(fields);
      if (!logged.has(id)) logger.warn(fields, message);
      this.#logged.add(id);
    };
    for (const { unit, table, summary } of this.sql)
      warnOnce({ unit, table, summary }, "Neutron's tables need a repair");
    for (const { unit, message } of this.findings)
      warnOnce({ unit, finding: message }, 'the sync found a fault');
  }
}
