import { startTimer } from './timing.js';

/** Lets loops sleep until there is something new to look at. A ring while none sleeps ends the next wait. @internal */
export class Wakeup {
  readonly #sleepers = new Set<() => void>();
  #missed = false;

  ring(): void {
    this.#missed ||= this.#sleepers.size === 0;
    for (const wake of this.#sleepers) wake();
  }

  /** Resolves at a ring, when the signal aborts, or after `timeoutMs`. */
  wait(signal: AbortSignal, timeoutMs = Infinity): Promise<void> {
    if (signal.aborted) return Promise.resolve();
    if (this.#missed) {
      this.#missed = false;
      return Promise.resolve();
    }
    return new Promise((resolve) => {
      const wake = (): void => {
        clearTimeout(timer);
        signal.removeEventListener('abort', wake);
        this.#sleepers.delete(wake);
        resolve();
      };
      const timer = startTimer(wake, timeoutMs);
      signal.addEventListener('abort', wake);
      this.#sleepers.add(wake);
    });
  }
}
