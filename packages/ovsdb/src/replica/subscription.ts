import type { Row } from '../rows.js';
import { RefusedError } from '../errors.js';
import type { Connection, Subscriber } from '../net/connection.js';
import type { Session } from '../net/dialer.js';
import { sameEntries, ZERO_UUID } from '../wire/decode.js';
import { excerpt, isObject, type JsonObject } from '../wire/json.js';
import type { RowDecoder } from '../wire/row-decoder.js';
import { TextPool } from '../wire/text-pool.js';
import { encodeAnyOf, type Conditions } from './selection.js';
import type { StagedRows } from './table-store.js';

export type Staged = Map<string, StagedRows>;

/** Where a replica's contents stand in the server's history, and what they were selected by. */
export interface Position {
  transactionId: string;
  selection: string;
}

/** The replica, as its subscription sees it. */
export interface Sink {
  get(table: string, uuid: string): Row | undefined;
  /** The reply to the request: everything, or what has changed since the position that was given. */
  downloaded(staged: Staged, kind: 'everything' | 'changes'): void;
  updated(staged: Staged): void;
}

/** Sharing texts saves a fifth of a download's memory, and takes a third more time: a fair price only for a large one. */
const POOLED_FROM_ROW = 25_000;

const METHODS = ['monitor_cond_since', 'monitor_cond', 'monitor'] as const;

/** One monitor on one connection. Rows are held back until their message is complete. */
export class Subscription implements Subscriber {
  readonly connection: Connection;
  readonly decoders: ReadonlyMap<string, RowDecoder>;
  /** The conditions that the server has confirmed. */
  conditions: Conditions;
  /** Where a later connection may resume. Undefined whenever that is in doubt. */
  position: Position | undefined;

  readonly #database: string;
  readonly #sink: Sink;
  #selection: string;
  #staged: Staged = new Map();
  #monitorId: number | undefined;
  #changingConditions = false;
  #cancelled = false;
  #downloadedRows = 0;
  #pool: TextPool | undefined;

  constructor(
    session: Session,
    decoders: ReadonlyMap<string, RowDecoder>,
    conditions: Conditions,
    sink: Sink,
  ) {
    this.connection = session.connection;
    this.decoders = decoders;
    this.conditions = conditions;
    this.#database = session.schema.name;
    this.#sink = sink;
    this.#selection = this.#describeSelection();
  }

  /** Downloads by the best method that the server knows. */
  async start(from: Position | undefined): Promise<void> {
    if (from?.selection === this.#selection) this.position = from;
    const conditional = [...this.conditions.values()].some((anyOf) => anyOf !== 'all');
    const methods = METHODS.filter((method) => method !== 'monitor' || !conditional);
    for (const method of methods) {
      try {
        return await this.#download(method);
      } catch (error) {
        const unknown = error instanceof RefusedError && error.code === 'unknown method';
        if (!unknown || method === methods.at(-1)) throw error;
      }
    }
  }

  cancel(): void {
    this.#cancelled = true;
    if (this.#monitorId !== undefined) this.connection.unsubscribe(this.#monitorId);
  }

  /** Call it only after `start`, and one at a time. The rows that come and go arrive before the reply. */
  async changeConditions(conditions: Conditions): Promise<void> {
    const request: JsonObject = {};
    for (const [table, decoder] of this.decoders) {
      const anyOf = conditions.get(table) ?? 'all';
      if (anyOf !== this.conditions.get(table)) request[table] = [{ where: encodeAnyOf(decoder, anyOf) }];
    }
    // Until the reply, it is unknown which conditions the rows were selected by.
    this.position = undefined;
    this.#changingConditions = true;
    await this.connection.request('monitor_cond_change', [this.#monitorId, this.#monitorId, request], {
      onResult: () => {
        this.conditions = conditions;
        this.#selection = this.#describeSelection();
        this.#changingConditions = false;
      },
    });
  }

  row(table: string, id: string, update: unknown): void {
    if (this.#cancelled) return;
    if (this.#monitorId === undefined && ++this.#downloadedRows === POOLED_FROM_ROW)
      this.#pool = new TextPool();
    const uuid = this.#pool?.share(id) ?? id;
    let rows = this.#staged.get(table);
    if (!rows) this.#staged.set(table, (rows = new Map()));
    try {
      rows.set(uuid, this.#decode(table, uuid, update));
    } catch (error) {
      // The server's idea of our rows may differ from ours, which only a full download mends.
      this.position = undefined;
      throw error;
    }
  }

  updated(params: unknown[]): void {
    this.connection.counters.updates++;
    this.#reached(params.length === 3 ? params[1] : undefined);
    this.#sink.updated(this.#takeStaged(params.at(-1)));
  }

  #download(method: (typeof METHODS)[number]): Promise<void> {
    const request: JsonObject = {};
    for (const [table, decoder] of this.decoders) {
      const anyOf = this.conditions.get(table) ?? 'all';
      const where = anyOf === 'all' ? {} : { where: encodeAnyOf(decoder, anyOf) };
      request[table] = [{ columns: [...decoder.columns.keys()], ...where }];
    }
    const resumable = method === 'monitor_cond_since';
    const since = resumable ? [this.position?.transactionId ?? ZERO_UUID] : [];

    const params = (monitorId: number): unknown[] => [this.#database, monitorId, request, ...since];
    return this.connection.subscribe(method, params, this, (result, monitorId) => {
      this.#monitorId = monitorId;
      this.#pool = undefined;
      if (this.#cancelled) return this.cancel();
      if (resumable && !Array.isArray(result)) throw new Error(`${excerpt(result)} is not a download`);
      const [found, transactionId, tables] = resumable ? (result as unknown[]) : [false, undefined, result];
      const resumed = found === true && this.position !== undefined;
      const staged = this.#takeStaged(tables);
      this.#reached(transactionId);
      this.#sink.downloaded(staged, resumed ? 'changes' : 'everything');
    });
  }

  #decode(table: string, uuid: string, update: unknown): Row | undefined {
    const decoder = this.decoders.get(table);
    if (!decoder) throw new Error(`table ${table} was not asked for`);
    if (!isObject(update)) throw new Error(`${excerpt(update)} is not an update of a row`);
    const old = this.#sink.get(table, uuid);

    const whole = update.initial ?? update.insert ?? update.new;
    if (whole !== undefined) {
      const row = decoder.create(uuid, whole, this.#pool);
      return old && sameEntries(old, row) ? old : row;
    }
    if (!old) throw new Error(`row ${uuid} of ${table} was changed or deleted, but never sent`);
    if (update.modify !== undefined) return decoder.modify(old, update.modify);
    if ('delete' in update || 'old' in update) return undefined;
    throw new Error(`${excerpt(update)} is not an update of a row`);
  }

  /** `tables` is what the framer left of the message. Anything still in it was not taken for a row. */
  #takeStaged(tables: unknown): Staged {
    if (
      !isObject(tables) ||
      !Object.values(tables).every((rows) => isObject(rows) && Object.keys(rows).length === 0)
    ) {
      this.position = undefined;
      throw new Error(`${excerpt(tables)} is not an update of tables`);
    }
    const staged = this.#staged;
    this.#staged = new Map();
    return staged;
  }

  #reached(transactionId: unknown): void {
    const resumable =
      typeof transactionId === 'string' && transactionId !== ZERO_UUID && !this.#changingConditions;
    this.position = resumable ? { transactionId, selection: this.#selection } : undefined;
  }

  /** Equal for two subscriptions if they select the same columns, of the same types, and the same rows. */
  #describeSelection(): string {
    const tables = [...this.decoders].map(([table, decoder]) => [
      table,
      [...decoder.columns.values()].map(({ name, kind, key, value }) => [name, kind, key.type, value?.type]),
      encodeAnyOf(decoder, this.conditions.get(table) ?? 'all'),
    ]);
    return JSON.stringify(tables);
  }
}
