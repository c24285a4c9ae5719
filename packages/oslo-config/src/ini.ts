import { ConfigError } from './errors.js';

export interface Assignment {
  readonly text: string;
  readonly line: number;
}

export interface IniFile {
  readonly path: string;
  /** Section, then key, then each assignment in file order. */
  readonly sections: ReadonlyMap<string, ReadonlyMap<string, readonly Assignment[]>>;
}

export const LINE_END = /\r\n|\r|\n/;

export function foldSection(name: string): string {
  return name === 'DEFAULT' ? name : name.toLowerCase();
}

/** Errors never quote the line: a broken line is often half of a password. */
export function parseIni(path: string, content: string): IniFile {
  const sections = new Map<string, Map<string, Assignment[]>>();
  let section: Map<string, Assignment[]> | undefined;
  let continuable: { text: string; line: number } | undefined;

  for (const [index, rawLine] of content.split(LINE_END).entries()) {
    // Files that were joined with `cat` have a byte order mark in the middle too.
    const text = rawLine.replace(/^\uFEFF+/, '').trimEnd();
    const line = index + 1;
    const fail = (problem: string): ConfigError =>
      new ConfigError(problem, { origin: { kind: 'file', path, line } });

    if (text.startsWith(' ') || text.startsWith('\t')) {
      if (!continuable) throw fail('an indented line continues a value, but there is none above it');
      continuable.text += `\n${text.trimStart()}`;
      continue;
    }
    continuable = undefined;
    if (text === '' || text.startsWith('#') || text.startsWith(';')) continue;

    if (text.startsWith('[')) {
      if (!text.endsWith(']')) throw fail('a section line must end with "]"');
      if (text === '[]') throw fail('the section has no name');
      const name = foldSection(text.slice(1, -1));
      section = sections.get(name) ?? new Map();
      sections.set(name, section);
      continue;
    }

    const separator = text.search(/[=:]/);
    if (separator < 0) throw fail('expected "name = value", a [section] or a comment');
    const key = text.slice(0, separator).trim();
    if (key === '') throw fail('the value has no name');
    if (!section) throw fail('a value comes before the first [section]');
    continuable = { text: unquote(text.slice(separator + 1).trim()), line };
    const assignments = section.get(key) ?? [];
    assignments.push(continuable);
    section.set(key, assignments);
  }
  return { path, sections };
}

export function unquote(text: string): string {
  const first = text[0];
  return (first === '"' || first === "'") && text.endsWith(first) ? text.slice(1, -1) : text;
}
