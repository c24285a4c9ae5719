import {
  ConfigError,
  defaultValues,
  listenerOptions,
  loadConfig,
  loggingOptions,
  type Config,
  type Environment,
  type LoadOptions,
  type Options,
  type Values,
} from '@ovnkeeper/oslo-config';
import { resolve } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { endpointWarnings, ironicOptions, novaOptions, placementOptions } from './client-options.js';
import {
  coreOptions,
  databaseOptions,
  ml2Options,
  networkLogOptions,
  quotaOptions,
  securityGroupOptions,
  sriovOptions,
} from './core-options.js';
import { rabbitOptions, rpcOptions } from './messaging-options.js';
import { nbGlobalOptions, ovnOptions, ovsOptions } from './ovn-options.js';
import { ovnkeeperOptions } from './ovnkeeper-options.js';
import { checkPluginNames } from './plugins.js';

/** Every option that the commands on a controller node read. */
export const neutronOptions = {
  ...listenerOptions,
  ...ovnkeeperOptions,
  ...coreOptions,
  ...rpcOptions,
  ...loggingOptions,
  ...databaseOptions,
  ...ovnOptions,
  ...nbGlobalOptions,
  ...ovsOptions,
  ...ml2Options,
  ...securityGroupOptions,
  ...sriovOptions,
  ...networkLogOptions,
  ...quotaOptions,
  ...novaOptions,
  ...placementOptions,
  ...ironicOptions,
  ...rabbitOptions,
};

/** Plain data, in upstream's spelling: `settings.ovn.dns_servers`, `settings.DEFAULT.dns_domain`. */
export interface Settings extends Values<typeof neutronOptions> {}

export type SettingsOverrides = { readonly [Group in keyof Settings]?: Partial<Settings[Group]> };

export interface SettingsSource extends Omit<LoadOptions<Options>, 'options' | 'search'> {
  /** `--config-file`, `--config-dir` and `--<group>-<option>` flags. */
  readonly args: readonly string[];
  /**
   * Whose default files are read when `args` names none: those of upstream's servers, or of its
   * sync utility. Without it, nothing is searched for.
   */
  readonly defaults?: 'server' | 'sync';
  /** Their options are read too. */
  readonly extensions?: readonly { readonly options?: Options }[];
}

/**
 * Reads the settings from a list of files, or from a command line. Throws ConfigError.
 *
 *     const settings = await loadSettings(['neutron.conf', 'ml2_conf.ini']);
 */
export async function loadSettings(source: readonly string[] | SettingsSource): Promise<Settings> {
  const from: SettingsSource =
    'args' in source ? source : { args: source.map((file) => `--config-file=${file}`) };
  const config = await loadNeutronConfig(from);
  const entries = config.entries();
  checkPluginNames(entries);
  if (from.defaults !== 'sync') for (const warning of endpointWarnings(entries)) from.warn?.(warning);
  const set = entries.filter(({ origin, text }) => origin.kind !== 'default' && text !== undefined);
  const needToFrag = readNeedToFrag(config, from.warn);
  return remembering(
    { ...config.values(), ...(typeof needToFrag === 'boolean' && { [NEED_TO_FRAG]: needToFrag }) },
    set.map(({ group, name }) => `${group}.${name}`),
  );
}

/** A release that has dropped the option starts with any text there, so a bad value must not stop us. */
function readNeedToFrag(config: Config<typeof neutronOptions>, warn: SettingsSource['warn']): unknown {
  try {
    return config.get('ovn.ovn_emit_need_to_frag');
  } catch (error) {
    if (!(error instanceof ConfigError)) throw error;
    warn?.(`${error.message}; it is ignored`);
    return undefined;
  }
}

/** The same, with the origin of each value. */
export function loadNeutronConfig(source: SettingsSource): Promise<Config<typeof neutronOptions>> {
  const { defaults, extensions = [], ...rest } = source;
  const own = Object.fromEntries(extensions.flatMap(({ options = {} }) => Object.entries(options)));
  const searches = {
    server: { project: 'neutron', program: 'neutron-server', files: serverFiles(source.env ?? {}) },
    sync: { project: 'neutron', program: 'neutron-ovn-db-sync-util' },
  };
  return loadConfig({
    options: { ...own, ...neutronOptions },
    ...rest,
    ...(defaults && { search: searches[defaults] }),
  });
}

function serverFiles(env: Environment): string[] {
  const folder = env.OS_NEUTRON_CONFIG_DIR?.trim() || '/etc/neutron';
  const listed = (env.OS_NEUTRON_CONFIG_FILES ?? '')
    .split(';')
    .map((file) => file.trim())
    .filter(Boolean);
  const files = listed.length > 0 ? listed : ['neutron.conf', 'plugins/ml2/ml2_conf.ini'];
  return files.map((file) => resolve(folder, file));
}

/** Upstream's defaults, or `base`, with some values replaced. */
export function defaultSettings(
  overrides: SettingsOverrides = {},
  base: Settings = defaultValues(neutronOptions),
): Settings {
  const groups = Object.entries(overrides).map(([group, values]) => [
    group,
    { ...base[group as keyof Settings], ...values },
  ]);
  const set = Object.entries(overrides).flatMap(([group, values]) =>
    Object.keys(values).map((name) => `${group}.${name}`),
  );
  return remembering({ ...base, ...(Object.fromEntries(groups) as Partial<Settings>) }, set);
}

/** Lists the options that were set to the newest release's default. As a symbol it survives a spread, and stays out of JSON. */
const SET_TO_DEFAULT = Symbol.for('ovnkeeper.setToDefault');
/** `[ovn] ovn_emit_need_to_frag`, which the newest release ignores, and `Settings` therefore lacks. */
const NEED_TO_FRAG = Symbol.for('ovnkeeper.needToFrag');
type Remembering = Settings & {
  readonly [SET_TO_DEFAULT]?: readonly string[];
  readonly [NEED_TO_FRAG]?: boolean;
};

export function needToFragOption(settings: Remembering): boolean | undefined {
  return settings[NEED_TO_FRAG];
}

const newestDefaults = defaultValues(neutronOptions);

function hasDefault(settings: Settings, group: string, name: string): boolean {
  const valueIn = (all: object): unknown => (all as Record<string, Record<string, unknown>>)[group]?.[name];
  return isDeepStrictEqual(valueIn(settings), valueIn(newestDefaults));
}

/** Only in `[ovn]` have defaults changed between releases. */
function remembering(settings: Remembering, set: readonly string[]): Remembering {
  const hidden = set.filter((key) => key.startsWith('ovn.') && hasDefault(settings, 'ovn', key.slice(4)));
  if (hidden.length === 0) return settings;
  return { ...settings, [SET_TO_DEFAULT]: [...(settings[SET_TO_DEFAULT] ?? []), ...hidden] };
}

/** If not, an older release has its own default there. */
export function isSetByOperator(settings: Remembering, group: string, name: string): boolean {
  return (
    !hasDefault(settings, group, name) || (settings[SET_TO_DEFAULT]?.includes(`${group}.${name}`) ?? false)
  );
}
