import type {
  Atom,
  MapOf,
  Mutator,
  NameIn,
  Row,
  Tables,
  Uuid,
  Value,
  Values,
  WaitOptions,
  Where,
} from '../rows.js';

/** One row by its UUID, or every row that meets the conditions. */
export type Target<R extends Row> = R['_uuid'] | Where<R>;

/** The atoms that a set or an optional column holds. */
export type Member<V> = V extends readonly unknown[] ? V[number] : Extract<V, Atom>;

/** Readable once the transaction has committed. */
export interface Affected {
  readonly count: number;
}

/** Readable once the transaction has committed. */
export interface Selection<R> {
  readonly rows: readonly R[];
}

export type PickColumns<R extends Row, C extends keyof R> =
  NameIn<R> extends C | '_uuid' ? R : Pick<R, C | '_uuid'>;

export interface CommitOptions extends WaitOptions {
  /** Has the server flush its disk before it answers. */
  durable?: boolean | undefined;
  /** @internal Called once the request has left this process, when other work no longer holds it up. */
  onSent?: (() => void) | undefined;
}

/**
 * Operations that succeed or fail together, in order. Each is checked against the server's schema as
 * it is added, and throws a `SchemaError` if it does not fit. A write that matches no row is not an
 * error: guard it with `expect`.
 *
 * @ts-expect-error Declared covariant, which cannot be proved, so that typed fits untyped. */
export interface Transaction<out T extends Tables = Tables> {
  /** The number of operations so far. */
  readonly size: number;

  /** Returns the new row's UUID (random unless given), which any operation may refer to. */
  insert<K extends NameIn<T>>(
    table: K,
    values: Values<T[K]>,
    options?: { uuid?: string | undefined },
  ): Uuid<K>;
  /** Replaces whole columns. On a map or set that others write too, prefer `setKeys` and `addTo`. */
  update<K extends NameIn<T>>(table: K, target: Target<T[K]>, values: Values<T[K]>): Affected;
  delete<K extends NameIn<T>>(table: K, target: Target<T[K]>): Affected;
  select<K extends NameIn<T>, C extends NameIn<T[K]> = NameIn<T[K]>>(
    table: K,
    target: Target<T[K]>,
    columns?: readonly C[],
  ): Selection<PickColumns<T[K], C>>;

  /** Adds to a set, or fills an empty optional column. */
  addTo<K extends NameIn<T>, C extends NameIn<T[K]>>(
    table: K,
    target: Target<T[K]>,
    column: C,
    members: readonly Member<T[K][C]>[],
  ): Affected;
  /** Removes from a set, or clears an optional column if it holds one of `members`. */
  removeFrom<K extends NameIn<T>, C extends NameIn<T[K]>>(
    table: K,
    target: Target<T[K]>,
    column: C,
    members: readonly Member<T[K][C]>[],
  ): Affected;
  /** Sets these keys of a map, removes those given as undefined, and leaves the rest alone. */
  setKeys<K extends NameIn<T>>(
    table: K,
    target: Target<T[K]>,
    column: NameIn<T[K]>,
    pairs: MapOf<Atom | undefined>,
  ): Affected;
  removeKeys<K extends NameIn<T>>(
    table: K,
    target: Target<T[K]>,
    column: NameIn<T[K]>,
    keys: readonly string[],
  ): Affected;
  increment<K extends NameIn<T>>(
    table: K,
    target: Target<T[K]>,
    column: NameIn<T[K]>,
    by?: number | bigint,
  ): Affected;
  /** Any RFC 7047 mutations. On a map, `delete` takes a list of keys or a record of exact pairs. */
  mutate<K extends NameIn<T>>(
    table: K,
    target: Target<T[K]>,
    mutations: readonly (readonly [column: NameIn<T[K]>, mutator: Mutator, value: Value])[],
  ): Affected;

  /** Fails with `ConflictError` unless the row exists, with these values or meeting these conditions. */
  expect<K extends NameIn<T>>(table: K, uuid: T[K]['_uuid'], state?: Values<T[K]> | Where<T[K]>): void;
  /** Fails with `ConflictError` if any row matches. */
  expectNone<K extends NameIn<T>>(table: K, target: Target<T[K]>): void;
  /** Fails with `ConflictError` unless exactly these rows match. */
  expectRows<K extends NameIn<T>>(table: K, where: Where<T[K]>, uuids: readonly T[K]['_uuid'][]): void;
  /** Has the server hold the transaction until some row matches (or none), then `ConflictError`. */
  wait<K extends NameIn<T>>(
    table: K,
    target: Target<T[K]>,
    options: { until: 'some' | 'none'; timeoutMs: number },
  ): void;
  /** Fails with `NotLockOwnerError` unless this client holds the lock. */
  assertLock(name: string): void;
  /** Text for the server's transaction log. */
  comment(text: string): void;
  /** Makes the commit fail with code `aborted` if all before it succeeded: a dry run. */
  abort(): void;

  /**
   * Waits for a connection, sends the operations once, and resolves when this client's replicas show
   * the result. After `OutcomeUnknownError` they may have been applied; after any other error they were not.
   */
  commit(options?: CommitOptions): Promise<void>;
}

/** @internal What a client's own transactions can do besides. Programs may implement `Transaction`, so it cannot grow. */
export interface ClientTransaction<T extends Tables = Tables> extends Transaction<T> {
  /** Each combination of these columns' values once, however many rows have it. */
  selectDistinct<K extends NameIn<T>, C extends NameIn<T[K]>>(
    table: K,
    target: Target<T[K]>,
    columns: readonly C[],
  ): Selection<Pick<T[K], C>>;
  /** Adds the operations of another, which was built earlier and is never committed itself. */
  append(other: Transaction<T>): void;
}
