import type { UnitKey } from '../model.js';
import { placeOf, type Change, type UnitPlan } from '../plan.js';
import type { Step } from './step.js';

const BRIEFLY_MS = 2000;

/**
 * Guards protect our writes from the source's own writer, but not its writes from ours. So a difference
 * that may be one of its changes in flight is believed only once it has lasted.
 */
export class InFlightHolds {
  readonly #graceMs: number;
  /** When each unit's present doubts were first seen. */
  readonly #firstSeen = new Map<UnitKey, Map<string, number>>();

  constructor(graceMs: number) {
    this.#graceMs = graceMs;
  }

  get #brieflyMs(): number {
    return Math.min(BRIEFLY_MS, this.#graceMs);
  }

  /** How long a stamp may be ahead of the source for a change in flight. */
  get aheadMs(): number {
    return this.#brieflyMs * 5;
  }

  /** How long the source's own writer may still be busy with a unit of this age. */
  youthLeft(ageMs: number): number {
    return Math.max(0, this.#graceMs - Math.max(0, ageMs));
  }

  /** How long the unit must still wait. `readAt` is when the database was read, by `performance.now()`. */
  waitFor({ unit, withheld }: UnitPlan, steps: readonly Step[], youthLeftMs: number, readAt: number): number {
    // What a filter leaves out lasts all the same, so its wait runs meanwhile.
    const doubts = withheld
      .filter(({ kind }) => kind !== 'update')
      .map((change): [id: string, holdMs: number] => [doubtOf(change), 0]);
    let youthWait = 0;
    for (const { action, hold, parts } of steps) {
      const isYoungInsert = action === 'insert' && youthLeftMs > 0;
      const change = parts[0]?.change;
      if (!change || (!hold && !isYoungInsert)) continue;
      const id = doubtOf(change);
      if (hold) doubts.push([id, hold === 'briefly' ? this.#brieflyMs : this.#graceMs]);
      if (!isYoungInsert) continue;
      // A unit that keeps changing never grows old, so a gap that outlasts the grace period is real too.
      doubts.push([id, 0]);
      youthWait = Math.max(youthWait, Math.min(youthLeftMs, this.#left(unit, id, this.#graceMs, readAt)));
    }
    return Math.max(youthWait, this.#remember(unit, doubts, readAt));
  }

  /** The same, for a row whose stamp is ahead of the source. */
  waitForSource(unit: UnitKey, stamps: string, readAt: number): number {
    return this.#remember(unit, [[stamps, this.aheadMs]], readAt);
  }

  forget(unit: UnitKey): void {
    this.#firstSeen.delete(unit);
  }

  #left(unit: UnitKey, id: string, holdMs: number, readAt: number): number {
    return Math.max(0, holdMs - (readAt - (this.#firstSeen.get(unit)?.get(id) ?? readAt)));
  }

  #remember(unit: UnitKey, doubts: readonly [string, number][], readAt: number): number {
    const before = this.#firstSeen.get(unit);
    const now = performance.now();
    const wait = doubts.reduce(
      (most, [id, holdMs]) => Math.max(most, this.#left(unit, id, holdMs, readAt)),
      0,
    );
    if (doubts.length === 0) this.forget(unit);
    else this.#firstSeen.set(unit, new Map(doubts.map(([id]) => [id, before?.get(id) ?? now])));
    return Math.ceil(wait);
  }
}

/** Twins share a key. A new row has only that: where its UUID is taken, each plan draws another. */
function doubtOf(change: Change): string {
  return `${change.kind} ${change.kind === 'delete' ? change.uuid : placeOf(change)}`;
}
