import type { Origin } from './errors.js';
import type { Environment } from './files.js';
import type { CommandLine } from './flags.js';
import type { IniFile } from './ini.js';

export interface Sources {
  readonly flags: CommandLine['given'];
  readonly env: Environment;
  readonly files: readonly IniFile[];
}

/** A value as it was typed: before substitution and conversion. */
export interface RawValue {
  readonly text: string;
  readonly origin: Origin;
}

/** What the strongest source says of an option, weakest value first. Empty when nothing sets it. */
export function findRawValues(
  sources: Sources,
  section: string,
  name: string,
  deprecatedNames: readonly string[] = [],
): RawValue[] {
  const flags = sources.flags.get(`${section}.${name}`);
  if (flags) return flags.map(({ flag, text }) => ({ text, origin: { kind: 'flag', flag } }));

  const variable = `OS_${section}__${name}`.toUpperCase();
  const text = sources.env[variable];
  if (text !== undefined) return [{ text, origin: { kind: 'environment', variable } }];

  // Within a file the current name beats the old ones, so it comes last.
  const names = [name, ...deprecatedNames].reverse();
  return sources.files.flatMap(({ path, sections }) =>
    names
      .flatMap((each) => sections.get(section)?.get(each) ?? [])
      .map(({ text, line }): RawValue => ({ text, origin: { kind: 'file', path, line } })),
  );
}
