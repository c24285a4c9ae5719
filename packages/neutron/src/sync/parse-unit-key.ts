import type { UnitKey } from '@ovnkeeper/revision-sync';
import type { Extension } from '../extension/extension.js';
import { foldKind } from '../resources/look-up.js';
import { splitUnitKey } from '../resources/names.js';
import { builtIn } from './built-in.js';
import { kindsInOrder } from './extensions.js';

/** A `parseUnitKey` that knows these extensions' kinds too. */
export function unitKeyParser(extensions: readonly Extension[]): (text: string) => UnitKey {
  const [neutrons, kinds] = [kindsInOrder(builtIn), kindsInOrder([...builtIn, ...extensions])];
  const definitions = new Map(extensions.flatMap((each) => Object.entries(each.kinds ?? {})));
  return (text) => {
    const { kind: typed, id } = splitUnitKey(text.trim() as UnitKey);
    const kind = kinds.find((each) => foldKind(each) === foldKind(typed));
    if (!kind || (kind === 'global') !== (id === ''))
      throw new Error(`A unit is "global" or KIND:ID, where KIND is one of ${kinds.slice(1).join(', ')}.`);
    if (kind === 'global') return kind;
    if (neutrons.includes(kind)) return `${kind}:${id.trim().toLowerCase()}`;
    return `${kind}:${definitions.get(kind)?.parseId?.(id.trim()) ?? id.trim()}`;
  };
}

/** Reads a unit's name as people type it, such as `security-group:<id>`. Throws if it names no kind of unit. */
export function parseUnitKey(text: string): UnitKey {
  return unitKeyParser([])(text);
}
