import { setMaxListeners } from 'node:events';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { backoffMs } from './timing.js';
import { Wakeup } from './wakeup.js';
import { Timetable } from './timetable.js';

/** A batch that fails is retried in this many parts. */
const SPLIT = 4;

/** Asks for another look at these keys, by default at the whole batch. It is not a failure. */
export interface Again {
  againInMs: number;
  keys?: readonly string[];
}

export interface WorkQueueOptions {
  /** The most keys in a batch. Default: 500. */
  batchSize?: number | undefined;
  /** How many batches may run at once. Default: 1. */
  concurrency?: number | undefined;
  /** The pause before a key that failed is retried. It doubles up to 30 s. Default: 0.1 s. */
  firstRetryMs?: number | undefined;
  /** Hears of each batch that throws. */
  onError?: (error: unknown, keys: readonly string[]) => void;
}

type Handler = (keys: readonly string[]) => Promise<void | Again>;

/** Keys by the time at which they were queued, oldest first. */
type Lane = Map<string, number>;

/**
 * Keys that need a look. A key is queued once however often it is added, and is never in two running
 * batches. One that is added while it runs is run again.
 *
 * @example
 * const queue = new WorkQueue({ batchSize: 100 });
 * queue.add('port-1');
 * await queue.run(async (keys) => console.log(keys), signal);
 */
export class WorkQueue {
  readonly #options: WorkQueueOptions;
  readonly #live: Lane = new Map();
  readonly #background: Lane = new Map();
  readonly #later = new Timetable((key) => this.add(key));
  readonly #running = new Set<string>();
  readonly #failing = new Map<string, { failures: number; batchSize: number }>();
  readonly #changed = new Wakeup();
  #paused = false;

  constructor(options: WorkQueueOptions = {}) {
    for (const name of ['batchSize', 'concurrency'] as const) {
      const value = options[name] ?? 1;
      if (!(value >= 1)) throw new RangeError(`${name} must be at least 1, not ${value}`);
    }
    this.#options = options;
  }

  /** `queued` and `oldestMs` speak of keys that could run now; `delayed` ones wait for a retry. */
  get stats(): { queued: number; oldestMs: number; running: number; delayed: number; failing: number } {
    const now = performance.now();
    const [live = now] = this.#live.values();
    const [background = now] = this.#background.values();
    return {
      queued: this.#live.size + this.#background.size,
      oldestMs: now - Math.min(live, background),
      running: this.#running.size,
      delayed: this.#later.size,
      failing: this.#failing.size,
    };
  }

  /** Whether work on the key is still to come, or under way. */
  has(key: string): boolean {
    return (
      this.#live.has(key) || this.#background.has(key) || this.#running.has(key) || !!this.#later.get(key)
    );
  }

  /** How often the key has failed in a row. */
  failuresOf(key: string): number {
    return this.#failing.get(key)?.failures ?? 0;
  }

  /** Background keys, such as a sweep's, run only when no other key waits. */
  add(key: string, { background = false } = {}): void {
    if (this.#live.has(key) || (background && this.#background.has(key))) return;
    this.#later.delete(key);
    this.#background.delete(key);
    (background ? this.#background : this.#live).set(key, performance.now());
    this.#changed.ring();
  }

  /** While paused, keys gather and no batch starts. What failed before a pause is put down to its cause. */
  setPaused(paused: boolean): void {
    if (this.#paused && !paused) this.#failing.clear();
    this.#paused = paused;
    this.#changed.ring();
  }

  /** Works until the signal aborts and the running batches have ended. It can be run again. */
  async run(handler: Handler, signal: AbortSignal): Promise<void> {
    // Each idle worker listens to the signal, which is no leak.
    setMaxListeners(0, signal);
    const workers = Array.from({ length: this.#options.concurrency ?? 1 }, () => this.#work(handler, signal));
    await Promise.all(workers);
  }

  async #work(handler: Handler, signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      const batch = this.#paused ? [] : (this.#take(this.#live) ?? this.#take(this.#background) ?? []);
      if (batch.length === 0) await this.#changed.wait(signal);
      else await this.#runBatch(batch, handler);
      // Lets the rest of an update add its keys, and keeps a busy queue from starving timers.
      await nextTurn();
    }
  }

  #take(lane: Lane): string[] | undefined {
    const batch: string[] = [];
    let limit: number | undefined;
    for (const key of lane.keys()) {
      if (this.#running.has(key)) continue;
      // Keys that have failed stay apart from fresh ones.
      const ownLimit = this.#failing.get(key)?.batchSize ?? this.#options.batchSize ?? 500;
      limit ??= ownLimit;
      if (ownLimit !== limit) continue;
      lane.delete(key);
      this.#running.add(key);
      if (batch.push(key) >= limit) break;
    }
    return batch.length > 0 ? batch : undefined;
  }

  async #runBatch(batch: string[], handler: Handler): Promise<void> {
    try {
      const again = await handler(batch);
      for (const key of batch) this.#failing.delete(key);
      if (again) for (const key of again.keys ?? batch) this.#addLater(key, again.againInMs);
    } catch (error) {
      for (const key of batch) {
        const failures = this.failuresOf(key) + 1;
        this.#failing.set(key, { failures, batchSize: Math.ceil(batch.length / SPLIT) });
        this.#addLater(key, backoffMs(failures, this.#options.firstRetryMs));
      }
      this.#options.onError?.(error, batch);
    } finally {
      for (const key of batch) this.#running.delete(key);
    }
  }

  #addLater(key: string, delayMs: number): void {
    if (!this.#live.has(key)) this.#later.set(key, { dueAt: performance.now() + delayMs });
  }
}
