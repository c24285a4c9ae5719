const NONE: readonly never[] = [];
const SHORT_LIST = 4;

/** A map from a key to a list of values. Most keys have one, which is kept without a list, so a value is no array. */
export class MultiMap<Key, Value> {
  readonly #entries = new Map<Key, Value | Value[]>();

  get(key: Key): readonly Value[] {
    const entry = this.#entries.get(key);
    if (entry === undefined) return NONE;
    return Array.isArray(entry) ? entry : [entry];
  }

  first(key: Key): Value | undefined {
    const entry = this.#entries.get(key);
    return Array.isArray(entry) ? entry[0] : entry;
  }

  *values(): Iterable<Value> {
    for (const entry of this.#entries.values())
      if (Array.isArray(entry)) yield* entry;
      else yield entry;
  }

  keys(): Iterable<Key> {
    return this.#entries.keys();
  }

  add(key: Key, value: Value): void {
    const entry = this.#entries.get(key);
    if (entry === undefined) this.#entries.set(key, value);
    else if (!Array.isArray(entry)) this.#entries.set(key, [entry, value]);
    // `push` would make room for 16 more.
    else if (entry.length < SHORT_LIST) this.#entries.set(key, entry.concat([value]));
    else entry.push(value);
  }

  delete(key: Key): void {
    this.#entries.delete(key);
  }

  remove(key: Key, value: Value): void {
    const list = this.get(key) as Value[];
    const position = list.indexOf(value);
    if (position < 0) return;
    if (list.length === 1) this.#entries.delete(key);
    else list.splice(position, 1);
  }
}

export function getOrAdd<Key, Item>(map: Map<Key, Item>, key: Key, make: () => NoInfer<Item>): Item {
  let item = map.get(key);
  if (item === undefined) map.set(key, (item = make()));
  return item;
}
