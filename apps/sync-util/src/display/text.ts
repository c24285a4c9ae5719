// Lays sections out as text. Names and values are users' own, so all of them pass through terminalSafe.
import { terminalSafe } from '@ovnkeeper/service';
import type { Group, Section } from './sections.js';

const STYLES = { bold: 1, dim: 2, red: 31, green: 32, yellow: 33, magenta: 35 };
type Style = keyof typeof STYLES;

const SIGN_STYLES = { '+': 'green', '-': 'red', '~': 'yellow', '!': 'magenta' } as const;
const TONE_STYLES = { good: 'green', notice: 'yellow', bad: 'red' } as const;

/** One line for each item, complete in itself, for logs and grep. */
export function plainLines(sections: readonly Section[]): string[] {
  const lines: string[] = [];
  for (const { tag, groups, verdict } of sections) {
    for (const group of groups) {
      const head = `${tag ? `${tag}: ` : ''}${heading(group)}:`;
      for (const { sign, text, values, columns } of group.items) {
        const detail = values ? `: ${values.from} -> ${values.to}` : columns ? `: ${columns.join(' ')}` : '';
        lines.push(terminalSafe(`${head} ${sign === '!' ? '' : `${sign} `}${text}${detail}`));
      }
    }
    if (verdict) lines.push(terminalSafe(verdict.text));
  }
  return lines;
}

/** Grouped by resource, and coloured where the terminal allows. */
export function terminalLines(sections: readonly Section[], hasColours: boolean): string[] {
  const paint = (style: Style, text: string): string =>
    hasColours ? `\x1b[${STYLES[style]}m${terminalSafe(text)}\x1b[0m` : terminalSafe(text);
  const lines: string[] = [];
  for (const { title, groups, verdict } of sections) {
    if (title && groups.length > 0) lines.push(paint('magenta', `${title}:`));
    for (const group of groups) {
      lines.push(paint('bold', heading(group)));
      for (const { sign, text, values, columns = [] } of group.items) {
        lines.push(`  ${paint(SIGN_STYLES[sign], sign)} ${terminalSafe(text)}`);
        if (values) lines.push(`      ${paint('red', values.from)} → ${paint('green', values.to)}`);
        for (const column of columns) lines.push(`      ${paint('dim', column)}`);
      }
    }
    if (groups.length > 0) lines.push('');
    if (verdict) lines.push(paint(TONE_STYLES[verdict.tone], verdict.text));
  }
  return lines;
}

function heading({ unit, name }: Group): string {
  return name ? `${unit} (${name})` : unit;
}
