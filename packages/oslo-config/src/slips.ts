import { describeOrigin } from './errors.js';
import type { IniFile } from './ini.js';
import { optionLabel, type Option, type Options } from './options.js';

/** An indented line that was meant to set another option. */
export const swallowedAssignment = /\n\w+\s*(=|: )/;

export const trailingComment = /\s(#|;\s)/;

/**
 * Lines that are valid, but unlikely to mean what was intended. They are read as oslo.config reads them,
 * since Neutron reads the same file, and reported. No value is repeated.
 */
export function findSlips(options: Options, files: readonly IniFile[]): string[] {
  const bySimplified = new Map(Object.keys(options).map((key) => [simplify(key), key]));
  return files.flatMap(({ path, sections }) =>
    [...sections].flatMap(([section, keys]) =>
      [...keys].flatMap(([name, assignments]) => {
        const key = bySimplified.get(simplify(`${section}.${name}`));
        const option = key === undefined ? undefined : options[key];
        if (key === undefined || !option || option.ignored) return [];
        const isMisspelt = key !== `${section}.${name}`;
        return assignments.flatMap(({ text, line }) => {
          const slip = isMisspelt ? 'is spelt otherwise here, so this line is ignored' : slipIn(text, option);
          return slip ? `${describeOrigin({ kind: 'file', path, line })}: ${optionLabel(key)} ${slip}` : [];
        });
      }),
    ),
  );
}

function slipIn(text: string, option: Option): string | undefined {
  if (swallowedAssignment.test(text)) return 'takes the indented line below it as part of its value';
  if (trailingComment.test(text) && option.secret !== true)
    return 'takes the comment after it as part of its value';
  return undefined;
}

function simplify(key: string): string {
  return key.normalize('NFKC').toLowerCase().replaceAll('-', '_').replace(/\s/g, '');
}
