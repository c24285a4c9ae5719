// Damages NB in every way that the testbed knows, and times how long a server takes to heal it.
import { loadSettings, openCloud, type OpenCloud } from '@ovnkeeper/neutron';
import { placeOf, type UnitKey, type UnitPlan } from '@ovnkeeper/revision-sync';
import {
  disowns,
  FAMILIES,
  possibleDamages,
  REPLACES_ROW,
  type Damage,
  type OvsdbAccess,
  type Sandbox,
} from '@ovnkeeper/testbed';
import { setTimeout as delay } from 'node:timers/promises';
import type { Dice } from './dice.js';

export const HEALING_LIMIT_MS = 10_000;
const MOST_AT_ONCE = 8;
const POLL_MS = 100;
/** A server leaves a place alone that is wrong more often than this, as it would beside a tool that fights it. */
const REPEATS = { most: 3, withinMs: 620_000 };

export interface Strike {
  kind: string;
  unit: UnitKey;
  /** `harmless`: what it wrote is as right as what was there. `recurred`: it hit one place too often, and was taken back. */
  outcome: 'healed' | 'harmless' | 'recurred' | 'stayed';
  ms: number;
}

type IsFair = (unit: UnitKey, damage: Damage) => boolean;

interface Aimed {
  damage: Damage;
  unit: UnitKey;
}

function placesOf({ unit, changes, blocked }: UnitPlan): string[] {
  const places = changes.map(placeOf);
  return blocked === undefined ? places : [...places, `${unit} is blocked`];
}

/** It judges by plans of its own, so it shares the server's projection, but not its way of noticing. */
export class Vandal {
  /** The rows that it has deleted or robbed of their keys, and that a repair may therefore replace. */
  readonly destroyed = new Set<string>();
  readonly #nb: OvsdbAccess;
  readonly #cloud: OpenCloud;
  readonly #dice: Dice;
  /** Every kind comes once before any comes again. */
  readonly #used = new Set<string>();

  /** When each place was made wrong. */
  readonly #hits = new Map<string, number[]>();

  private constructor(nb: OvsdbAccess, cloud: OpenCloud, dice: Dice) {
    this.#nb = nb;
    this.#cloud = cloud;
    this.#dice = dice;
  }

  static async start(
    sandbox: Sandbox,
    { nb, configArgs }: { nb: OvsdbAccess; configArgs: readonly string[] },
    dice: Dice,
  ): Promise<Vandal> {
    const cloud = await openCloud(await loadSettings({ args: configArgs }));
    sandbox.defer(() => cloud.close());
    return new Vandal(nb, cloud, dice);
  }

  async kinds(isFair: IsFair): Promise<string[]> {
    return [...new Set((await this.#possible(isFair)).map(({ damage }) => damage.kind))];
  }

  /** Damages several units in one transaction, and waits until they are right or the time is up. */
  async volley(isFair: IsFair): Promise<Strike[]> {
    const { sync, nb } = this.#cloud;
    const volley = this.#choose(await this.#possible(isFair));
    // A lost write of the API's may be waiting out its grace period, and is no damage.
    const wrongBefore = new Set((await sync.plan('all')).units.flatMap(placesOf));
    const observed = await sync.observe();
    for (const { damage, unit } of volley)
      if (REPLACES_ROW.test(damage.kind))
        for (const { table, row } of observed.ownedBy(unit))
          if (table !== 'NB_Global') this.destroyed.add(row._uuid);

    // Rows of other units go with a parent, or lose a reference.
    const touched = new Set(volley.map(({ unit }) => unit));
    const stops = [
      sync.onTouched((units) => units.forEach((unit) => touched.add(unit))),
      nb.onUpdate((changes) =>
        changes.forEach(({ kind, row }) => kind === 'delete' && this.destroyed.add(row._uuid)),
      ),
    ];
    await this.#nb.transact(...volley.map(({ damage }) => damage.operation));
    const struckAt = performance.now();
    await nb.client.barrier();
    await sync.observe();
    for (const stop of stops) stop();
    const changes = this.#watch(touched);

    const strikes = new Map<UnitKey, Strike>();
    const kindOf = (unit: UnitKey): string =>
      volley.find((each) => each.unit === unit)?.damage.kind ??
      `along with ${volley.map(({ damage }) => damage.kind).join(', ')}`;
    // A busy unit soon differs in other ways, which the damage is not to blame for.
    const damaged = new Set<string>();
    for (let wrong = [...touched], isFirst = true; wrong.length > 0; isFirst = false) {
      if (!isFirst) await changes.next(struckAt + HEALING_LIMIT_MS);
      const ms = performance.now() - struckAt;
      const { units } = await sync.plan(wrong);
      if (isFirst) {
        for (const place of units.flatMap(placesOf)) if (!wrongBefore.has(place)) damaged.add(place);
        const recurred = await this.#takeBackRepeats(units);
        for (const unit of recurred) strikes.set(unit, { kind: kindOf(unit), unit, ms, outcome: 'recurred' });
        wrong = wrong.filter((unit) => !recurred.includes(unit));
      }
      const differing = new Map(
        units
          .filter((each) => placesOf(each).some((place) => damaged.has(place)))
          .map((each) => [each.unit, each]),
      );
      for (const unit of wrong) {
        const left = differing.get(unit);
        const kind = left
          ? `${kindOf(unit)} (${left.blocked ?? JSON.stringify(left.changes).slice(0, 300)})`
          : kindOf(unit);
        if (left || !isFirst || volley.some((each) => each.unit === unit))
          strikes.set(unit, {
            kind,
            unit,
            ms,
            outcome: left ? 'stayed' : isFirst ? 'harmless' : 'healed',
          });
      }
      if (ms >= HEALING_LIMIT_MS) break;
      wrong = wrong.filter((unit) => differing.has(unit));
    }
    changes.stop();
    return [...strikes.values()].filter(
      ({ unit, outcome }) => outcome === 'stayed' || volley.some((each) => each.unit === unit),
    );
  }

  /** Different damages can come to the same, such as a missing row. Returns the units that it has mended itself. */
  async #takeBackRepeats(plans: readonly UnitPlan[]): Promise<UnitKey[]> {
    const now = performance.now();
    const units = new Set<UnitKey>();
    for (const { unit, changes } of plans) {
      for (const place of new Set(changes.map(placeOf))) {
        const earlier = (this.#hits.get(place) ?? []).filter((at) => now - at < REPEATS.withinMs);
        if (earlier.length >= REPEATS.most) units.add(unit);
        else this.#hits.set(place, [...earlier, now]);
      }
    }
    if (units.size === 0) return [];
    // A renamed row may be a unit of its own now. Left standing, it would be a twin of its successor.
    for (const { unit } of plans) if ([...units].some((own) => unit.startsWith(own))) units.add(unit);
    const ownChanges = new Set(plans.map(({ unit }) => unit));
    const report = await this.#cloud.sync.reconcile([...units], {
      ownChanges,
      allowMassDeletion: true,
      leavesOwed: true,
    });
    return report.units.filter(({ outcome }) => outcome === 'applied').map(({ unit }) => unit);
  }

  /** Plans made while nothing changes would only take the CPU from the server. */
  #watch(units: ReadonlySet<UnitKey>): { next(deadline: number): Promise<void>; stop(): void } {
    const { sync } = this.#cloud;
    let hasChanged = false;
    return {
      stop: sync.onTouched((some) => (hasChanged ||= [...some].some((unit) => units.has(unit)))),
      async next(deadline) {
        for (await sync.observe(); !hasChanged && performance.now() < deadline; await sync.observe())
          await delay(Math.min(POLL_MS, deadline - performance.now()));
        hasChanged = false;
      },
    };
  }

  async #possible(isFair: IsFair): Promise<Aimed[]> {
    const damages = possibleDamages(await this.#nb.schema(), await this.#nb.dump());
    await this.#cloud.nb.client.barrier();
    const observed = await this.#cloud.sync.observe();
    return damages.flatMap((damage) => {
      const unit = observed.get(damage.table, damage.row._uuid)?.unit;
      return unit && !disowns(damage) && isFair(unit, damage) ? { damage, unit } : [];
    });
  }

  #choose(possible: readonly Aimed[]): Aimed[] {
    if (possible.every(({ damage }) => this.#used.has(damage.kind))) this.#used.clear();
    const familyOf = ({ damage: { kind, table } }: Aimed): string | undefined =>
      REPLACES_ROW.test(kind) ? (FAMILIES[table] ?? table) : undefined;
    const volley: Aimed[] = [];
    while (volley.length < MOST_AT_ONCE) {
      const left = possible.filter(
        (each) =>
          !this.#used.has(each.damage.kind) &&
          volley.every(
            (other) => other.unit !== each.unit && (!familyOf(each) || familyOf(each) !== familyOf(other)),
          ),
      );
      if (left.length === 0) break;
      const kind = this.#dice.pick([...new Set(left.map(({ damage }) => damage.kind))].sort());
      volley.push(this.#dice.pick(left.filter(({ damage }) => damage.kind === kind)));
      this.#used.add(kind);
    }
    return volley;
  }
}
