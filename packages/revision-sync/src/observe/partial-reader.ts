// Runs work on just the rows that it turns out to ask for.
import { SchemaError, type Client, type DatabaseSchema, type WaitOptions } from '@ovnkeeper/ovsdb';
import type { Model, UnitKey } from '../model.js';
import { fetchAnswers, layoutOf, type Answers, type Layout, type Query } from './answers.js';
import { PartialInventory, type Question } from './partial-inventory.js';

/** Beyond any of these, one download of everything costs less. */
const MOST_RUNS = 8;
const MOST_ROWS = 4000;
const MOST_QUERIES = 2000;
/** The server reads a whole table for each condition that is not on the UUID, and serves nobody else meanwhile. */
const MOST_SCANS = 600;
const MOST_SCANS_OF_LARGE_TABLES = 80;

export interface ReadOptions extends WaitOptions {
  /** Of the last read's rows: go on with them (the default), read them again, or leave them aside. */
  last?: 'kept' | 'reread' | 'ignored';
  /** Asks for what the work is sure to need, which spares it a run. */
  prepare?: Question;
}

export class PartialReader {
  readonly #client: Client;
  readonly #model: Model;
  readonly #schema: DatabaseSchema;
  readonly #layout: Layout;
  /** Always those of one transaction. */
  #answers: Answers = new Map();
  #isOutdated = false;
  #units: ReadonlySet<UnitKey> | undefined;

  constructor(client: Client, model: Model) {
    this.#client = client;
    this.#model = model;
    this.#schema = client.schema;
    this.#layout = layoutOf(model, client.schema);
  }

  /** Rows that were fetched for other units would only be read again and again. */
  turnTo(units: readonly UnitKey[]): void {
    if (this.#units && !units.some((unit) => this.#units?.has(unit))) this.#answers = new Map();
    this.#units = new Set(units);
  }

  /** After a write. */
  outdate(): void {
    this.#isOutdated = true;
  }

  /**
   * Runs `use` until it asks for nothing that was not fetched before it began, so it must write nothing.
   * Undefined if it needs so much that the whole database is the better way.
   */
  async read<Result>(
    use: (inventory: PartialInventory) => Result | Promise<Result>,
    { last = 'kept', prepare, signal }: ReadOptions = {},
  ): Promise<{ result: Result } | undefined> {
    let isCurrent = last !== 'reread' && !this.#isOutdated;
    let answers: Answers = last === 'ignored' ? new Map() : this.#answers;
    let inventory = this.#inventoryOf(answers);
    if (prepare) inventory.resume([prepare]);
    for (let runs = 0; runs < MOST_RUNS; runs++) {
      if (!isCurrent || inventory.lacking.size > 0) {
        const queries = await this.#explore(inventory, answers, { signal });
        if (last !== 'ignored') this.#isOutdated = false;
        const fresh = queries && (await this.#fetch(queries, new Map(), { signal }));
        if (!fresh) return undefined;
        answers = fresh;
        if (last !== 'ignored') this.#answers = fresh;
        isCurrent = true;
      }
      inventory = this.#inventoryOf(answers);
      try {
        const result = await use(inventory);
        if (!inventory.isProvisional) return { result };
      } catch (error) {
        if (!inventory.isProvisional) throw error;
      } finally {
        inventory.close();
      }
      // What was awaited only because a row seemed missing is not needed.
      if (inventory.lacking.size === 0) for (const fetch of inventory.awaited) await fetch();
    }
    return undefined;
  }

  /** Follows the open questions to their ends, step by step, and lists every query that it took. */
  async #explore(from: PartialInventory, known: Answers, options: WaitOptions): Promise<Query[] | undefined> {
    let [inventory, answers] = [from, known];
    while (inventory.lacking.size > 0) {
      const more = await this.#fetch([...inventory.lacking.values()], answers, options);
      if (!more) return undefined;
      const { unanswered } = inventory;
      answers = more;
      inventory = this.#inventoryOf(answers);
      inventory.resume(unanswered);
    }
    return queriesOf(answers);
  }

  async #fetch(
    queries: readonly Query[],
    known: Answers,
    options: WaitOptions,
  ): Promise<Answers | undefined> {
    if (this.#client.schema !== this.#schema || this.#areTooMany([...queriesOf(known), ...queries]))
      return undefined;
    try {
      const answers = new Map([
        ...known,
        ...(await fetchAnswers(this.#client, this.#layout, queries, options)),
      ]);
      const rows = [...answers.values()].reduce((sum, { rows }) => sum + rows.length, 0);
      return rows > MOST_ROWS ? undefined : answers;
    } catch (error) {
      // A condition on a column that this server lacks, or with a text that it cannot take.
      if (error instanceof SchemaError) return undefined;
      throw error;
    }
  }

  #areTooMany(queries: readonly Query[]): boolean {
    const scans = queries.filter(({ where }) => where[0]?.[0] !== '_uuid');
    const ofLargeTables = scans.filter(({ table }) => this.#layout.get(table)?.isLarge);
    return (
      queries.length > MOST_QUERIES ||
      scans.length > MOST_SCANS ||
      ofLargeTables.length > MOST_SCANS_OF_LARGE_TABLES ||
      ofLargeTables.some(({ where }) => where.length === 0)
    );
  }

  #inventoryOf(answers: Answers): PartialInventory {
    return new PartialInventory(this.#model, this.#schema, this.#layout, answers);
  }
}

function queriesOf(answers: Answers): Query[] {
  return [...answers.values()].map(({ query }) => query);
}
