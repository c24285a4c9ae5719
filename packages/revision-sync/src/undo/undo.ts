// Runs a journal backwards. Units that have nothing to do with each other share a transaction.
import { RefusedError, SchemaError, type Replica } from '@ovnkeeper/ovsdb';
import type { ApplyOptions } from '../write/apply.js';
import { writeEdits } from '../write/edits.js';
import type { Inventory } from '../observe/inventory.js';
import type { RecordedUnit } from '../files/schemas.js';
import { References } from '../write/references.js';
import { Reversal, type Expectations } from './reversal.js';

export interface UndoResult {
  unit: string;
  /** `unchanged`: it was as before already, because the batch never arrived or was undone earlier. */
  outcome: 'restored' | 'unchanged' | 'skipped';
  reason?: string;
}

export type UndoOptions = Pick<ApplyOptions, 'signal' | 'onProgress' | 'job'>;

const UUIDS = /[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}/g;

export class Undo {
  readonly #replica: Replica;
  readonly #currentInventory: () => Inventory;
  readonly #batchSize: number;
  readonly #options: UndoOptions;
  readonly #references: References;
  readonly #results: UndoResult[] = [];

  constructor(replica: Replica, currentInventory: () => Inventory, batchSize: number, options: UndoOptions) {
    this.#options = options;
    this.#replica = replica;
    this.#currentInventory = currentInventory;
    this.#batchSize = batchSize;
    this.#references = new References(replica);
  }

  async run(units: readonly RecordedUnit[]): Promise<UndoResult[]> {
    const { signal, onProgress } = this.#options;
    try {
      for (const batch of independentBatches(units.toReversed(), this.#batchSize)) {
        signal?.throwIfAborted();
        await this.#reverse(batch);
        onProgress?.(this.#results.length, units.length);
      }
    } finally {
      this.#references.close();
    }
    return this.#results;
  }

  async #reverse(batch: readonly RecordedUnit[]): Promise<void> {
    const inventory = this.#currentInventory();
    const reversals: Reversal[] = [];
    const results = batch.map((recorded): UndoResult => {
      const { unit } = recorded;
      const reversal = new Reversal(recorded, this.#replica, this.#references, inventory);
      if (reversal.isAsBefore()) return { unit, outcome: 'unchanged' };
      const reason = reversal.changedSince();
      if (reason) return { unit, outcome: 'skipped', reason };
      reversals.push(reversal);
      return { unit, outcome: 'restored' };
    });

    const refusal = reversals.length > 0 ? await this.#commit(reversals) : undefined;
    if (refusal === undefined) {
      this.#results.push(...results);
    } else if (batch.length === 1) {
      for (const { unit } of batch) this.#results.push({ unit, outcome: 'skipped', reason: refusal });
    } else {
      const middle = Math.ceil(batch.length / 2);
      await this.#reverse(batch.slice(0, middle));
      await this.#reverse(batch.slice(middle));
    }
  }

  /** Returns why the transaction was refused, if it was. */
  async #commit(reversals: readonly Reversal[]): Promise<string | undefined> {
    const { client } = this.#replica;
    try {
      const transaction = client.transaction();
      const expected: Expectations = new Map();
      const edits = reversals.flatMap((reversal) => reversal.inverse(expected));
      for (const { table, uuid, values } of expected.values()) transaction.expect(table, uuid, values);
      writeEdits(transaction, client.schema, edits);
      if (this.#options.job !== undefined) transaction.comment(this.#options.job);
      await transaction.commit();
      return undefined;
    } catch (error) {
      if (error instanceof RefusedError || error instanceof SchemaError) return error.message;
      throw error;
    }
  }
}

/** In a batch no unit so much as mentions a row that another changes, so all can be judged by one state. */
function* independentBatches(units: readonly RecordedUnit[], batchSize: number): Generator<RecordedUnit[]> {
  const newBatch = (): { units: RecordedUnit[]; changed: Set<string>; mentioned: Set<string> } => ({
    units: [],
    changed: new Set(),
    mentioned: new Set(),
  });
  let batch = newBatch();
  for (const unit of units) {
    const changed = unit.edits.map((edit) => ('member' in edit ? edit.member : edit.uuid));
    // A row comes back only if no other has its natural key.
    const keys = unit.edits.flatMap((edit) => ('row' in edit && edit.key ? `${edit.table} ${edit.key}` : []));
    const mentioned = [...(JSON.stringify(unit.edits).match(UUIDS) ?? []), ...keys];
    const fits =
      batch.changed.size + changed.length <= batchSize &&
      !changed.some((name) => batch.mentioned.has(name)) &&
      !mentioned.some((name) => batch.changed.has(name));
    if (!fits && batch.units.length > 0) {
      yield batch.units;
      batch = newBatch();
    }
    batch.units.push(unit);
    for (const name of [...changed, ...keys]) batch.changed.add(name);
    for (const name of mentioned) batch.mentioned.add(name);
  }
  if (batch.units.length > 0) yield batch.units;
}
