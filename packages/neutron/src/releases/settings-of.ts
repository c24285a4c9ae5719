import { defaultSettings, isSetByOperator, needToFragOption, type Settings } from '../settings/settings.js';
import type { Release } from './release.js';
import type { Writer } from './releases.js';

let newestDefaults: Settings | undefined;

/** The same files as this release reads them: with its defaults, and without the options that it lacks. */
export function settingsOf({ defaults, lacksOptions }: Release, settings: Settings): Settings {
  const fallback = defaultSettings(defaults, (newestDefaults ??= defaultSettings()));
  const inGroup = <Group extends keyof typeof defaults>(group: Group): Settings[Group] => {
    const isRead = (name: string): boolean =>
      !(lacksOptions as readonly string[]).includes(`${group}.${name}`) &&
      isSetByOperator(settings, group, name);
    const read = Object.entries(settings[group]).filter(([name]) => isRead(name));
    return { ...fallback[group], ...Object.fromEntries(read) };
  };
  return { ...settings, ovn: inGroup('ovn'), ovn_nb_global: inGroup('ovn_nb_global'), ovs: inGroup('ovs') };
}

export function emitsNeedToFrag({ traits, settings }: Writer): boolean {
  return traits.needToFrag === 'always' || (needToFragOption(settings) ?? traits.needToFrag === 'on');
}
