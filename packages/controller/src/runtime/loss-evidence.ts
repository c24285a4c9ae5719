import type { Change as RowChange, Replica, Row } from '@ovnkeeper/ovsdb';
import type { Change, Reconciler, UnitKey } from '@ovnkeeper/revision-sync';

/** What has changed together with the signs of a loss. Drift anywhere else is older, and proves nothing. */
export class LossEvidence {
  readonly #nb: Replica;
  readonly #sync: Reconciler;
  readonly #units = new Set<UnitKey>();
  /** Rows by table and natural key. */
  readonly #keys = new Set<string>();
  #newRows: RowChange[] = [];
  #stopListening: (() => void) | undefined;

  constructor(nb: Replica, sync: Reconciler) {
    this.#nb = nb;
    this.#sync = sync;
  }

  /** Call it while the replica announces the update, before the reconciler has taken that in. */
  add(update: readonly RowChange[]): void {
    this.#stopListening ??= this.#sync.onTouched((units, lostRows) => {
      for (const unit of units) this.#units.add(unit);
      for (const { table, key } of lostRows) this.#keys.add(`${table} ${key}`);
    });
    // A restore gives every row a new UUID, so rows are told apart by what they say.
    const before = new Set<string>();
    for (const { kind, table, row, previous } of update)
      if (kind !== 'insert') before.add(this.#contentOf(table, previous ?? row));
    const isNew = ({ kind, table, row }: RowChange): boolean =>
      kind !== 'delete' && !before.has(this.#contentOf(table, row));
    this.#newRows = [...this.#newRows, ...update.filter(isNew)];
  }

  /** The units whose rows have changed. From then on `accountsFor` knows those rows. */
  async gather(): Promise<UnitKey[]> {
    const observed = await this.#sync.observe();
    this.#stopListening?.();
    this.#stopListening = undefined;
    for (const { table, row } of this.#newRows.splice(0))
      this.#keys.add(`${table} ${observed.get(table, row._uuid)?.key}`);
    return [...this.#units];
  }

  accountsFor({ table, key }: Change): boolean {
    return this.#keys.has(`${table} ${key}`);
  }

  /** Without references, and without what northd writes. */
  #contentOf(table: string, row: Row): string {
    const columns = [...(this.#nb.client.schema.tables.get(table)?.columns.values() ?? [])];
    const values = columns.map(({ name, key }) => (key.refTable || name === 'up' ? null : row[name]));
    return JSON.stringify([table, values], (_key, value: unknown) =>
      typeof value === 'bigint' ? String(value) : value,
    );
  }
}
