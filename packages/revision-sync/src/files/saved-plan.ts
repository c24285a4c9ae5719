// A saved plan is a list of permissions, not of operations: applying it means planning again.
import { readFile } from 'node:fs/promises';
import { checkHeader, FileFormatError, parseJson } from './file-format.js';
import { replaceFile } from './durable.js';
import type { UnitKey } from '../model.js';
import type { Change, Plan } from '../plan.js';
import { withoutDeletions } from '../planning/filter.js';

const FORMAT = { format: 'ovnkeeper-plan', version: 1 };

/** JSON leaves these raw, and a plan is there to be read. */
const MISLEADING = /[\x7f-\x9f\u2028\u2029\p{Bidi_Control}]/gu;

/** A repair to the source itself, which the caller makes. */
export interface SourceChange {
  unit: string;
  table: string;
  summary: string;
}

export interface SavedPlan {
  changeCount: number;
  /** The `origin` of the plan, if it had one. */
  origin?: string | undefined;
  /** The units to which it adds or corrects something. */
  keptUnits?: readonly UnitKey[] | undefined;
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
    origin: plan.origin,
    units: plan.units
      .filter(({ changes }) => changes.length > 0)
      .map(({ unit, name, changes }) => ({ unit, name, changes })),
    sourceChanges: sourceChanges.map(({ unit, table, summary }) => ({ unit, table, summary })),
  };
  const text = JSON.stringify(contents, undefined, 1).replace(
    MISLEADING,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
  await replaceFile(path, `${text}\n`);
}

/** `stampKey` is the key of the model's stamp. */
export async function readSavedPlan(path: string, stampKey: string): Promise<SavedPlan> {
  const json = parseJson(await readFile(path, 'utf8'));
  checkHeader(json, FORMAT, path);
  const flaw = (await import('./schemas.js')).flawInPlan(json);
  if (flaw) throw new FileFormatError(`${path}: the plan is garbled at ${flaw}`);

  const { origin, units, sourceChanges } = json as {
    origin?: string;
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
    origin,
    keptUnits: units
      .filter(({ unit, changes }) => changes.some((change) => withoutDeletions(change, unit)))
      .map(({ unit }) => unit),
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
