import type { UnitKey } from '../model.js';
import type { UnitDiff } from './unit-diff.js';

interface Sighting {
  reason: string;
  stamps: string;
  firstAt: number;
  lastAt: number;
}

/**
 * Remembers the units whose rows are newer than the source: their writer is in the middle of a change, or the
 * source is an old copy. Times are those of reading the database, by `performance.now()`.
 */
export class StampsAhead {
  readonly #lastingMs: number;
  /** Those seen longest ago come first. */
  readonly #sightings = new Map<UnitKey, Sighting>();

  /** After `lastingMs` it is no longer taken for a change in flight. */
  constructor(lastingMs: number) {
    this.#lastingMs = lastingMs;
  }

  get size(): number {
    return this.#sightings.size;
  }

  has(unit: UnitKey): boolean {
    return this.#sightings.has(unit);
  }

  units(): Iterable<UnitKey> {
    return this.#sightings.keys();
  }

  countLasting(): number {
    return [...this.#sightings.values()].filter((sighting) => this.#isLasting(sighting)).length;
  }

  /** Says so if the unit's rows are newer than the source. */
  judge(diff: UnitDiff, readAt: number): string | undefined {
    const { unit, stamped, blocked } = diff;
    const known = this.#sightings.get(unit);
    const ahead = stamped.find(({ present, revision }) => Number(present) > revision);
    if (!ahead && !known) return undefined;

    const stamps = stamped.map(({ present }) => present).join();
    const same = blocked || known?.stamps === stamps ? known : undefined;
    // A revision that is raised past the stamp does not bring back what the old copy lacks.
    const stands = same && (blocked || (this.#isLasting(same) && wasRaised(diff)));
    const reason = ahead
      ? `its ${ahead.target.table} is at revision ${ahead.present}, ahead of the source's ${ahead.revision}`
      : stands
        ? same.reason
        : undefined;
    // A long plan may be overtaken by a later one.
    if (known && known.lastAt > readAt) return reason;

    this.#sightings.delete(unit);
    if (reason) this.#sightings.set(unit, { stamps, firstAt: readAt, ...same, reason, lastAt: readAt });
    return reason;
  }

  /** For after a plan of everything: what it did not see has gone. */
  forgetBefore(time: number): void {
    for (const [unit, { lastAt }] of this.#sightings) if (lastAt < time) this.#sightings.delete(unit);
  }

  #isLasting({ firstAt, lastAt }: Sighting): boolean {
    return lastAt - firstAt >= this.#lastingMs;
  }
}

/** A source that has merely caught up is at the stamp, and owes nothing. */
function wasRaised({ desired, stamped }: UnitDiff): boolean {
  return (
    Boolean(desired.revisions?.length) || stamped.some(({ present, revision }) => Number(present) < revision)
  );
}
