import type { Replica } from '@ovnkeeper/ovsdb';
import type { Model, Observed, UnitKey } from '../model.js';
import { Inventory, type RowUpdates } from './inventory.js';
import { getOrAdd } from './multi-map.js';
import { addUnitsOf, keysOf, touchedRows, type TouchListener } from './touched.js';

type Use<Result> = (inventory: Inventory) => Result | Promise<Result>;

/** Keeps an inventory in step with a replica, and still for those who read the source meanwhile. */
export class LiveInventory {
  readonly #model: Model;
  readonly #open: () => Promise<Replica>;
  #replica: Replica | undefined;
  #inventory: Inventory | undefined;
  /** What the replica has heard since the inventory was last brought up to date. */
  #updates: RowUpdates = new Map();
  #turns: Promise<unknown> = Promise.resolve();
  #isHeld = false;
  #lent: Inventory | undefined;
  /** Each hears of the units whose rows have changed, as the inventory is brought up to date. */
  readonly touchListeners = new Set<TouchListener>();

  /** Answers from the rows as they are at each call, or as they were when a running `hold` began. */
  readonly view: Observed = {
    has: (table, column) => this.#latest().has(table, column),
    find: (table, key) => this.#latest().find(table, key),
    get: (table, uuid) => this.#latest().get(table, uuid),
    all: (table) => this.#latest().all(table),
    ownedBy: (unit) => [...this.#latest().ownedBy(unit)],
    holders: (table, column, uuid) => this.#latest().holders(table, column, uuid),
    search: (table, keysOf, value) => this.#latest().search(table, keysOf, value),
  };

  /** A function is called at the first `hold`. */
  constructor(model: Model, replica: Replica | (() => Promise<Replica>)) {
    this.#model = model;
    this.#open = typeof replica === 'function' ? replica : async () => replica;
    if (typeof replica !== 'function') this.#follow(replica);
  }

  get replica(): Replica | undefined {
    return this.#replica;
  }

  #follow(replica: Replica): void {
    const model = this.#model;
    this.#replica = replica;
    replica.onUpdate((changes) => {
      for (const { kind, table, row } of this.#inventory ? changes : []) {
        if (!(table in model.tables)) continue;
        const rows = getOrAdd(this.#updates, table, () => new Map());
        const isUnknown = !this.#inventory?.get(table, row._uuid);
        if (kind === 'delete' && isUnknown) rows.delete(row._uuid);
        else rows.set(row._uuid, kind === 'delete' ? undefined : row);
      }
    });
  }

  /** For brief work. Others wait their turn. */
  hold<Result>(use: Use<Result>): Promise<Result> {
    const result = this.#turns.then(async () => {
      if (!this.#replica) this.#follow(await this.#open());
      const inventory = this.refresh();
      this.#isHeld = true;
      try {
        return await use(inventory);
      } finally {
        this.#isHeld = false;
      }
    });
    this.#turns = result.catch(() => {});
    return result;
  }

  /** For long work. Nobody waits: whoever comes meanwhile gets a new inventory, which then takes over. */
  async lend<Result>(use: Use<Result>): Promise<Result> {
    const lent = await this.hold((inventory) => (this.#lent = inventory));
    try {
      return await use(lent);
    } finally {
      if (this.#lent === lent) this.#lent = undefined;
    }
  }

  /** Only for a replica that it opened itself. The next `hold` opens another, and until then `view` cannot answer. */
  closeReplica(): Promise<void> {
    return this.hold(() => {
      this.#replica?.close();
      this.#replica = this.#inventory = undefined;
    });
  }

  /** Only for the one who holds it. */
  refresh(): Inventory {
    const before = this.#inventory;
    if (!before || this.#updates.size === 0 || this.touchListeners.size === 0) return this.#catchUp();
    const rows = touchedRows(before, this.#updates, this.#model.stamp.column);
    const units = new Set<UnitKey>();
    addUnitsOf(before, rows, units);
    const keys = keysOf(before, rows, units);
    const after = this.#catchUp();
    const lost = keys.filter(({ table, key }) => after.withKey(table, key).length === 0);
    addUnitsOf(after, rows, units);
    if (units.size > 0) for (const listener of this.touchListeners) listener(units, lost);
    return after;
  }

  #catchUp(): Inventory {
    const replica = this.#replica as Replica;
    const { schema } = replica.client;
    if (this.#inventory?.schema !== schema || this.#inventory === this.#lent) {
      this.#inventory = new Inventory(this.#model, schema, (table) =>
        replica.has(table) ? replica.rows(table) : [],
      );
    } else if (this.#updates.size > 0) {
      this.#inventory.update(this.#updates);
    }
    this.#updates.clear();
    return this.#inventory;
  }

  #latest(): Inventory {
    return this.#isHeld ? (this.#inventory as Inventory) : this.refresh();
  }
}
