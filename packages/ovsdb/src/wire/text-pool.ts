/** Far below the most entries that a Map can have. */
const MOST_TEXTS = 4_000_000;

/**
 * Keeps one copy of each text. Much of a large read is the same ids and words, each a string of its own.
 * @internal
 */
export class TextPool {
  readonly #texts = new Map<string, string>();

  share<Text extends string>(text: Text): Text {
    const known = this.#texts.get(text);
    if (known === undefined && this.#texts.size < MOST_TEXTS) this.#texts.set(text, text);
    return (known ?? text) as Text;
  }
}
