import { createHash } from 'node:crypto';

/** Seeded choices: one seed always gives the same series. */
export class Dice {
  readonly #seed: string;
  #throws = 0;

  constructor(seed: string) {
    this.#seed = seed;
  }

  hex(length: number): string {
    return createHash('sha256').update(`${this.#seed}/${this.#throws++}`).digest('hex').slice(0, length);
  }

  uuid(): string {
    return [this.hex(8), this.hex(4), `4${this.hex(3)}`, `8${this.hex(3)}`, this.hex(12)].join('-');
  }

  between(lowest: number, highest: number): number {
    return lowest + (parseInt(this.hex(8), 16) % (highest - lowest + 1));
  }

  chance(percent: number): boolean {
    return this.between(1, 100) <= percent;
  }

  /** Throws `NothingToPick` for an empty list, which ends the present action. */
  pick<Item>(items: readonly Item[]): Item {
    if (items.length === 0) throw new NothingToPick();
    return items[this.between(0, items.length - 1)] as Item;
  }

  /** Up to `most` different items, perhaps none. */
  some<Item>(items: readonly Item[], most: number): Item[] {
    const left = [...items];
    const count = this.between(0, Math.min(most, items.length));
    return Array.from({ length: count }, () => left.splice(this.between(0, left.length - 1), 1)).flat();
  }

  /** The fields, or nothing: for spreading into a request. */
  maybe(percent: number, fields: object): object {
    return this.chance(percent) ? fields : {};
  }

  /** A name such as users type. */
  name(): string {
    const stem = this.pick([
      'web',
      'db',
      'Édge ☃',
      'a "quoted" name',
      "it's",
      'x && y || $z',
      'back\\slash',
      '',
    ]);
    return stem && `${stem} ${this.hex(3)}`;
  }
}

export class NothingToPick extends Error {}
