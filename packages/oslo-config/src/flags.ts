import { ConfigError } from './errors.js';
import type { Location } from './files.js';
import { splitKey, type Options } from './options.js';

export interface Flag {
  /** With its dashes: `--ovn-dns_servers`, `-d`. */
  readonly flag: string;
  /** The option that it sets. */
  readonly key: string;
  /** What a boolean's flag sets it to. Other flags take a value. */
  readonly implies?: boolean;
}

export interface CommandLine {
  readonly locations: readonly Location[];
  /** By option, in command-line order. */
  readonly given: ReadonlyMap<string, readonly { flag: string; text: string }[]>;
}

/** Every flag that sets an option. Booleans have two: `--ovn-localnet_learn_fdb` and `--ovn-nolocalnet_learn_fdb`. */
export function listFlags(options: Options): Flag[] {
  return Object.entries(options).flatMap(([key, option]) => {
    const { group, name } = splitKey(key);
    const names = group === 'DEFAULT' ? [] : [name, ...(option.deprecatedNames ?? [])];
    const spellings = [...names.map((each) => `${group}-${each}`), ...(option.flags ?? [])];

    return spellings.flatMap((spelling): Flag[] => {
      const flag = spelling.length === 1 ? `-${spelling}` : `--${spelling}`;
      if (option.type !== 'boolean') return [{ flag, key }];
      const on = { flag, key, implies: true };
      if (spelling.length === 1) return [on];
      const inverse = group === 'DEFAULT' ? `no${spelling}` : spelling.replace('-', '-no');
      return [on, { flag: `--${inverse}`, key, implies: false }];
    });
  });
}

export function parseCommandLine(options: Options, args: readonly string[]): CommandLine {
  const known = new Map(listFlags(options).map((flag) => [flag.flag, flag]));
  const locations: Location[] = [];
  const given = new Map<string, { flag: string; text: string }[]>();
  const rest = [...args];

  for (let arg = rest.shift(); arg !== undefined; arg = rest.shift()) {
    // A stray word may be the rest of an unquoted password, so it is not repeated.
    if (!arg.startsWith('-')) throw new ConfigError('an argument belongs to no flag');
    const [flag = '', attached] = arg.split(/=(.*)/s);
    const fail = (problem: string): ConfigError =>
      new ConfigError(problem, { origin: { kind: 'flag', flag } });
    const takeValue = (): string => {
      const text = attached ?? rest.shift();
      if (text === undefined) throw fail('needs a value');
      return text;
    };

    if (flag === '--config-file' || flag === '--config-dir') {
      locations.push({ kind: flag === '--config-file' ? 'file' : 'dir', path: takeValue() });
      continue;
    }
    const match = known.get(flag);
    if (!match) throw fail('unknown flag');
    if (match.implies !== undefined && attached !== undefined) throw fail('takes no value');
    const text = match.implies === undefined ? takeValue() : String(match.implies);
    given.set(match.key, [...(given.get(match.key) ?? []), { flag, text }]);
  }
  return { locations, given };
}
