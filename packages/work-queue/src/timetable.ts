import { startTimer } from './timing.js';

/** Keys that fall due within this long of each other are released together. */
const SLACK_MS = 20;

/** Holds entries until their `dueAt`, by `performance.now()`, with one timer for all. @internal */
export class Timetable<Entry extends { dueAt: number }> {
  readonly #entries = new Map<string, Entry>();
  readonly #onDue: (key: string, entry: Entry) => void;
  #timer: NodeJS.Timeout | undefined;
  #timerDueAt = Infinity;

  constructor(onDue: (key: string, entry: Entry) => void) {
    this.#onDue = onDue;
  }

  get size(): number {
    return this.#entries.size;
  }

  get(key: string): Entry | undefined {
    return this.#entries.get(key);
  }

  set(key: string, entry: Entry): void {
    this.#entries.set(key, entry);
    if (entry.dueAt < this.#timerDueAt) this.#wakeAt(entry.dueAt);
  }

  delete(key: string): void {
    this.#entries.delete(key);
  }

  /** Releases what is due by `time`. */
  release(time = performance.now()): void {
    clearTimeout(this.#timer);
    this.#timerDueAt = Infinity;
    let next = Infinity;
    for (const [key, entry] of this.#entries) {
      if (entry.dueAt > time) {
        next = Math.min(next, entry.dueAt);
        continue;
      }
      this.#entries.delete(key);
      this.#onDue(key, entry);
    }
    if (next < Infinity) this.#wakeAt(Math.max(next, performance.now() + SLACK_MS));
  }

  #wakeAt(time: number): void {
    clearTimeout(this.#timer);
    this.#timerDueAt = time;
    this.#timer = startTimer(() => this.release(), Math.ceil(time - performance.now()))?.unref();
  }
}
