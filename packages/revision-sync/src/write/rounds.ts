import type { UnitKey } from '../model.js';
import type { Report, UnitResult } from '../plan.js';

const MOST_ATTEMPTS = 8;
const FIRST_PAUSE_MS = 2100;
const LONGEST_PAUSE_MS = 10_000;

export interface NextRound {
  units: UnitKey[];
  pauseMs: number;
  longestWaitMs: number;
}

/** Keeps the score of a repair, and says which units need another look. */
export class Rounds {
  readonly #written = new Map<UnitKey, UnitResult>();
  readonly #unfinished = new Map<UnitKey, UnitResult>();
  /** Those that the last round wrote, or tried to, and that have attempts left. */
  #latest: UnitResult[] = [];
  #asked: readonly UnitKey[] = [];
  readonly #attempts = new Map<UnitKey, number>();
  #pauses = 0;
  #waitLeftMs: number;

  /** Without `graceMs` it never pauses. With it, a second period is allowed for gaps that are seen late. */
  constructor(graceMs: number | undefined) {
    this.#waitLeftMs = graceMs === undefined ? 0 : graceMs * 2 + LONGEST_PAUSE_MS;
  }

  add({ units }: Report): void {
    this.#latest = [];
    for (const unit of this.#asked) this.#unfinished.delete(unit);
    for (const result of units) {
      const earlier = this.#written.get(result.unit);
      this.#unfinished.delete(result.unit);
      if (result.outcome !== 'applied') this.#unfinished.set(result.unit, result);
      else
        this.#written.set(
          result.unit,
          earlier ? { ...result, changes: [...earlier.changes, ...result.changes] } : result,
        );
      if (needsLookAtOnce(result)) this.#countAttempt(result);
    }
  }

  next(): NextRound | undefined {
    const unfinished = [...this.#unfinished.values()];
    // What was written is read back: the resource may have been deleted while its rows were being inserted.
    // What was blocked may have been waiting for it.
    const blocked = unfinished.filter(({ outcome }) => outcome === 'blocked');
    if (this.#latest.length > 0) return this.#ask([...this.#latest, ...blocked], 0, 0);

    const deferred = unfinished.filter(({ outcome }) => outcome === 'deferred');
    if (deferred.length === 0 || this.#waitLeftMs <= 0) return undefined;
    // Most writes in flight land within moments, so look again long before the wait is over.
    const longestWaitMs = deferred.reduce((most, { waitMs = 0 }) => Math.max(most, waitMs), 0);
    const pauseMs = Math.min(longestWaitMs + 10, FIRST_PAUSE_MS * 2 ** this.#pauses++, LONGEST_PAUSE_MS);
    this.#waitLeftMs -= Math.max(pauseMs, 100);
    return this.#ask([...deferred, ...blocked], pauseMs, longestWaitMs);
  }

  /** A unit is listed twice if it was written and is still not right. */
  report(): Report {
    return { units: [...this.#written.values(), ...this.#unfinished.values()] };
  }

  #countAttempt(result: UnitResult): void {
    const attempts = (this.#attempts.get(result.unit) ?? 0) + 1;
    this.#attempts.set(result.unit, attempts);
    const reason = 'it still differs after several repairs: is something else writing to it?';
    if (attempts < MOST_ATTEMPTS) this.#latest.push(result);
    else this.#unfinished.set(result.unit, { reason, ...result, outcome: 'conflict' });
  }

  #ask(results: readonly UnitResult[], pauseMs: number, longestWaitMs: number): NextRound {
    const units = results.map(({ unit }) => unit);
    this.#asked = units;
    return { units, pauseMs, longestWaitMs };
  }
}

function needsLookAtOnce({ outcome }: UnitResult): boolean {
  return outcome === 'applied' || outcome === 'conflict';
}
