// Pairs desired rows with the rows that exist, across all the units of one plan.
import { hash, randomUUID } from 'node:crypto';
import type { InventoryView, Item } from '../observe/inventory.js';
import type { DesiredRow, RowRef, UnitKey } from '../model.js';
import { getOrAdd } from '../observe/multi-map.js';
import type { Guard, Step } from './step.js';

/** Where a natural key leads: to a row that exists, or to one that the plan inserts. */
export interface Target {
  table: string;
  key: string;
  uuid: string;
  unit: UnitKey | undefined;
  item: Item | undefined;
  step: Step | undefined;
  /** One guard for all who refer to it. */
  exists: Guard | undefined;
  /** Undefined for a row that no unit of the plan wants. Once it is compared, kept only for children's rules to read. */
  desired: DesiredRow | undefined;
}

export class MissingReferenceError extends Error {}

export class Matching {
  readonly inventory: InventoryView;
  readonly #targets = new Map<string, Map<string, Target>>();
  readonly #claims = new Map<Item, Target>();
  /** Claimed rows that are right. Their targets are made anew when asked for, since a plan may hold a whole cloud. */
  readonly #settled = new Set<Item>();
  readonly #tableListings = new Map<string, readonly string[] | undefined>();

  constructor(inventory: InventoryView) {
    this.inventory = inventory;
  }

  /** Finds the row for `desired`, or picks a UUID for it. Undefined if there is nothing more to do for it. */
  claim(unit: UnitKey, desired: DesiredRow): Target | undefined {
    const { table, key } = desired;
    const targets = this.#targetsIn(table);
    const items = this.inventory.withKey(table, key);
    const earlier = targets.get(key) ?? items.find((item) => item.key === key && this.#settled.has(item));
    if (earlier?.unit === unit) return undefined;
    if (earlier) throw new Error(`${earlier.unit} wants the ${table} ${key} too`);

    let item = this.#bestOf(items, unit, desired);
    let uuid = item?.row._uuid;
    if (uuid === undefined) {
      if (desired.optional) return undefined;
      uuid = desired.uuid ?? derivedUuid(table, key);
      // A row with our own UUID is ours whatever has been done to its key, unless it is now another's by key.
      const sameUuid = this.inventory.withUuid(table, uuid)[0];
      if (sameUuid && this.#isFree(sameUuid, unit)) item = sameUuid;
      else if (sameUuid) uuid = randomUUID();
    }

    // The row's own copy of the text is kept anyway.
    const target = newTarget(table, item?.key === key ? item.key : key, uuid, unit, item, desired);
    targets.set(target.key, target);
    if (item) this.#claims.set(item, target);
    return target;
  }

  /** The further rows with the same key that `desired` allows. */
  claimCopies(unit: UnitKey, desired: DesiredRow): Target[] {
    const { table, key, copies = 1 } = desired;
    if (copies < 2) return [];
    const free = this.inventory
      .withKey(table, key)
      .filter((item) => item.unit === unit && !this.#isClaimed(item));
    return free.slice(0, copies - 1).map((item) => {
      const target = newTarget(table, key, item.row._uuid, unit, item, desired);
      this.#claims.set(item, target);
      return target;
    });
  }

  /** Forgets the inserts of a unit that turned out to be blocked. Its existing rows stay claimed. */
  withdraw(unit: UnitKey, rows: readonly Pick<DesiredRow, 'table' | 'key'>[]): void {
    for (const { table, key } of rows) {
      const target = this.#targetsIn(table).get(key);
      if (target?.unit !== unit) continue;
      target.step = undefined;
      if (!target.item) this.#targetsIn(table).delete(key);
    }
  }

  /** True for a claimed child as it hangs from a copy of its parent. */
  isUnderCopy({ table, row, parent }: Item): boolean {
    if (!parent || !this.#isClaimed(parent)) return false;
    return this.inventory
      .withUuid(table, row._uuid)
      .some((other) => this.#isClaimed(other) && other.parent?.key === parent.key);
  }

  claimOn(item: Item): Pick<Target, 'unit' | 'step'> | undefined {
    return (
      this.#claims.get(item) ?? (this.#settled.has(item) ? { unit: item.unit, step: undefined } : undefined)
    );
  }

  /** For a target whose unit is right. It stays if its row alone would not lead back to it, or if children look it up. */
  settle({ table, key, unit, item }: Target): void {
    if (!item || item.shape.isParent || item.key !== key || item.unit !== unit) return;
    if (this.inventory.withKey(table, key).length > 1) return;
    this.#targetsIn(table).delete(key);
    this.#claims.delete(item);
    this.#settled.add(item);
  }

  resolve({ table, key }: RowRef): Target {
    const target = this.#targetsIn(table).get(key);
    if (target) return target;
    const item = this.inventory.withKey(table, key)[0];
    if (!item && this.inventory.has(table) && !this.inventory.shape(table))
      throw new Error(
        `it refers to ${table}, for which the model has no rule; give it one, even if it claims no row`,
      );
    if (!item) throw new MissingReferenceError(`it needs the ${table} ${key}, which is missing`);
    return newTarget(table, key, item.row._uuid, item.unit, item, undefined);
  }

  /** The UUIDs of a whole table, listed once for each plan. */
  listing(table: string): readonly string[] | undefined {
    return getOrAdd(this.#tableListings, table, () => this.inventory.listing(table));
  }

  #isClaimed(item: Item): boolean {
    return this.#claims.has(item) || this.#settled.has(item);
  }

  /** A child of two parents cannot stand for two of a unit's rows, whose values would overwrite each other. */
  #isTaken(item: Item, unit: UnitKey): boolean {
    if (this.#isClaimed(item)) return true;
    const all = item.parent ? this.inventory.withUuid(item.table, item.row._uuid) : [];
    return all.length > 1 && all.some((other) => this.#claims.get(other)?.unit === unit);
  }

  #bestOf(items: readonly Item[], unit: UnitKey, { parent }: DesiredRow): Item | undefined {
    if (items.length < 2) return items[0] && this.#isTaken(items[0], unit) ? undefined : items[0];
    const free = items.filter((item) => !this.#isTaken(item, unit));
    const ours = free.some((item) => item.unit) ? free.filter((item) => item.unit) : free;
    return ours.find((item) => item.parent?.key === parent?.key) ?? ours[0];
  }

  #isFree(item: Item, unit: UnitKey): boolean {
    if (this.#isTaken(item, unit)) return false;
    if (item.unit === undefined) return !item.shape.ofTable.some(({ rule }) => rule.leaveUnmarked);
    // Within its unit, a child may be wanted under the key that it has now.
    return item.unit !== unit || !item.parent;
  }

  #targetsIn(table: string): Map<string, Target> {
    return getOrAdd(this.#targets, table, newTargets);
  }
}

function newTarget(
  table: string,
  key: string,
  uuid: string,
  unit: UnitKey | undefined,
  item: Item | undefined,
  desired: DesiredRow | undefined,
): Target {
  return { table, key, uuid, unit, item, step: undefined, exists: undefined, desired };
}

const newTargets = (): Map<string, Target> => new Map();

/** A name-based UUID (version 8), so that two of us who insert the same row collide instead of making twins. */
function derivedUuid(table: string, key: string): string {
  const hex = hash('sha1', `revision-sync/${table}/${key}`);
  const variant = '89ab'.charAt(Number.parseInt(hex.charAt(16), 16) % 4);
  // A template would keep all its pieces alive, at six times the size.
  return [
    hex.slice(0, 8),
    hex.slice(8, 12),
    `8${hex.slice(13, 16)}`,
    variant + hex.slice(17, 20),
    hex.slice(20, 32),
  ].join('-');
}
