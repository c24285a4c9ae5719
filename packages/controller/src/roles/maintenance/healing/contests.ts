import { placeOf, type Change, type UnitKey } from '@ovnkeeper/revision-sync';

const MOST_REPAIRS = 3;
/** A tool on a timer writes the same value each time. One that reacts to ours may write any. */
const SAME_VALUE_MS = 600_000;
const ANY_VALUE_MS = 30_000;
const FIRST_TRUCE_MS = 300_000;
const LONGEST_TRUCE_MS = 3_600_000;

interface History {
  /** What the repairs wrote. When SQL wants something else, the field differs through no other tool. */
  wanted: string;
  repairs: { at: number; from: string }[];
  /** The last time that the field was left to the other tool. */
  truce?: { ms: number; until: number; isBroken: boolean };
}

/** Knows the fields that another tool keeps changing back. Times are by `performance.now()`. */
export class Contests {
  readonly #byUnit = new Map<UnitKey, Map<string, History>>();

  repaired(unit: UnitKey, change: Change, now = performance.now()): void {
    const histories = this.#byUnit.get(unit) ?? new Map<string, History>();
    const history = this.#historyOf(unit, change) ?? { wanted: rightValue(change), repairs: [] };
    history.repairs = [...history.repairs.slice(1 - MOST_REPAIRS), { at: now, from: wrongValue(change) }];
    if (history.truce) history.truce.isBroken = true;
    this.#byUnit.set(unit, histories.set(placeOf(change), history));
  }

  /** The API writes a resource's rows at each change, some fields wrongly. That undoes one repair, and is no contest. */
  changedInSql(unit: UnitKey): void {
    for (const { repairs } of this.#byUnit.get(unit)?.values() ?? []) repairs.pop();
  }

  /** For a difference that has lasted. Begins a truce, and returns its length, if this is one change back too many. */
  judge(unit: UnitKey, change: Change, now = performance.now()): number | undefined {
    const history = this.#historyOf(unit, change);
    if (!history || history.truce?.isBroken === false) return undefined;
    const undone = history.repairs.filter(
      ({ at, from }) => now - at < (from === wrongValue(change) ? SAME_VALUE_MS : ANY_VALUE_MS),
    );
    // After a truce, one try is enough to tell that the other tool is still there.
    if (undone.length < (history.truce ? 1 : MOST_REPAIRS)) return undefined;
    const ms = history.truce ? Math.min(history.truce.ms * 2, LONGEST_TRUCE_MS) : FIRST_TRUCE_MS;
    history.truce = { ms, until: now + ms, isBroken: false };
    return ms;
  }

  /** When the truce over this field ends, if there is one. */
  leftUntil(unit: UnitKey, change: Change, now = performance.now()): number | undefined {
    const until = this.#historyOf(unit, change)?.truce?.until;
    return until !== undefined && until > now ? until : undefined;
  }

  forgetOld(now = performance.now()): void {
    for (const [unit, histories] of this.#byUnit) {
      for (const [place, { repairs, truce }] of histories)
        if (now - Math.max(repairs.at(-1)?.at ?? 0, truce?.until ?? 0) > SAME_VALUE_MS)
          histories.delete(place);
      if (histories.size === 0) this.#byUnit.delete(unit);
    }
  }

  #historyOf(unit: UnitKey, change: Change): History | undefined {
    const history = this.#byUnit.get(unit)?.get(placeOf(change));
    return history?.wanted === rightValue(change) ? history : undefined;
  }
}

function rightValue(change: Change): string {
  return 'to' in change ? JSON.stringify(change.to) : change.kind;
}

function wrongValue(change: Change): string {
  return 'from' in change ? JSON.stringify(change.from) : change.kind;
}
