import { setMaxListeners } from 'node:events';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { backoffMs, endsWithin } from './timing.js';
import { Wakeup } from './wakeup.js';
import { Timetable } from './timetable.js';

/** A batch that fails is retried in this many parts. */
const SPLIT = 4;

/** Asks for another look at these keys, by default at the whole batch. It is not a failure. */
export interface Again {
  againInMs: number;
  keys?: readonly string[];
}

/** Thrown by a handler when trying again cannot help. The key is run again only when it is next added. */
export class TerminalError extends Error {
  override readonly name = 'TerminalError';
}

/** Not `instanceof`, since a program may hold two copies of this package. @internal */
export function isTerminal(error: unknown): boolean {
  return error instanceof Error && error.name === 'TerminalError';
}

export interface WorkQueueOptions {
  /** The most keys in a batch. Default: 500. */
  batchSize?: number | undefined;
  /** How many batches may run at once. Default: 1. */
  concurrency?: number | undefined;
  /** The pause before a key that failed is retried. It doubles up to 30 s. Default: 0.1 s. */
  firstRetryMs?: number | undefined;
  /**
   * After this long a batch has failed: its handler's signal aborts, and other keys take its place.
   * Its own keys are retried only once the handler has ended. Default: no limit.
   */
  timeoutMs?: number | undefined;
  /** Asked when a key's retry, or its look again, falls due. False forgets the key. */
  stillWanted?: (key: string) => boolean;
  /** Hears of each batch that throws or runs out of time. */
  onError?: (error: unknown, keys: readonly string[]) => void;
}

/** The signal aborts when the queue stops, or the time is up. */
type Handler = (keys: readonly string[], signal: AbortSignal) => Promise<void | Again>;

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
  readonly #later = new Timetable((key) => {
    if (this.#options.stillWanted?.(key) ?? true) this.add(key);
    else this.#failing.delete(key);
  });
  readonly #running = new Set<string>();
  readonly #failing = new Map<string, { failures: number; batchSize: number }>();
  readonly #changed = new Wakeup();
  #paused = false;

  constructor(options: WorkQueueOptions = {}) {
    for (const name of ['batchSize', 'concurrency', 'timeoutMs'] as const) {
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

  /** Works until the signal aborts and the running batches have ended or run out of time. It can be run again. */
  async run(handler: Handler, signal: AbortSignal): Promise<void> {
    const work = async (): Promise<void> => {
      while (!signal.aborted) await this.#workUntilOverdue(handler, signal);
    };
    await Promise.all(Array.from({ length: this.#options.concurrency ?? 1 }, work));
  }

  /** Batches share one signal until it has been used up: Node 20 never frees a combined signal. */
  async #workUntilOverdue(handler: Handler, stopped: AbortSignal): Promise<void> {
    const { timeoutMs = Infinity } = this.#options;
    const overdue = new AbortController();
    const signal = AbortSignal.any([stopped, overdue.signal]);
    setMaxListeners(0, signal);
    while (!signal.aborted) {
      const batch = this.#paused ? undefined : (this.#take(this.#live) ?? this.#take(this.#background));
      if (!batch) {
        await this.#changed.wait(signal);
      } else if (
        !(await endsWithin(
          timeoutMs,
          this.#runBatch(batch, () => handler(batch, signal), overdue.signal),
        ))
      ) {
        overdue.abort(new Error(`no result within the time limit of ${timeoutMs / 1000} s`));
        this.#fail(batch, overdue.signal.reason);
      }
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

  async #runBatch(batch: string[], work: () => ReturnType<Handler>, overdue: AbortSignal): Promise<void> {
    try {
      const again = await work();
      // A handler that returns after its signal may have left its work half done.
      if (overdue.aborted) return;
      for (const key of batch) this.#failing.delete(key);
      if (again) for (const key of again.keys ?? batch) this.#addLater(key, again.againInMs);
    } catch (error) {
      if (!overdue.aborted) this.#fail(batch, error);
    } finally {
      for (const key of batch) this.#running.delete(key);
      if (overdue.aborted) this.#changed.ring();
    }
  }

  #fail(batch: string[], error: unknown): void {
    for (const key of batch) {
      // Only once it is alone is it known which key the error is about.
      if (batch.length === 1 && isTerminal(error)) {
        this.#failing.delete(key);
        continue;
      }
      const failures = this.failuresOf(key) + 1;
      this.#failing.set(key, { failures, batchSize: Math.ceil(batch.length / SPLIT) });
      this.#addLater(key, backoffMs(failures, this.#options.firstRetryMs));
    }
    this.#options.onError?.(error, batch);
  }

  #addLater(key: string, delayMs: number): void {
    if (!this.#live.has(key)) this.#later.set(key, { dueAt: performance.now() + delayMs });
  }
}
