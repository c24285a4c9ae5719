import { createHash } from 'node:crypto';

/** Choices that depend only on the seed, so that any case can be made again on its own. */
export class Random {
  #bytes: Buffer;
  #used = Infinity;

  constructor(seed: string) {
    this.#bytes = Buffer.from(seed);
  }

  below(limit: number): number {
    if (this.#used >= this.#bytes.length) {
      this.#bytes = createHash('shake128', { outputLength: 256 }).update(this.#bytes).digest();
      this.#used = 0;
    }
    this.#used += 4;
    return Math.floor((this.#bytes.readUInt32LE(this.#used - 4) / 2 ** 32) * limit);
  }

  /** From 1 to `most`. Each order of magnitude is as likely as any other. */
  size(most: number): number {
    return Math.floor((most + 1) ** (this.below(1000) / 1000));
  }

  oneIn(count: number): boolean {
    return this.below(count) === 0;
  }

  pick<T>(items: readonly T[]): T {
    return items[this.below(items.length)]!;
  }
}
