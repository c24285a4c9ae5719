import { describeError } from '@ovnkeeper/service';

const FAILURES_IN_A_ROW = 3;
const LONGEST_TRIAL_MS = 300_000;

/**
 * Tells whether work that is started again after each failure fails every time. Such work may never return,
 * so an attempt counts as a success once it has clearly outlived the one before it.
 */
export class FailureStreak {
  #failures = 0;
  #lastError: unknown;
  #trialMs = 0;
  /** Undefined between attempts. */
  #startedAt: number | undefined;

  get isFailing(): boolean {
    return this.#failures > 0;
  }

  /** How long the present attempt has lasted. */
  get runningMs(): number {
    return this.#startedAt === undefined ? 0 : performance.now() - this.#startedAt;
  }

  get problem(): string | undefined {
    if (this.#failures < FAILURES_IN_A_ROW || this.#hasOutlivedTrial()) return undefined;
    return `failed ${this.#failures} times in a row: ${describeError(this.#lastError)}`;
  }

  async attempt(work: () => Promise<void>): Promise<void> {
    this.#startedAt = performance.now();
    try {
      await work();
      this.reset();
    } catch (error) {
      this.#failures = this.#hasOutlivedTrial() ? 1 : this.#failures + 1;
      this.#lastError = error;
      this.#trialMs = Math.min(2 * this.runningMs + 2000, LONGEST_TRIAL_MS);
      throw error;
    } finally {
      this.#startedAt = undefined;
    }
  }

  reset(): void {
    this.#failures = 0;
  }

  #hasOutlivedTrial(): boolean {
    return this.runningMs > this.#trialMs;
  }
}
