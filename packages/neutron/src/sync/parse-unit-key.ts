import type { UnitKey } from '@ovnkeeper/revision-sync';
import { splitUnitKey, unitKey, unitKinds } from '../resources/names.js';

const fold = (kind: string): string => kind.replace(/[-_]/g, '').toLowerCase();

/** Reads a unit's name as people type it, such as `security-group:<id>`. Throws if it names no kind of unit. */
export function parseUnitKey(text: string): UnitKey {
  const { kind: typed, id } = splitUnitKey(text.trim() as UnitKey);
  const kind = unitKinds.find((each) => fold(each) === fold(typed));
  if (!kind || (kind === 'global') !== (id === '')) {
    throw new Error(`A unit is "global" or KIND:ID, where KIND is one of ${unitKinds.slice(1).join(', ')}.`);
  }
  return unitKey(kind, id.trim().toLowerCase());
}
