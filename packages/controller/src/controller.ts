import type { Settings } from '@ovnkeeper/neutron';
import type { Northbound, Southbound } from '@ovnkeeper/ovn';
import type { Tables } from '@ovnkeeper/ovsdb';
import type { Metric, Reply } from '@ovnkeeper/service';
import type { Again } from '@ovnkeeper/work-queue';
import type { Context, Turn } from './context.js';

export type Columns<T extends Tables> = {
  readonly [Table in keyof T]?: readonly (keyof T[Table] & string)[];
};

/** Says "look at this key". Name the changed row, if there is one: Python's ring hashes its UUID. */
export type Enqueue = (key: string, row?: { readonly _uuid: string }) => void;

export type { Again };

/** One job of a server. It may have keyed work (`reconcile`), long-running work (`run`), or both. */
export interface Controller {
  /** Unique in a manager. It labels logs and metrics. */
  readonly name: string;
  /**
   * - `ring` (default): each key belongs to one server.
   * - `leader`: the server that holds `lock` does everything.
   * - `every-server`: each server does everything.
   */
  readonly runsOn?: 'ring' | 'leader' | 'every-server';
  /** For `leader`: a lock on the northbound database, which controllers may share. Default: one of its own. */
  readonly lock?: string;
  /** Python's API workers react to the same events. While one is alive, keys wait for its head start. */
  readonly yieldsToPython?: boolean;

  /** The columns that it reads. Others may be undefined, whatever the types say. */
  readonly northbound?: Columns<Northbound>;
  /** Likewise. With any, its keys also wait while the southbound replica is not ready. */
  readonly southbound?: Columns<Southbound>;

  /** Called once, on every server, before any work: add listeners and indexes here. */
  watch?(context: Context, enqueue: Enqueue): void;
  /** Every key. Asked at start, on reconnection, on a ring change, on gaining the lock, and on a timer. */
  keys?(context: Context): Iterable<string> | Promise<Iterable<string>>;
  /** Default: `[ovnkeeper] sweep_interval`. */
  readonly sweepIntervalMs?: number;
  /**
   * Reads the present state of a batch of keys and makes it right. Throw to retry with backoff;
   * a batch that fails is split, so one bad key holds up no other.
   */
  reconcile?(keys: readonly string[], turn: Turn): Promise<void | Again>;
  /** The most keys in a batch. Default: 500. */
  readonly batchSize?: number;
  /** How many batches may run at once. A key is never in two of them. Default: 1. */
  readonly concurrency?: number;

  /**
   * Works until `turn.signal` aborts: when the server stops or, for `leader`, loses the lock. It is
   * called again after it throws (with backoff), and each time the lock is gained.
   */
  run?(turn: Turn): Promise<void>;

  /** Why the server should not count as ready, if there is a reason. */
  notReady?(): string | undefined;
  metrics?(): readonly Metric[];
  /** Answers a GET on the server's listener with JSON, or returns undefined for a path that is not its own. */
  http?(url: URL, context: Context): Promise<Reply | undefined>;
}

/** The controllers that a role consists of, under these settings. */
export type Role = (settings: Settings) => Controller[];
