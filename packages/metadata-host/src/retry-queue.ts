export interface RetryQueueOptions {
  /** Never runs twice at once for a key. If it throws, it runs again after a growing pause. */
  work: (key: string) => Promise<void>;
  onFailure: (key: string, error: unknown, retryInMs: number) => void;
  concurrency: number;
}

const FIRST_RETRY_MS = 1000;
const LAST_RETRY_MS = 30_000;

/** Works on keys side by side. A key that is added while it waits is merged; one that fails holds up no other. */
export class RetryQueue {
  readonly #options: RetryQueueOptions;
  readonly #waiting = new Set<string>();
  readonly #running = new Map<string, Promise<void>>();
  readonly #failed = new Map<string, { retryInMs: number; timer: NodeJS.Timeout }>();
  #stopped = false;

  constructor(options: RetryQueueOptions) {
    this.#options = options;
  }

  /** The keys whose last attempt failed. */
  get failing(): string[] {
    return [...this.#failed.keys()];
  }

  /** Whether work on the key is still to come, or under way. */
  has(key: string): boolean {
    return this.#waiting.has(key) || this.#running.has(key) || this.#failed.has(key);
  }

  add(key: string): void {
    this.#waiting.add(key);
    this.#startWaiting();
  }

  /** Starts nothing more, and waits for what is under way. */
  async stop(): Promise<void> {
    this.#stopped = true;
    await Promise.all(this.#running.values());
    for (const { timer } of this.#failed.values()) clearTimeout(timer);
  }

  #startWaiting(): void {
    for (const key of this.#waiting) {
      if (this.#stopped || this.#running.size >= this.#options.concurrency) return;
      if (this.#running.has(key)) continue;
      this.#waiting.delete(key);
      const attempt = this.#attempt(key).finally(() => {
        this.#running.delete(key);
        this.#startWaiting();
      });
      this.#running.set(key, attempt);
    }
  }

  async #attempt(key: string): Promise<void> {
    const earlier = this.#failed.get(key);
    clearTimeout(earlier?.timer);
    try {
      await this.#options.work(key);
      this.#failed.delete(key);
    } catch (error) {
      if (this.#stopped) return;
      const retryInMs = earlier ? Math.min(earlier.retryInMs * 2, LAST_RETRY_MS) : FIRST_RETRY_MS;
      this.#failed.set(key, { retryInMs, timer: setTimeout(() => this.add(key), retryInMs) });
      this.#options.onFailure(key, error, retryInMs);
    }
  }
}
