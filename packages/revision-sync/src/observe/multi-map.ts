const NONE: readonly never[] = [];

/** A map from a key to a list of values. */
export class MultiMap<Key, Value> {
  readonly #lists = new Map<Key, Value[]>();

  get(key: Key): readonly Value[] {
    return this.#lists.get(key) ?? NONE;
  }

  keys(): Iterable<Key> {
    return this.#lists.keys();
  }

  add(key: Key, value: Value): void {
    const list = this.#lists.get(key);
    if (list) list.push(value);
    else this.#lists.set(key, [value]);
  }

  remove(key: Key, value: Value): void {
    const list = this.#lists.get(key);
    const position = list?.indexOf(value) ?? -1;
    if (!list || position < 0) return;
    if (list.length === 1) this.#lists.delete(key);
    else list.splice(position, 1);
  }
}

export function getOrAdd<Key, Item>(map: Map<Key, Item>, key: Key, make: () => NoInfer<Item>): Item {
  let item = map.get(key);
  if (item === undefined) map.set(key, (item = make()));
  return item;
}
