import { ConfigError } from '@ovnkeeper/oslo-config';
import type { Observed } from '@ovnkeeper/revision-sync';
import type { Settings } from '../settings/index.js';
import { knownReleases, releasesCalled } from './catalog.js';
import type { Release } from './release.js';
import type { Releases, Writer } from './releases.js';
import { settingsOf } from './settings-of.js';

export interface Evidence {
  schema: Release;
  settings: Settings;
  /** Without it, only the schema and the option decide. */
  observed?: Observed | undefined;
  convert?: boolean | undefined;
}

/** Which code is running. It is cheap enough for each transaction. */
export function inferReleases({ schema, settings, convert = false }: Evidence): Releases {
  const named = settings.ovnkeeper.neutron_release;
  const possible = releasesCalled(named || schema.name);
  const writers = writersOf(settings).filter(({ version }) =>
    possible.some((each) => each.version === version),
  );
  const target = writers.at(-1);
  if (!target) throw new ConfigError(`[ovnkeeper] neutron_release: ${JSON.stringify(named)} is not known`);
  const reason = named ? '[ovnkeeper] neutron_release says so' : `the schema is that of ${schema.name}`;
  return { schema, writers, target, earlier: [], isConverting: convert, isNamed: Boolean(named), reason };
}

const writersBySettings = new WeakMap<Settings, readonly Writer[]>();

function writersOf(settings: Settings): readonly Writer[] {
  const writers =
    writersBySettings.get(settings) ??
    knownReleases.map((release) => ({ ...release, settings: settingsOf(release, settings) }));
  writersBySettings.set(settings, writers);
  return writers;
}
