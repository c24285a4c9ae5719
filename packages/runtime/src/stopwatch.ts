/**
 * Times the rounds of a controller's `run`, one at a time, for its `busyForMs`.
 * @internal
 */
export class Stopwatch {
  #since: number | undefined;

  /** Zero between rounds. */
  readonly busyForMs = (): number => (this.#since === undefined ? 0 : performance.now() - this.#since);

  async time<Result>(round: () => Promise<Result>): Promise<Result> {
    this.restart();
    try {
      return await round();
    } finally {
      this.#since = undefined;
    }
  }

  /** For a round that has got somewhere. */
  restart(): void {
    this.#since = performance.now();
  }
}
