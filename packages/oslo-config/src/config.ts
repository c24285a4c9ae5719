import { formatValue } from './convert.js';
import { ConfigError, type Origin } from './errors.js';
import { readLocations, withDefaultLocations, type Environment, type Search } from './files.js';
import { parseCommandLine } from './flags.js';
import { splitKey, type Option, type Options, type Value, type ValueOf, type Values } from './options.js';
import { Resolver } from './resolver.js';
import { maskText } from './secrets.js';
import { findSlips } from './slips.js';
import { findRawValues, type Sources } from './sources.js';

export interface LoadOptions<O extends Options> {
  readonly options: O;
  /** `--config-file`, `--config-dir` and the options' own flags. */
  readonly args?: readonly string[];
  /** For `OS_<GROUP>__<OPTION>` and `HOME`. None by default. */
  readonly env?: Environment;
  /** Without it, only what `args` names is read. */
  readonly search?: Search;
  readonly cwd?: string;
  /** Hears of lines that are valid but probably slips, such as an option's name in capitals. */
  readonly warn?: (message: string) => void;
}

/** One option, fit to be shown. */
export interface Entry {
  readonly group: string;
  readonly name: string;
  /** As a file would hold it, with secrets masked. Undefined when unset or bad. */
  readonly text: string | undefined;
  readonly origin: Origin;
  readonly error?: ConfigError;
}

export interface Config<O extends Options> {
  /** The files that were read, in order. */
  readonly files: readonly string[];
  /** Throws ConfigError for a bad value. A number that is set to nothing is undefined. */
  get<Key extends keyof O & string>(
    key: Key,
  ): ValueOf<O[Key]> | (O[Key]['type'] extends 'integer' | 'float' ? undefined : never);
  /** Throws ConfigError for the first bad value that is not lazy. A number that is set to nothing has its default. */
  values(): Values<O>;
  /** Every option that is not ignored. Never throws. */
  entries(): Entry[];
}

/** Reads files, directories, the environment and flags as oslo.config does. */
export async function loadConfig<const O extends Options>(load: LoadOptions<O>): Promise<Config<O>> {
  const { options, args = [], env = {}, search, warn, cwd = process.cwd() } = load;
  const { locations: named, given } = parseCommandLine(options, args);
  const locations = search ? withDefaultLocations(named, search, env) : named;
  const files = await readLocations(locations, { env, cwd });
  if (warn) for (const slip of findSlips(options, files)) warn(slip);
  const sources = { flags: given, env, files };
  refuseRemoteSources(sources);
  return createConfig(options, sources);
}

/** Passing over them would leave some options at defaults that Neutron does not run with. */
function refuseRemoteSources(sources: Sources): void {
  const named = findRawValues(sources, 'DEFAULT', 'config_source').at(-1);
  if (!named?.text.trim()) return;
  throw new ConfigError(
    '[DEFAULT] config_source is not supported; put its values in a later file, with an empty config_source',
    { origin: named.origin },
  );
}

/** The values when nothing is configured. */
export function defaultValues<O extends Options>(options: O): Values<O> {
  return createConfig(options, { flags: new Map(), env: {}, files: [] }).values();
}

/** Throws ConfigError if a flag's value cannot be right, whatever the files say. */
export function checkFlags(options: Options, args: readonly string[]): void {
  const { given } = parseCommandLine(options, args);
  const resolver = new Resolver(options, { flags: given, env: {}, files: [] });
  for (const [key, values] of given) {
    if (!values.some(({ text }) => text.includes('$'))) resolver.resolve(key);
  }
}

function createConfig<O extends Options>(options: O, sources: Sources): Config<O> {
  const resolver = new Resolver(options, sources);
  const used = Object.entries(options).filter(([, option]) => !option.ignored);
  return {
    files: sources.files.map(({ path }) => path),
    get(key) {
      if (!(key in options)) throw new TypeError(`no option ${key} is defined`);
      return resolver.resolve(key).value as never;
    },
    values() {
      const groups: Record<string, object> = {};
      for (const [key, option] of used) {
        const { group, name } = splitKey(key);
        const property = valueProperty(resolver, key, option);
        Object.defineProperty((groups[group] ??= {}), name, { enumerable: true, ...property });
      }
      return groups as Values<O>;
    },
    entries: () => used.map(([key, option]) => entryFor(resolver, key, option)),
  };
}

function valueProperty(resolver: Resolver, key: string, option: Option): PropertyDescriptor {
  const read = (): Value => resolver.resolve(key).value ?? option.default ?? undefined;
  try {
    return { value: read() };
  } catch (error) {
    if (option.lazy) return { get: read };
    throw error;
  }
}

function entryFor(resolver: Resolver, key: string, option: Option): Entry {
  try {
    const { value: found, origin, borrowsSecret } = resolver.resolve(key);
    const value = found ?? option.default ?? undefined;
    const secret = borrowsSecret || option.secret;
    const text = value === undefined ? undefined : maskText(formatValue(value), secret);
    return { ...splitKey(key), text, origin };
  } catch (error) {
    if (!(error instanceof ConfigError)) throw error;
    return { ...splitKey(key), text: undefined, origin: error.origin ?? { kind: 'default' }, error };
  }
}
