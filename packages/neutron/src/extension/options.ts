import { defaultValues, type Options, type Values } from '@ovnkeeper/oslo-config';
import type { Settings } from '../settings/index.js';

/** The values of an extension's options. They are the defaults, unless `loadSettings` was given the extension. */
export function optionsOf<Own extends Options>(options: Own, settings: Settings): Values<Own> {
  const groups = Object.entries(defaultValues(options) as Record<string, object>);
  return Object.fromEntries(
    groups.map(([group, defaults]) => [group, { ...defaults, ...settings[group as keyof Settings] }]),
  ) as unknown as Values<Own>;
}
