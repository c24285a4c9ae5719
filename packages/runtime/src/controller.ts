import type { Logger, Monitored, Replica, Tables } from '@ovnkeeper/ovsdb';
import type { Metric, Reply } from '@ovnkeeper/service';
import type { Again } from '@ovnkeeper/work-queue';

/** The key of a controller whose job is all one piece. While it keeps failing, the controller is not ready. */
export const EVERYTHING = 'all';

export type Columns<T extends Tables> = {
  readonly [Table in keyof T]?: readonly (keyof T[Table] & string)[];
};

/** A replica whose type has the columns `C` and no others. Its `client` can write them all. */
export type DeclaredReplica<T extends Tables, C> = Replica<Monitored<T, C>, T>;

/** Says "look at this key". Name the changed row, if there is one: another program's ring may hash its UUID. */
export type Enqueue = (key: string, row?: { readonly _uuid: string }) => void;

/** What every controller is given. */
export interface BaseContext {
  readonly logger: Logger;
  /** In a dry run each write is logged in place of being made, so a controller needs no code for that. */
  readonly dryRun: boolean;
  readonly ring: {
    /** Whether the key is this server's, among the servers of its group. */
    owns(key: string): boolean;
  };
}

/** What is added to the context while a controller may work. */
export interface BaseTurn {
  /** Aborts when the server stops, loses the lock, or a `reconcile` runs out of time. */
  readonly signal: AbortSignal;
  /** The lock that is held, for `transaction.assertLock`. Only leaders have one, and not in a dry run. */
  readonly lock: string | undefined;
}

/** One job of a server. It may have keyed work (`reconcile`), long-running work (`run`), or both. */
export interface BaseController<Context = BaseContext> {
  /** Unique in a server. It labels logs, metrics and OVSDB transactions. */
  readonly name: string;
  /**
   * - `ring` (default): each key belongs to one server.
   * - `leader`: the server that holds `lock` does everything.
   * - `every-server`: each server does everything.
   */
  readonly runsOn?: 'ring' | 'leader' | 'every-server';
  /** For `leader`: an OVSDB lock, which controllers may share. Letters, digits and `_`. Default: one of its own. */
  readonly lock?: string;

  /** Called once, on every server, before any work: add listeners and indexes here. */
  watch?(context: Context, enqueue: Enqueue): void;
  /** Every key. Asked at start, on reconnection, on a ring change, on gaining the lock, and on a timer. */
  keys?(context: Context): Iterable<string> | Promise<Iterable<string>>;
  /** Default: the server's. */
  readonly sweepIntervalMs?: number;
  /** The most keys in a sweep that only the timer asks for, or a tenth of all if that is more. The next goes on where it ended. Default: all. */
  readonly sweepSize?: number;
  /**
   * Reads the present state of a batch of keys and makes it right. Throw to retry with backoff, or a
   * `TerminalError` not to; a batch that fails is split, so one bad key holds up no other.
   */
  reconcile?(keys: readonly string[], turn: Context & BaseTurn): Promise<void | Again>;
  /** The most keys in a batch. Default: 500. */
  readonly batchSize?: number;
  /** How many batches may run at once. A key is never in two of them. Default: 1. */
  readonly concurrency?: number;
  /**
   * How long a `reconcile` may take. Then `turn.signal` aborts and other keys go on; until it has ended, the
   * server is not ready. Default: 5 minutes, and not ready after one.
   */
  readonly timeoutMs?: number;

  /**
   * Works until `turn.signal` aborts: when the server stops or, for `leader`, loses the lock. It is
   * called again after it throws (with backoff), and each time the lock is gained.
   */
  run?(turn: Context & BaseTurn): Promise<void>;
  /** How long the present round of `run` has taken. Past `timeoutMs`, or 5 minutes, the server is not ready. */
  busyForMs?(): number;

  /** Why the server should not count as ready, if there is a reason. */
  notReady?(): string | undefined;
  metrics?(): readonly Metric[];
  /** Answers a GET on the server's listener with JSON, or returns undefined for a path that is not its own. */
  http?(url: URL, context: Context): Promise<Reply | undefined>;
}

export function sharesKeys(controller: BaseController): boolean {
  return (controller.runsOn ?? 'ring') === 'ring' && controller.reconcile !== undefined;
}

export function lockOf({ runsOn, lock, name }: BaseController): string | undefined {
  return runsOn === 'leader' ? (lock ?? `ovnkeeper_${name.replace(/\W/g, '_')}`) : undefined;
}
