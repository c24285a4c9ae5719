// A saved plan is a list of permissions, not of operations: applying it means planning again.
import { readFile, writeFile } from 'node:fs/promises';

import { checkHeader, FileFormatError, parseJson } from './file-format.js';
import type { UnitKey } from '../model.js';
import type { Change, Plan } from '../plan.js';

const FORMAT = { format: 'ovnkeeper-plan', version: 1 };

/** A repair to the source itself, which the caller makes. */
export interface SourceChange {
  unit: string;
  table: string;
  summary: string;
}

export interface SavedPlan {
  changeCount: number;
  /** A filter for `plan`: true for exactly the changes in the file. */
  admits(this: void, change: Change, unit: UnitKey): boolean;
  admitsSourceChange(this: void, change: SourceChange): boolean;
}

export async function savePlan(
  path: string,
  plan: Plan,
  sourceChanges: readonly SourceChange[] = [],
): Promise<void> {
  const contents = {
    ...FORMAT,
    units: plan.units
      .filter(({ changes }) => changes.length > 0)
      .map(({ unit, name, changes }) => ({ unit, name, changes })),
    sourceChanges: sourceChanges.map(({ unit, table, summary }) => ({ unit, table, summary })),
  };
  await writeFile(path, `${JSON.stringify(contents, undefined, 1)}\n`, { mode: 0o600 });
}

/** `stampKey` is the key of the model's stamp. */
export async function readSavedPlan(path: string, stampKey: string): Promise<SavedPlan> {
  const json = parseJson(await readFile(path, 'utf8'));
  checkHeader(json, FORMAT, path);
  const flaw = (await import('./schemas.js')).flawInPlan(json);
  if (flaw) throw new FileFormatError(`${path}: the plan is garbled at ${flaw}`);

  const { units, sourceChanges } = json as {
    units: { unit: UnitKey; changes: Change[] }[];
    sourceChanges: SourceChange[];
  };
  // A revision moves on with every change of status, and says nothing of what a row does.
  const fingerprint = (change: object, unit: string): string => unit + canonical(change, stampKey);
  const sourceFingerprint = ({ unit, table, summary }: SourceChange): string =>
    fingerprint({ table, summary }, unit);
  const saved = new Set([
    ...units.flatMap(({ unit, changes }) => changes.map((change) => fingerprint(change, unit))),
    ...sourceChanges.map(sourceFingerprint),
  ]);
  return {
    changeCount: saved.size,
    admits: (change, unit) => saved.has(fingerprint(change, unit)),
    admitsSourceChange: (change) => saved.has(sourceFingerprint(change)),
  };
}

/** JSON in which the order of keys and of members does not matter. */
function canonical(value: unknown, ignoredKey: string): string {
  if (typeof value !== 'object' || value === null) return JSON.stringify(value);
  const parts = Array.isArray(value)
    ? value.map((member) => canonical(member, ignoredKey))
    : Object.entries(value)
        .filter(([key, item]) => key !== ignoredKey && item !== undefined)
        .map(([key, item]) => `${JSON.stringify(key)}:${canonical(item, ignoredKey)}`);
  return `[${parts.sort().join()}]`;
}
