// Lays sections out as text. Names and values are users' own, so all of them pass through terminalSafe.
import { terminalSafe } from '@ovnkeeper/service';
import type { Group, Section } from './sections.js';

const STYLES = { bold: 1, dim: 2, red: 31, green: 32, yellow: 33, magenta: 35 };
type Style = keyof typeof STYLES;

const SIGN_STYLES = { '+': 'green', '-': 'red', '~': 'yellow', '!': 'magenta' } as const;
const TONE_STYLES = { good: 'green', notice: 'yellow', bad: 'red' } as const;

/** One line for each item, complete in itself, for logs and grep. */
export function* plainLines(sections: readonly Section[]): Generator<string> {
  for (const { tag, groups, table = [], verdict } of sections) {
    yield* table.map(terminalSafe);
    for (const group of groups) {
      const head = terminalSafe(`${tag ? `${tag}: ` : ''}${heading(group)}: `);
      for (const { sign, text, values, columns } of group.items) {
        const detail = values ? `: ${values.from} -> ${values.to}` : columns ? `: ${columns.join(' ')}` : '';
        yield `${head}${sign === '!' ? '' : `${sign} `}${terminalSafe(text + detail)}`;
      }
    }
    if (verdict) yield terminalSafe(verdict.text);
  }
}

export interface Terminal {
  hasColours: boolean;
  columns: number;
}

/** Grouped by resource, folded to the terminal's width, and coloured where it allows. */
export function terminalLines(
  sections: readonly Section[],
  { hasColours, columns: width }: Terminal,
): string[] {
  const paint = (style: Style | undefined, text: string): string =>
    style && hasColours ? `\x1b[${STYLES[style]}m${text}\x1b[0m` : text;
  const lines: string[] = [];
  const print = (style: Style | undefined, text: string, indent = 0, lead = ' '.repeat(indent)): void => {
    for (const [number, part] of fold(terminalSafe(text), width - indent).entries())
      lines.push(`${number === 0 ? lead : ' '.repeat(indent)}${paint(style, part)}`);
  };

  for (const { title, groups, table = [], verdict } of sections) {
    if (table.length > 0) lines.push(...table.map(terminalSafe), '');
    if (title && groups.length > 0) print('magenta', `${title}:`);
    for (const group of groups) {
      print('bold', heading(group));
      for (const { sign, text, values, columns = [] } of group.items) {
        print(undefined, withShortId(text, group), 4, `  ${paint(SIGN_STYLES[sign], sign)} `);
        if (values) print('red', values.from, 10, '      old ');
        if (values) print('green', values.to, 10, '      new ');
        for (const column of columns) print('dim', column, 8, '      ');
      }
    }
    if (groups.length > 0) lines.push('');
    if (verdict) print(TONE_STYLES[verdict.tone], verdict.text);
  }
  return lines;
}

/** The heading has the resource's id in full. Row names repeat it, some with underscores. */
function withShortId(text: string, { unit }: Group): string {
  const id = /:([\da-f-]{36})$/.exec(unit)?.[1];
  if (!id) return text;
  const short = `${id.slice(0, 8)}…`;
  return text.replaceAll(id, short).replaceAll(id.replaceAll('-', '_'), short);
}

/** Breaks after a space or a comma, or in JSON after a key. A longer word stays whole, so that it can be copied. */
function fold(text: string, width: number): string[] {
  if (text.length <= width) return [text];
  const parts: string[] = [];
  let part = '';
  for (const word of text.split(/(?<=[ ,]|":)(?! )/)) {
    if (part !== '' && part.length + word.trimEnd().length > width) {
      parts.push(part.trimEnd());
      part = '';
    }
    part += word;
  }
  return [...parts, part];
}

function heading({ unit, name }: Group): string {
  return name ? `${unit} (${name})` : unit;
}
