/** A map that forgets each entry some time after it was set. @internal */
export class ExpiringMap<Value> {
  /** Oldest first. */
  readonly #entries = new Map<string, { value: Value; setAt: number }>();
  readonly #lifeMs: number;

  constructor(lifeMs: number) {
    this.#lifeMs = lifeMs;
  }

  set(key: string, value: Value): void {
    this.#entries.delete(key);
    this.#forgetOld();
    this.#entries.set(key, { value, setAt: performance.now() });
  }

  get(key: string): Value | undefined {
    const entry = this.#entries.get(key);
    return entry && !this.#isOld(entry) ? entry.value : undefined;
  }

  /** Deletes the entry, unless it has been replaced since `value` was read. */
  settle(key: string, value: Value | undefined): void {
    if (this.#entries.get(key)?.value === value) this.#entries.delete(key);
  }

  keys(): string[] {
    this.#forgetOld();
    return [...this.#entries.keys()];
  }

  #forgetOld(): void {
    for (const [key, entry] of this.#entries) {
      if (!this.#isOld(entry)) return;
      this.#entries.delete(key);
    }
  }

  #isOld({ setAt }: { setAt: number }): boolean {
    return performance.now() - setAt > this.#lifeMs;
  }
}
