import {
  differs,
  placeOf,
  type Change,
  type Plan,
  type UnitKey,
  type UnitPlan,
} from '@ovnkeeper/revision-sync';

/** A write that the API has in flight lands within this long. */
export const LASTING_MS = 2000;
/** A lost database makes everything differ, and its plans would fill the memory. */
const MOST_PLANS_KEPT = 2000;
const BLOCKED = 'blocked';

interface Sighting {
  name: string | undefined;
  /** When each of its differences was first seen, by `performance.now()`. */
  since: Map<string, number>;
  seenAt: number;
  /** Some difference has lasted. */
  isDrift: boolean;
}

/** While either side still moves, it is another difference. */
function idOf(change: Change): string {
  const values = 'to' in change ? JSON.stringify([change.from, change.to]) : '';
  return `${change.kind} ${placeOf(change)} ${values}`;
}

function unfiltered(plan: UnitPlan): UnitPlan {
  return { ...plan, changes: [...plan.changes, ...plan.withheld], withheld: [] };
}

/** The units that differ. A difference is drift once it has been seen twice, `LASTING_MS` apart. */
export class Differences {
  readonly #sightings = new Map<UnitKey, Sighting>();
  readonly #drift = new Map<UnitKey, UnitPlan>();
  #count = 0;

  /** How many units have drifted. */
  get count(): number {
    return this.#count;
  }

  /** Their plans, or those of the first ones. */
  get plans(): UnitPlan[] {
    return [...this.#drift.values()];
  }

  units(): UnitKey[] {
    return [...this.#sightings.keys()];
  }

  nameOf(unit: UnitKey): string | undefined {
    return this.#sightings.get(unit)?.name;
  }

  isDrift(unit: UnitKey): boolean {
    return this.#sightings.get(unit)?.isDrift ?? false;
  }

  /** Takes in a plan of the units `asked`. Returns those that differ, and of them those with a difference that has just lasted. */
  note(
    asked: readonly UnitKey[],
    plan: Plan,
    now = performance.now(),
  ): Record<'differing' | 'news', UnitPlan[]> {
    const differing = plan.units.map(unfiltered).filter(differs);
    const wrong = new Set(differing.map(({ unit }) => unit));
    for (const unit of asked) if (!wrong.has(unit)) this.forget(unit);

    const news: UnitPlan[] = [];
    for (const each of differing) {
      const { unit, name, changes, blocked } = each;
      const before = this.#sightings.get(unit);
      const ids = [...changes.map(idOf), ...(blocked === undefined ? [] : [BLOCKED])];
      const since = new Map(ids.map((id) => [id, before?.since.get(id) ?? now]));
      const lastBefore = before?.seenAt ?? now;
      const isNews = [...since.values()].some((at) => now - at >= LASTING_MS && lastBefore - at < LASTING_MS);
      const isDrift = before?.isDrift || isNews;
      this.#sightings.set(unit, { name, since, seenAt: now, isDrift });
      if (isDrift && (this.#drift.has(unit) || this.#drift.size < MOST_PLANS_KEPT))
        this.#drift.set(unit, each);
      if (isDrift && !before?.isDrift) this.#count++;
      if (isNews) news.push(each);
    }
    return { differing, news };
  }

  hasLasted(unit: UnitKey, change: Change, now = performance.now()): boolean {
    return now - (this.#sightings.get(unit)?.since.get(idOf(change)) ?? now) >= LASTING_MS;
  }

  /** When the next of the unit's differences will have lasted, if any had not by `now`. */
  ripensAt(unit: UnitKey, now: number): number | undefined {
    const times = [...(this.#sightings.get(unit)?.since.values() ?? [])].map((at) => at + LASTING_MS);
    const soonest = times.reduce((least, at) => (at > now ? Math.min(least, at) : least), Infinity);
    return soonest === Infinity ? undefined : soonest;
  }

  /** If it is seen again, it is a new difference. */
  repaired(unit: UnitKey, change: Change): void {
    const since = this.#sightings.get(unit)?.since;
    if (since?.delete(idOf(change)) && since.size === 0) this.forget(unit);
  }

  forget(unit: UnitKey): void {
    if (this.isDrift(unit)) this.#count--;
    this.#sightings.delete(unit);
    this.#drift.delete(unit);
  }
}
