import { isIP } from 'node:net';
import type { UnitKey } from '@ovnkeeper/revision-sync';
import { findThings, isMac, LookUpError, SQL_KINDS } from '../resources/look-up.js';
import { splitUnitKey } from '../resources/names.js';
import { examine } from './examine.js';
import type { Cloud } from './open-cloud.js';
import { unitKeyParser } from './parse-unit-key.js';

/** Whether the text is `global` or `KIND:...`, rather than a bare name, id or address. @internal */
export function namesKind(text: string): boolean {
  const word = text.trim();
  // Only hex digits can start an address, and Node is slow to compile its test for one.
  const isAddress = /^[a-f-]+:/i.test(word) && (isIP(word) !== 0 || isMac(word));
  return /^(global$|[a-z_-]+:)/i.test(word) && !isAddress;
}

/**
 * The units that these texts name: a unit's key, or what `lookUp` takes. An instance stands for all its ports.
 * It throws a `LookUpError` for an unknown or ambiguous name. `KIND:ID` may name rows that only OVN still has, so
 * it is passed on for the plan to judge.
 * @internal
 */
export async function unitsNamed(cloud: Cloud, texts: readonly string[]): Promise<UnitKey[]> {
  const parse = unitKeyParser(cloud.extensions ?? []);
  const units = new Set<UnitKey>();
  for (const text of texts) {
    const key = namesKind(text) ? parse(text) : undefined;
    const kind = key && splitUnitKey(key).kind;
    const searched = kind === 'dns' || kind === 'pvlan' ? 'network' : kind;
    const kinds = SQL_KINDS.filter((each) => searched === undefined || each === searched);
    const isExact = key && (await examine(cloud, (observed) => observed.ownedBy(key).length > 0));
    const found = isExact
      ? []
      : await findThings(cloud, key ? text.slice(text.indexOf(':') + 1) : text, kinds);
    const isInstance = text.trim().length >= 36 && found.every(({ by }) => by === 'instance');
    if (found.length > 1 ? !isInstance : !key && found.length === 0)
      throw new LookUpError(text, found, kinds);
    if (key && found.length === 0) units.add(key);
    for (const thing of found) units.add(`${kind ?? thing.kind}:${thing.id}`);
  }
  return [...units];
}
