/** Lets a loop sleep until there is something new to look at. A ring while it is awake is remembered. */
export class Wakeup {
  readonly #signal: AbortSignal;
  #rung = false;
  #wake: (() => void) | undefined;

  /** Once `signal` aborts, no wait lasts. */
  constructor(signal: AbortSignal) {
    this.#signal = signal;
    signal.addEventListener('abort', () => this.ring(), { once: true });
  }

  ring(): void {
    this.#rung = true;
    this.#wake?.();
  }

  /** Returns on a ring, or at `deadline` on the clock of `performance.now()`. */
  async wait(deadline?: number): Promise<void> {
    if (!this.#rung && !this.#signal.aborted) {
      const timer =
        deadline === undefined ? undefined : setTimeout(() => this.ring(), deadline - performance.now());
      await new Promise<void>((resolve) => (this.#wake = resolve));
      clearTimeout(timer);
    }
    this.#rung = false;
  }
}
