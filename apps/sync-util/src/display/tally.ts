// A plan in a few lines, however large it is.
import { splitUnitKey, type SyncPlan } from '@ovnkeeper/neutron';

export interface Tally {
  /** A kind of unit, or `SQL`. */
  kind: string;
  resources: number;
  /** Differences: rows to add, fields and memberships to change, and rows to delete. */
  add: number;
  change: number;
  delete: number;
}

/** Withheld differences count too, as in the closing sentence. */
export function tallyOf({ northbound, sql, withheldSql }: SyncPlan): Tally[] {
  const tallies = new Map<string, Tally>();
  const count = (kind: string, resources: number, changes: readonly { kind: string }[]): void => {
    if (changes.length === 0) return;
    const tally = tallies.get(kind) ?? { kind, resources: 0, add: 0, change: 0, delete: 0 };
    tallies.set(kind, tally);
    tally.resources += resources;
    for (const each of changes)
      tally[each.kind === 'insert' ? 'add' : each.kind === 'delete' ? 'delete' : 'change']++;
  };
  for (const { unit, changes, withheld } of northbound.units)
    count(splitUnitKey(unit).kind, 1, [...changes, ...withheld]);
  const inSql = [...sql, ...withheldSql];
  count('SQL', new Set(inSql.map(({ unit }) => unit)).size, inSql);
  return [...tallies.values()];
}

export function tallyLines(tallies: readonly Tally[]): string[] {
  if (tallies.length === 0) return [];
  const columns = ['resources', 'add', 'change', 'delete'] as const;
  const width = Math.max(...tallies.map(({ kind }) => kind.length));
  const line = (first: string, cells: readonly (string | number)[]): string =>
    first.padEnd(width) + cells.map((cell) => String(cell).padStart(11)).join('');
  return [
    line('', columns),
    ...tallies.map((tally) =>
      line(
        tally.kind,
        columns.map((column) => tally[column]),
      ),
    ),
  ];
}
