import { evidenceIn } from '../db/api-workers.js';
import { inferReleases } from '../releases/infer.js';
import type { Releases } from '../releases/releases.js';
import type { Rows } from '../releases/signs.js';
import type { Cloud } from './open-cloud.js';

/**
 * Which releases of Neutron write to the cloud. It makes no query: SQL is as the last snapshot or probe found it.
 * `observed` is what `sync.observe()` gave; without it, only the schema and `[ovnkeeper] neutron_release` decide.
 */
export function releasesOf({ db, settings }: Pick<Cloud, 'db' | 'settings'>, observed?: Rows): Releases {
  return inferReleases({ ...evidenceIn(db), settings, observed });
}
