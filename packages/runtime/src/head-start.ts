import { Timetable, type WorkQueue } from '@ovnkeeper/work-queue';

/** A key that never stops changing is still looked at after this many head starts. */
const LONGEST_HOLD = 6;

/** Keeps keys out of a queue until they have been quiet for as long as another program may take to handle them. */
export class HeadStart {
  readonly #held: Timetable<{ dueAt: number; since: number; background: boolean }>;
  readonly #lengthMs: number;

  constructor(queue: WorkQueue, lengthMs: number) {
    this.#held = new Timetable((key, { background }) => queue.add(key, { background }));
    this.#lengthMs = lengthMs;
  }

  get size(): number {
    return this.#held.size;
  }

  /** A change starts the wait afresh. A sweep, which is in the background, does not. */
  hold(key: string, background: boolean): void {
    const earlier = this.#held.get(key);
    if (earlier && background) return;
    const now = performance.now();
    const since = earlier?.since ?? now;
    const dueAt = Math.min(now + this.#lengthMs, since + LONGEST_HOLD * this.#lengthMs);
    this.#held.set(key, { dueAt, since, background });
  }

  releaseAll(): void {
    this.#held.release(Infinity);
  }
}
