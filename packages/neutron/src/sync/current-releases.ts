import type { Northbound } from '@ovnkeeper/ovn';
import type { Client } from '@ovnkeeper/ovsdb';
import { evidenceIn } from '../db/api-workers.js';
import { inferringBySample } from '../releases/sampled-signs.js';
import { inferReleases } from '../releases/infer.js';
import type { Releases } from '../releases/releases.js';
import type { Release } from '../releases/release.js';
import type { Rows } from '../releases/signs.js';
import { examine } from './examine.js';
import type { Cloud } from './open-cloud.js';

/**
 * Which releases of Neutron write to the cloud. It makes no query: SQL is as the last snapshot or probe found it.
 * `observed` is what `sync.observe()` gave; without it, only the schema and `[ovnkeeper] neutron_release` decide.
 */
export function releasesOf({ db, settings }: Pick<Cloud, 'db' | 'settings'>, observed?: Rows): Releases {
  return inferReleases({ ...evidenceIn(db), settings, observed });
}

/** The same, from the cloud's own rows. @internal */
export function currentReleases(cloud: Cloud): Promise<Releases> {
  const { db, settings, scoped } = cloud;
  return examine(cloud, (observed) =>
    scoped && observed.retryAfter
      ? scoped.infer({ ...evidenceIn(db), settings })
      : releasesOf(cloud, observed),
  );
}

/**
 * The same for a program that has no reconciler. It reads the rows that tell, once.
 * @internal
 */
export function readReleases({
  db,
  settings,
  nb,
}: Pick<Cloud, 'db' | 'settings'> & { nb: Client<Northbound> }): Promise<Releases> {
  return inferringBySample(nb as Client)({ ...evidenceIn(db), settings });
}

/** Plain data, for reports. */
export interface ReleaseReport {
  /** The release whose forms are written, such as `2025.1`. */
  readonly name: string;
  /** The first version that writes them. */
  readonly version: string;
  readonly schema: string;
  /** The releases that may be running, oldest first. */
  readonly writers: readonly string[];
  /** Those whose rows are left as they are. */
  readonly earlier: readonly string[];
  readonly tested: boolean;
  readonly reason: string;
  /** All of that as a sentence. */
  readonly text: string;
}

export function describeReleases({ target, schema, reason, ...all }: Releases): ReleaseReport {
  const names = (some: readonly Release[]): string[] => [...new Set(some.map(({ name }) => name))];
  const [writers, earlier] = [names(all.writers), names(all.earlier)];
  const { name, version, isTested: tested } = target;
  const others = writers.length > 1 ? `, or up to ${writers.at(-1)}` : '';
  const text = `Neutron ${name}${tested ? '' : ' (untested)'}${others}: ${reason}.`;
  return { name, version, schema: schema.name, writers, earlier, tested, reason, text };
}
