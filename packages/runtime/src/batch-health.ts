import { describeError } from '@ovnkeeper/service';
import { EVERYTHING } from './controller.js';

/** By now a batch of any usual size has been split down to single keys. */
const TRIES = 6;

/** Tells a `reconcile` that hangs, or fails whatever it is given, from one that has a few bad keys. */
export class BatchHealth {
  readonly #hungAfterMs: number;
  readonly #failuresOf: (key: string) => number;
  /** When each running batch began, oldest first. */
  readonly #running = new Map<readonly string[], number>();
  /** Keys that began to fail after the last success of any key. A key that was failing already proves nothing. */
  readonly #newlyFailing = new Set<string>();
  #lastError: unknown;

  constructor(hungAfterMs: number, failuresOf: (key: string) => number) {
    this.#hungAfterMs = hungAfterMs;
    this.#failuresOf = failuresOf;
  }

  get longestRunningMs(): number {
    const now = performance.now();
    const [oldest = now] = this.#running.values();
    return now - oldest;
  }

  get problem(): string | undefined {
    const runningMs = this.longestRunningMs;
    if (runningMs > this.#hungAfterMs)
      return `a reconcile has not ended after ${Math.round(runningMs / 1000)} s`;
    const isHopeless = (key: string): boolean => this.#failuresOf(key) >= TRIES;
    const failsAlways = isHopeless(EVERYTHING) || [...this.#newlyFailing].filter(isHopeless).length > 1;
    return failsAlways ? `every reconcile fails: ${describeError(this.#lastError)}` : undefined;
  }

  started(keys: readonly string[]): void {
    this.#running.set(keys, performance.now());
  }

  /** Returns how long it took, in ms. */
  ended(keys: readonly string[]): number {
    const tookMs = performance.now() - (this.#running.get(keys) ?? NaN);
    this.#running.delete(keys);
    return tookMs;
  }

  succeeded(): void {
    this.#newlyFailing.clear();
  }

  failed(keys: readonly string[], error: unknown): void {
    this.#lastError = error;
    for (const key of keys) if (this.#failuresOf(key) === 1) this.#newlyFailing.add(key);
  }
}
