/// <reference lib="es2024.string" />
// SQL takes any text. OVSDB refuses a whole transaction for one NUL or half of a surrogate pair.
import type { Desired, DesiredRow } from '@ovnkeeper/revision-sync';
import { isMap } from './table.js';

const UNWRITABLE = /[\0\p{Surrogate}]/gu;

function isWritable(value: unknown): boolean {
  return typeof value !== 'string' || (!value.includes('\0') && value.isWellFormed());
}

/** Leaves such entries out of maps, with a warning. `external_ids` mark rows as ours, so they lose only the characters. */
export function withWritableText(desired: Desired): Desired {
  const warnings: string[] = [];
  const rows = desired.rows.map((row) => writableRow(row, warnings));
  return warnings.length === 0
    ? desired
    : { ...desired, rows, warnings: [...(desired.warnings ?? []), ...warnings] };
}

function writableRow(row: DesiredRow, warnings: string[]): DesiredRow {
  let { values } = row;
  for (const column in values) {
    const map = values[column];
    if (typeof map !== 'object' || Array.isArray(map) || !isMap(map)) continue;
    for (const key in map) {
      if (isWritable(key) && isWritable(map[key])) continue;
      const isMarker = column === 'external_ids' && isWritable(key);
      const { [key]: text, ...rest } = values[column] as Record<string, string>;
      values = { ...values, [column]: isMarker ? { ...rest, [key]: text?.replace(UNWRITABLE, '') } : rest };
      warnings.push(
        `${row.table} ${column} ${JSON.stringify(key)} has a character that OVN cannot store, so ${isMarker ? 'that' : 'it'} is left out`,
      );
    }
  }
  return values === row.values ? row : { ...row, values };
}
