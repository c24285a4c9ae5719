// Which extensions are on, and the order of their kinds.
import type { Extension, Kind } from '../extension/extension.js';
import type { Settings } from '../settings/index.js';
import { builtIn } from './built-in.js';

export interface Chosen {
  settings: Settings;
  extensions?: readonly Extension[] | undefined;
}

export function enabledExtensions({ settings, extensions = [] }: Chosen): Extension[] {
  return [...builtIn, ...extensions].flatMap((extension): Extension | [] => {
    try {
      return (extension.enabled?.(settings) ?? true) ? extension : [];
    } catch (error) {
      // It is off, and every audit says why.
      return { name: extension.name, checks: [{ id: 'enabled', run: () => Promise.reject(error) }] };
    }
  });
}

/** In the order of creation. Throws if the definitions contradict each other. */
export function kindsInOrder(extensions: readonly Extension[]): string[] {
  const kinds = new Map<string, Kind>();
  for (const { name, kinds: own = {} } of extensions) {
    for (const [kind, definition] of Object.entries(own)) {
      if (!/^[a-z][\w-]*$/i.test(kind))
        throw new Error(`extension ${name}: ${JSON.stringify(kind)} cannot name a kind of unit`);
      if (kinds.has(kind)) throw new Error(`extension ${name}: there is a kind "${kind}" already`);
      kinds.set(kind, definition);
    }
  }
  for (const { name, additions = {} } of extensions) {
    const unknown = Object.keys(additions).find((kind) => !kinds.has(kind));
    if (unknown) throw new Error(`extension ${name}: there is no kind "${unknown}" to add to`);
  }

  const order: string[] = [];
  const place = (kind: string, waiting: readonly string[]): void => {
    if (order.includes(kind)) return;
    if (!kinds.has(kind))
      throw new Error(`the kind "${waiting.at(-1)}" comes after "${kind}", which does not exist`);
    if (waiting.includes(kind)) throw new Error(`the kinds ${waiting.join(', ')} come after each other`);
    const after = kinds.get(kind)?.after;
    if (after !== undefined) place(after, [...waiting, kind]);
    order.splice(after === undefined ? order.length : order.indexOf(after) + 1, 0, kind);
  };
  for (const kind of kinds.keys()) place(kind, []);
  return order;
}

/**
 * The kind that settles each of the extensions' resource types, for `sqlRevisionStore`.
 * @internal
 */
export function revisionTypesOf(chosen: Chosen): Record<string, string> {
  const kinds = enabledExtensions(chosen).flatMap(({ kinds = {} }) => Object.entries(kinds));
  return Object.fromEntries(
    kinds.flatMap(([kind, { revisionTypes = [] }]) => revisionTypes.map((type) => [type, kind])),
  );
}
