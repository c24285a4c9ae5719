import type { Observed } from '@ovnkeeper/revision-sync';
import { schemaOf } from '../db/older-schema.js';
import { inferReleases } from '../releases/infer.js';
import type { Releases } from '../releases/releases.js';
import type { Cloud } from './open-cloud.js';

/**
 * Which releases of Neutron write to the cloud. It makes no query: the schema is as the last transaction found it.
 * `observed` is what `sync.observe()` gave; without it, only the schema and `[ovnkeeper] neutron_release` decide.
 */
export function releasesOf({ db, settings }: Pick<Cloud, 'db' | 'settings'>, observed?: Observed): Releases {
  return inferReleases({ schema: schemaOf(db), settings, observed });
}
