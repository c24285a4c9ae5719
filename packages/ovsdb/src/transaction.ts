import { randomUUID } from 'node:crypto';
import type { Atom, MapOf, Mutator, Row, Value, Where } from './rows.js';
import type { Affected, CommitOptions, Selection, Target } from './api/transaction.js';
import { OvsdbError, SchemaError } from './errors.js';
import { checkLockName } from './locks.js';
import { decodeCount, decodeSelection } from './results.js';
import { columnOf, tableOf, type DatabaseSchema, type TableSchema } from './schema.js';
import {
  checkOperator,
  checkText,
  checkUuid,
  encodeCondition,
  encodeMutation,
  encodeNewRow,
  encodeRow,
  entriesOf,
  unsuitable,
} from './wire/encode.js';
import type { JsonObject } from './wire/json.js';
import { RowDecoder } from './wire/row-decoder.js';

export type Send = (operations: readonly JsonObject[], options: CommitOptions) => Promise<JsonObject[]>;

export function commentOperation(text: string): JsonObject {
  return { op: 'comment', comment: checkText(text, 'a comment') };
}

/** Implements `Transaction`, where the methods are described. */
export class TransactionBuilder {
  readonly #schema: DatabaseSchema;
  readonly #send: Send;
  readonly #operations: JsonObject[] = [];
  #committing = false;
  #results: JsonObject[] | undefined;

  constructor(schema: DatabaseSchema, send: Send) {
    this.#schema = schema;
    this.#send = send;
  }

  get size(): number {
    return this.#operations.length;
  }

  insert(table: string, values: object, options: { uuid?: string | undefined } = {}): string {
    const uuid = checkUuid(options.uuid ?? randomUUID(), `a new row of ${table}`);
    this.#add({ op: 'insert', table, uuid, row: encodeNewRow(this.#table(table), values) });
    return uuid;
  }

  update(table: string, target: Target<Row>, values: object): Affected {
    return this.#write('update', table, target, {
      row: encodeRow(this.#table(table), values),
    });
  }

  delete(table: string, target: Target<Row>): Affected {
    return this.#write('delete', table, target, {});
  }

  select(table: string, target: Target<Row>, columns?: readonly string[]): Selection<Row> {
    const decoder = new RowDecoder(this.#table(table), columns ?? this.#table(table).columns.keys());
    const where = this.#where(table, target);
    const result = this.#add({ op: 'select', table, where, columns: ['_uuid', ...decoder.columns.keys()] });
    let rows: Row[] | undefined;
    return {
      get rows() {
        return (rows ??= decodeSelection(decoder, result()));
      },
    };
  }

  selectDistinct(table: string, target: Target<Row>, columns: readonly string[]): Selection<Row> {
    const decoder = new RowDecoder(this.#table(table), columns);
    const where = this.#where(table, target);
    const result = this.#add({ op: 'select', table, where, columns: [...decoder.columns.keys()] });
    let rows: Row[] | undefined;
    return {
      get rows() {
        return (rows ??= decodeSelection(decoder, result(), { hasUuids: false }));
      },
    };
  }

  addTo(table: string, target: Target<Row>, column: string, members: readonly Atom[]): Affected {
    return this.mutate(table, target, [[column, 'insert', members]]);
  }

  removeFrom(table: string, target: Target<Row>, column: string, members: readonly Atom[]): Affected {
    return this.mutate(table, target, [[column, 'delete', members]]);
  }

  setKeys(table: string, target: Target<Row>, column: string, pairs: MapOf<Atom | undefined>): Affected {
    const schema = columnOf(this.#table(table), column);
    if (schema.kind !== 'map') throw unsuitable(this.#table(table), schema, 'setKeys');
    const present = entriesOf(pairs, `${table}.${column}`).filter(([, value]) => value !== undefined);
    // Inserting a key that a map already has would leave the old value.
    return this.mutate(table, target, [
      [column, 'delete', Object.keys(pairs)],
      [column, 'insert', Object.fromEntries(present) as MapOf<Atom>],
    ]);
  }

  removeKeys(table: string, target: Target<Row>, column: string, keys: readonly string[]): Affected {
    return this.mutate(table, target, [[column, 'delete', keys]]);
  }

  increment(table: string, target: Target<Row>, column: string, by: number | bigint = 1): Affected {
    return this.mutate(table, target, [[column, '+=', by]]);
  }

  mutate(
    table: string,
    target: Target<Row>,
    mutations: readonly (readonly [string, Mutator, Value])[],
  ): Affected {
    const encoded = mutations.map((mutation) => encodeMutation(this.#table(table), ...mutation));
    return this.#write('mutate', table, target, { mutations: encoded });
  }

  expect(table: string, uuid: string, state: object = []): void {
    const conditions = Array.isArray(state)
      ? (state as Where)
      : entriesOf(state, table).map(([column, value]) => [column, '==', value as Value] as const);
    this.expectRows(table, [['_uuid', '==', uuid], ...conditions], [uuid]);
  }

  expectNone(table: string, target: Target<Row>): void {
    this.wait(table, target, { until: 'none', timeoutMs: 0 });
  }

  expectRows(table: string, where: Where, uuids: readonly string[]): void {
    const rows = uuids.map((uuid) => encodeRow(this.#table(table), { _uuid: uuid }));
    this.#wait(table, where, { until: '==', rows, timeout: 0 });
  }

  wait(
    table: string,
    target: Target<Row>,
    { until, timeoutMs }: { until: 'some' | 'none'; timeoutMs: number },
  ): void {
    const timeout = timeoutMs === Infinity ? {} : { timeout: Math.ceil(timeoutMs) };
    this.#wait(table, target, { until: until === 'none' ? '==' : '!=', rows: [], ...timeout });
  }

  assertLock(name: string): void {
    this.#add({ op: 'assert', lock: checkLockName(name) });
  }

  comment(text: string): void {
    this.#add(commentOperation(text));
  }

  abort(): void {
    this.#add({ op: 'abort' });
  }

  append(other: TransactionBuilder): void {
    this.#checkOpen();
    for (const operation of other.#operations) this.#operations.push(operation);
  }

  async commit(options: CommitOptions = {}): Promise<void> {
    this.#checkOpen();
    if (options.durable) this.#add({ op: 'commit', durable: true });
    this.#committing = true;
    this.#results = await this.#send(this.#operations, options);
  }

  #write(op: string, table: string, target: Target<Row>, fields: JsonObject): Affected {
    const result = this.#add({ op, table, where: this.#where(table, target), ...fields });
    return {
      get count() {
        return decodeCount(result());
      },
    };
  }

  #wait(table: string, target: Target<Row>, fields: JsonObject): void {
    this.#add({ op: 'wait', table, where: this.#where(table, target), columns: ['_uuid'], ...fields });
  }

  #where(name: string, target: Target<Row>): unknown[] {
    const table = this.#table(name);
    if (typeof target === 'string') return [encodeCondition(table, ['_uuid', '==', target])];
    // A missing UUID must never come to mean every row.
    if (!Array.isArray(target))
      throw new SchemaError(`rows of ${name} are chosen by a UUID or a list of conditions`);
    return (target as Where).map((condition) => encodeCondition(table, checkOperator(table, condition)));
  }

  /** Returns the way to read the operation's result. */
  #add(operation: JsonObject): () => JsonObject {
    this.#checkOpen();
    const position = this.#operations.push(operation) - 1;
    return () => {
      if (!this.#results)
        throw new OvsdbError('a result can be read only after its transaction has committed');
      return this.#results[position] ?? {};
    };
  }

  #checkOpen(): void {
    if (this.#committing) throw new OvsdbError('a transaction is committed only once: start a new one');
  }

  #table(name: string): TableSchema {
    return tableOf(this.#schema, name);
  }
}
