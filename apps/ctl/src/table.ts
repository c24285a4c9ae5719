import { terminalSafe } from '@ovnkeeper/service';

export type Cell = string | number;

/** Aligned columns under a heading. Numbers go to the right, and no cell can drive the terminal. */
export function table(heading: readonly string[], rows: readonly (readonly Cell[])[]): string {
  const lines = [heading, ...rows].map((row) => row.map((cell) => terminalSafe(String(cell))));
  const columns = heading.map((_, column) => ({
    width: lines.reduce((widest, line) => Math.max(widest, line[column]?.length ?? 0), 0),
    isNumeric: rows.some((row) => typeof row[column] === 'number'),
  }));
  const align = (line: readonly string[]): string =>
    columns
      .map(({ width, isNumeric }, column) => (line[column] ?? '')[isNumeric ? 'padStart' : 'padEnd'](width))
      .join('  ')
      .trimEnd();
  return lines.map(align).join('\n');
}

/** A table without its column `expendable`, and a line that says so, if the whole would wrap on the terminal. */
export function tableWithin(
  columns: number | undefined,
  expendable: string,
  heading: readonly string[],
  rows: readonly (readonly Cell[])[],
): string {
  const whole = table(heading, rows);
  if (!columns || whole.split('\n').every((line) => line.length <= columns)) return whole;
  const isKept = (_: unknown, column: number): boolean => heading[column] !== expendable;
  const narrow = table(
    heading.filter(isKept),
    rows.map((row) => row.filter(isKept)),
  );
  return `${narrow}\n\nThe ${expendable} column does not fit. Widen the terminal, or use a pipe.`;
}

const units = [
  ['d', 86_400_000],
  ['h', 3_600_000],
  ['m', 60_000],
] as const;

/** `45s`, `12m`, `3h` or `20d`. */
export function age(ms: number): string {
  const [name, size] = units.find(([, unitMs]) => ms >= 2 * unitMs) ?? ['s', 1000];
  return `${Math.max(Math.floor(ms / size), 0)}${name}`;
}

/** A bar that is `width` long for the greatest value, and never empty for one above zero. */
export function bar(value: number, greatest: number, width: number): string {
  return '█'.repeat(value > 0 ? Math.ceil((value / greatest) * width) : 0).padEnd(width, '·');
}
