// Where rows are found, for runs that fetch only what they need.
import type { Where } from '@ovnkeeper/ovsdb';
import type { Place, UnitKey } from '@ovnkeeper/revision-sync';
import { splitUnitKey } from '../resources/names.js';

export const EVERY_ROW: Where = [];

/** The `placesOfKey` of a table whose key is its name. */
export function named(...names: string[]): Where[] {
  return names.map((name) => [['name', '==', name]]);
}

export function marked(key: string, value: string): Where {
  return [['external_ids', 'includes', { [key]: value }]];
}

export function withUuids(uuids: readonly string[] = []): Where[] {
  return uuids.map((uuid) => [['_uuid', '==', uuid]]);
}

/** The `placesOfUnit` of a table in which only these kinds have rows. */
export function byKind(
  places: Readonly<Record<string, (id: string) => readonly Place[]>>,
): (unit: UnitKey) => readonly Place[] {
  return (unit) => {
    const { kind, id } = splitUnitKey(unit);
    return Object.hasOwn(places, kind) ? (places[kind]?.(id) ?? []) : [];
  };
}

/** For children whose key begins with their parent's, and whose unit is their parent's. */
export const underParent = {
  placesOfKey: (key: string): Place[] => [{ parentKey: key.split(' ', 1).join() }],
  placesOfUnit: (unit: UnitKey): Place[] => [{ parentUnit: unit }],
};
