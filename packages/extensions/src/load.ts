// Imports the modules that `[ovnkeeper] extensions` names.
import { dirname, isAbsolute, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import {
  checkExtensions,
  loadNeutronConfig,
  loadSettings,
  neutronOptions,
  type Extension,
  type Settings,
  type SettingsSource,
} from '@ovnkeeper/neutron';
import { ConfigError, type Config, type Options } from '@ovnkeeper/oslo-config';
import { importModule } from './import-module.js';
import { pluginOptions } from './plugin.js';
import { shippedExtensions } from './shipped.js';

const loaderOptions = {
  ...pluginOptions,
  'ovnkeeper.extensions': {
    type: 'list',
    default: [],
    help: 'Modules with extensions of your own: installed packages, or paths. A path that starts with ./ starts beside the file that names it.',
  },
} as const;

/** Every option that the commands know before they have loaded any module. */
export const commandOptions = { ...neutronOptions, ...loaderOptions };

/** A `Role` of `@ovnkeeper/controller`. */
type Controllers = (settings: Settings) => readonly object[];

export interface LoadedExtensions {
  /** The shipped ones, then the modules' default exports. */
  readonly extensions: readonly Extension[];
  /** Neutron's options and theirs. */
  readonly options: Options;
  /** The modules' `controllers` exports. */
  readonly controllers: readonly Controllers[];
}

export interface Extended extends LoadedExtensions {
  readonly settings: Settings;
}

/** `loadSettings`, as the commands use it: with the shipped extensions and the user's. Throws ConfigError. */
export async function loadExtendedSettings(source: SettingsSource): Promise<Extended> {
  const loaded = await loadExtensions(source);
  return { ...loaded, settings: await loadSettings({ ...source, extensions: [loaded] }) };
}

/** Runs the code of each module that the settings name. Throws ConfigError. */
export async function loadExtensions(source: SettingsSource): Promise<LoadedExtensions> {
  const extensions = [...shippedExtensions];
  const controllers: Controllers[] = [];
  const config = await loadNeutronConfig({
    ...source,
    extensions: [{ options: loaderOptions }],
    warn: () => {},
  });
  const names = (config as unknown as Config<typeof loaderOptions>).get('ovnkeeper.extensions');
  const { origin = { kind: 'default' as const } } =
    config.entries().find(({ group, name }) => group === 'ovnkeeper' && name === 'extensions') ?? {};
  const folder = origin.kind === 'file' ? dirname(origin.path) : (source.cwd ?? '.');

  for (const name of new Set(names.filter(Boolean))) {
    try {
      const exported = exportsOf(await importModule(specifierOf(name, folder)));
      extensions.push(...exported.extensions);
      controllers.push(...exported.controllers);
      checkExtensions(extensions);
    } catch (cause) {
      const [why] = (cause instanceof Error ? cause.message : String(cause)).split(/\n| imported from /);
      throw new ConfigError(`[ovnkeeper] extensions: cannot load ${JSON.stringify(name)}: ${why}`, {
        origin,
      });
    }
  }
  const own = extensions.flatMap(({ options = {} }) => Object.entries(options));
  return { extensions, controllers, options: { ...commandOptions, ...Object.fromEntries(own) } };
}

function specifierOf(name: string, folder: string): string {
  if (isAbsolute(name) || /^\.\.?\//.test(name)) return pathToFileURL(resolve(folder, name)).href;
  if (/^[@\w][\w@./-]*$/.test(name)) return name;
  throw new Error('give the name of an installed package, or a path that starts with / or ./');
}

function exportsOf(module: Record<string, unknown>): Omit<LoadedExtensions, 'options'> {
  // TypeScript's CommonJS output arrives wrapped once more.
  const inner = module.default as Record<string, unknown> | undefined;
  const { default: given = [], controllers } = inner?.__esModule ? inner : module;
  const extensions = [given].flat() as Extension[];
  if (controllers !== undefined && typeof controllers !== 'function')
    throw new Error('its export "controllers" must be a function of the settings');
  if (extensions.length === 0 && !controllers)
    throw new Error(
      'it has no default export, which is an extension or a list of them, and no "controllers"',
    );
  return { extensions, controllers: controllers ? [controllers as Controllers] : [] };
}
