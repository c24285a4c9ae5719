import type { Change, Client, Index, Logger, Replica, Unsubscribe } from '../api/client.js';
import type { Condition, Row, WaitOptions } from '../rows.js';
import { ConnectionError, messageOf, SchemaError } from '../errors.js';
import type { Connection } from '../net/connection.js';
import type { Session } from '../net/dialer.js';
import { Waiters, withDeadline } from '../waiting.js';
import type { RowDecoder } from '../wire/row-decoder.js';
import { ConditionQueue } from './condition-queue.js';
import { Listeners } from './listeners.js';
import { encodeAnyOf, type TableSelection } from './selection.js';
import { Subscription, type Staged } from './subscription.js';
import { TableStore, type StagedRows } from './table-store.js';

export interface ReplicaHost {
  client: Client;
  logger: Logger | undefined;
  timeoutMs: number;
  /** The replica has become ready, or was closed. */
  stateChanged(): void;
}

type State =
  | 'loading' // Awaits its first download. Nobody holds it yet.
  | 'ready' // Follows the server.
  | 'stale' // Keeps its last rows until a new connection has caught up.
  | 'closed';

export class LiveReplica implements Replica {
  readonly client: Client;
  state: State = 'loading';

  readonly #host: ReplicaHost;
  readonly #selection: TableSelection;
  readonly #tables = new Map<string, TableStore>();
  readonly #changeListeners = new Map<string, Listeners<Change>>();
  readonly #updateListeners: Listeners<readonly Change[]>;
  readonly #readyListeners: Listeners<boolean>;
  readonly #waiters = new Waiters<readonly Change[]>();
  readonly #conditions: ConditionQueue;
  #subscription: Subscription | undefined;
  #closedBy: unknown;

  constructor(host: ReplicaHost, selection: TableSelection) {
    const report = (err: unknown): void =>
      host.logger?.error(
        { database: host.client.schema.name, err },
        'An OVSDB listener or index function threw',
      );
    this.client = host.client;
    this.#host = host;
    this.#selection = selection;
    this.#conditions = new ConditionQueue(selection.initialConditions);
    this.#updateListeners = new Listeners(report);
    this.#readyListeners = new Listeners(report);
    for (const table of selection.tables) {
      this.#tables.set(table, new TableStore(table, report));
      this.#changeListeners.set(table, new Listeners(report));
    }
  }

  get ready(): boolean {
    return this.state === 'ready';
  }

  has(table: string, column?: string): boolean {
    const columns = this.#tables.get(table)?.columns;
    return columns !== undefined && (column === undefined || column === '_uuid' || columns.has(column));
  }

  get(table: string, uuid: string): Row | undefined {
    return this.#table(table).get(uuid);
  }

  rows(table: string): readonly Row[] {
    return this.#table(table).list();
  }

  count(table: string): number {
    return this.#table(table).size;
  }

  index(table: string, keysOf: (row: Row) => readonly string[]): Index {
    return this.#table(table).index(keysOf);
  }

  onChange(table: string, listener: (change: Change) => void): Unsubscribe {
    return this.#changeListeners.get(this.#table(table).name)!.add(listener);
  }

  onUpdate(listener: (changes: readonly Change[]) => void): Unsubscribe {
    return this.#updateListeners.add(listener);
  }

  onReadyChange(listener: (ready: boolean) => void): Unsubscribe {
    return this.#readyListeners.add(listener);
  }

  async whenReady(options: WaitOptions = {}): Promise<void> {
    await this.#until(`a replica of ${this.client.schema.name}`, () => true, options);
  }

  waitFor(table: string, test: (row: Row) => boolean, options: WaitOptions = {}): Promise<Row> {
    const find = (changes?: readonly Change[]): Row | undefined =>
      changes
        ? changes.find((change) => change.table === table && change.kind !== 'delete' && test(change.row))
            ?.row
        : this.rows(table).find((row) => test(row));
    return this.#until(`a row of ${table}`, find, options);
  }

  async setConditions(
    conditions: { readonly [table: string]: readonly Condition[] | 'all' | undefined },
    { signal, timeoutMs = this.#host.timeoutMs }: WaitOptions = {},
  ): Promise<void> {
    const changes = Object.entries(conditions).flatMap(([table, anyOf]) =>
      anyOf ? [[table, anyOf] as const] : [],
    );
    for (const [table, anyOf] of changes) {
      const decoder = this.#subscription?.decoders.get(this.#table(table).name);
      // Encoded once now, so that a mistake is the caller's error and not the connection's.
      if (decoder) encodeAnyOf(decoder, anyOf);
    }
    const ticket = this.#conditions.change(changes);
    void this.#sendConditions();
    await this.#until('new conditions', () => ticket.isDone(), { signal, timeoutMs });
  }

  close(): void {
    this.end(new ConnectionError('closed', 'the replica is closed'));
  }

  /** Closes the replica, and gives those who wait on it this error. */
  end(error: unknown): void {
    if (this.state === 'closed') return;
    this.#closedBy = error;
    this.#subscription?.cancel();
    this.#enter('closed');
  }

  /** Starts following the server on a new connection. */
  async attach(session: Session): Promise<void> {
    try {
      const decoders = this.#selection.decoders(session.schema);
      await this.#conditions.send((conditions) => {
        const position = this.#subscription?.position;
        this.#subscription = new Subscription(session, decoders, conditions, {
          get: (table, uuid) => this.get(table, uuid),
          downloaded: (staged, kind) => this.#publishDownload(decoders, staged, kind),
          updated: (staged) => this.#publishUpdate(staged),
        });
        return this.#subscription.start(position);
      });
    } catch (error) {
      return this.#failed(session.connection, error);
    }
    this.#waiters.notify();
    await this.#sendConditions();
  }

  /** The connection is gone. Returns the way to say so, for when all replicas have been told. */
  detach(): () => void {
    if (!this.ready) return () => {};
    this.state = 'stale';
    return () => this.#readyListeners.emit(false);
  }

  async #sendConditions(): Promise<void> {
    while (this.ready && this.#subscription && this.#conditions.needsSending) {
      const subscription = this.#subscription;
      try {
        await this.#conditions.send((conditions) => subscription.changeConditions(conditions));
      } catch (error) {
        return this.#failed(subscription.connection, error);
      }
      this.#waiters.notify();
    }
  }

  #failed(connection: Connection, error: unknown): void {
    if (connection.error || this.state === 'closed') return;
    if (this.state === 'loading') this.end(error);
    // Another remote, or this one later, may have a schema that fits.
    else connection.close('unavailable', `cannot monitor: ${messageOf(error)}`, error);
  }

  #publishDownload(
    decoders: ReadonlyMap<string, RowDecoder>,
    staged: Staged,
    kind: 'everything' | 'changes',
  ): void {
    const changes: Change[] = [];
    for (const [name, table] of this.#tables) {
      const rows: StagedRows = staged.get(name) ?? new Map();
      table.columns = decoders.get(name)?.columns;
      if (this.state === 'loading') table.adopt(rows);
      else if (kind === 'everything') table.replace(rows, changes);
      else table.apply(rows, changes);
    }
    this.#enter('ready', changes);
  }

  #publishUpdate(staged: Staged): void {
    const changes: Change[] = [];
    for (const [name, rows] of staged) this.#table(name).apply(rows, changes);
    this.#announce(changes);
    this.#waiters.notify(changes);
  }

  #announce(changes: readonly Change[]): void {
    if (changes.length > 0) this.#updateListeners.emit(changes);
    for (const change of changes) this.#changeListeners.get(change.table)?.emit(change);
  }

  #enter(state: 'ready' | 'closed', changes: readonly Change[] = []): void {
    const wasReady = this.ready;
    this.state = state;
    this.#announce(changes);
    // A listener may just have closed the replica, and that has been reported.
    if (this.state !== state) return;
    if (this.ready !== wasReady) this.#readyListeners.emit(this.ready);
    this.#waiters.notify();
    this.#host.stateChanged();
  }

  #until<T>(
    what: string,
    probe: (changes?: readonly Change[]) => T | false | undefined,
    options: WaitOptions,
  ): Promise<T> {
    const whenReady = (changes?: readonly Change[]): T | false | undefined => {
      if (this.state === 'closed') throw this.#closedBy;
      return this.ready && probe(changes);
    };
    return withDeadline(what, options, (signal) => this.#waiters.until(whenReady, signal));
  }

  #table(name: string): TableStore {
    const table = this.#tables.get(name);
    if (!table) throw new SchemaError(`table ${name} is not monitored`);
    return table;
  }
}
