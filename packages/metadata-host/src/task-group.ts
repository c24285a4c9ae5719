import { setMaxListeners } from 'node:events';

/** Long-running tasks that end together: the first to fail stops the others. */
export class TaskGroup {
  /** Aborts when a task fails, or when the group's owner is told to stop. */
  readonly signal: AbortSignal;
  readonly #failure = new AbortController();
  readonly #tasks: Promise<void>[] = [];

  constructor(stopped: AbortSignal) {
    this.signal = AbortSignal.any([stopped, this.#failure.signal]);
    setMaxListeners(0, this.signal);
  }

  add(task: Promise<void>): void {
    this.#tasks.push(task.catch((error: unknown) => this.#failure.abort(error)));
  }

  /** Waits for every task, also those added meanwhile, and throws the first failure. */
  async finished(): Promise<void> {
    for (const task of this.#tasks) await task;
    this.#failure.signal.throwIfAborted();
  }
}
