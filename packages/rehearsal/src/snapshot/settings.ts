// The settings that a snapshot carries. The same rule sifts them when it is read, since anyone may have made it.
import { loadExtensions } from '@ovnkeeper/extensions';
import { loadNeutronConfig, type SettingsSource } from '@ovnkeeper/neutron';
import type { Config, Options } from '@ovnkeeper/oslo-config';
import { leadsOutside } from '../outside-options.js';
import type { Manifest } from './manifest.js';
import { namesSecret } from './secrets.js';

/** It names code to run. */
const EXTENSIONS = 'ovnkeeper.extensions';
/** Only older releases read it, so it is not among a config's entries. */
const NEED_TO_FRAG = 'ovn.ovn_emit_need_to_frag';

function isCarried(key: string): boolean {
  return (
    /^(DEFAULT|[a-z0-9_-]+)\.\w+$/.test(key) && !leadsOutside(key) && !namesSecret(key) && key !== EXTENSIONS
  );
}

/** Those that were set. One left at its default must stay so, since an older release may have another. */
export async function settingsToSave(
  source: SettingsSource,
): Promise<Pick<Manifest, 'settings' | 'extensions'>> {
  const { options } = await loadExtensions(source);
  const config = (await loadNeutronConfig({
    ...source,
    extensions: [{ options }],
    warn: () => {},
  })) as Config<Options>;
  const settings: Manifest['settings'] = {};
  for (const { group, name, text, origin } of config.entries()) {
    const key = `${group}.${name}`;
    // A value that borrows a secret with "$" is masked.
    if (origin.kind === 'default' || text === undefined || text.includes('****')) continue;
    if (options[key]?.secret || !isCarried(key)) continue;
    settings[key] = options[key]?.type === 'multi' ? [...(config.get(key) as readonly string[])] : [text];
  }
  const needToFrag = config.get(NEED_TO_FRAG);
  if (typeof needToFrag === 'boolean') settings[NEED_TO_FRAG] = [String(needToFrag)];
  return { settings, extensions: (config.get(EXTENSIONS) as readonly string[]).filter(Boolean) };
}

export function toConfigFile(settings: Manifest['settings']): string {
  return Object.entries(settings)
    .filter(([key]) => isCarried(key))
    .flatMap(([key, texts]) => {
      const [group, name] = key.split('.');
      // One line each, with nothing to substitute.
      return texts.map(
        (text) =>
          `[${group}]\n${name} = "${text.replace(/[\p{Cc}\u2028\u2029]/gu, ' ').replaceAll('$', '$$$$')}"\n`,
      );
    })
    .join('');
}
