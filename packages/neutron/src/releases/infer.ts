import { ConfigError } from '@ovnkeeper/oslo-config';
import type { Settings } from '../settings/index.js';
import { knownReleases, newestRelease, releasesCalled } from './catalog.js';
import type { Release } from './release.js';
import type { Releases, Writer } from './releases.js';
import { settingsOf } from './settings-of.js';
import { isBlank, type Rows } from './signs.js';
import {
  oldestRemaining,
  oldestRunning,
  oldWorkers,
  possibleVersions,
  type ApiWorker,
  type Versions,
} from './weigh-signs.js';

export interface Evidence {
  schema: Release;
  settings: Settings;
  /** Without it, only the schema and the option decide. */
  observed?: Rows | undefined;
  workers?: readonly ApiWorker[] | undefined;
  /** Take the upgrade for finished, whatever the evidence. */
  convert?: boolean | undefined;
}

const OPTION = '[ovnkeeper] neutron_release';
const NO_ROWS: Rows = { search: () => [] };

/** Which code is running. It uses indexes only, and so is cheap enough for each snapshot. */
export function inferReleases(evidence: Evidence): Releases {
  const { schema, settings, observed, workers = [], convert = false } = evidence;
  const rows = observed ?? NO_ROWS;
  const known = versionsOf(settings);
  const upToSchema = known.slice(0, known.findIndex(([{ name }]) => name === schema.name) + 1);
  const named = namedVersions(upToSchema, settings);
  const running = named || !observed ? undefined : oldestRunning(upToSchema, rows, workers);
  const at = named
    ? upToSchema.findIndex(([{ name }]) => name === named[0].name)
    : ((convert ? undefined : running?.at) ?? upToSchema.length - 1);

  const oldest = possibleVersions(named ?? (upToSchema[at] as Versions), rows);
  const writers = named ? oldest : [...oldest, ...upToSchema.slice(at + 1).flat()];
  const target = oldest.findLast(({ isTested }) => isTested) ?? (oldest.at(-1) as Writer);
  const remaining = oldestRemaining(upToSchema.slice(0, at + 1), rows);
  const earlier = remaining && !convert ? upToSchema.slice(remaining.at, at).flat() : [];

  const reasons = [named ? `${OPTION} says so` : `the schema is that of ${schema.name}`];
  if (running) reasons.push(`but the cloud has ${running.because.join(', ')}`);
  else if (!named && observed && isBlank(observed)) reasons.push('and NB has nothing to tell');
  if (earlier[0])
    reasons.push(`rows of ${earlier[0].name} or before remain: ${remaining?.because.join(', ')}`);
  return {
    schema,
    writers,
    target,
    earlier,
    isConverting: convert,
    isNamed: named !== undefined,
    reason: reasons.join('; '),
    whyNotConvert: whyNotConvert(named?.[0], running !== undefined, schema, workers),
  };
}

/** Rows cannot prove that the last old worker has gone. Only the ring or the operator can. */
function whyNotConvert(
  named: Release | undefined,
  mayBeMixed: boolean,
  schema: Release,
  workers: readonly ApiWorker[],
): string | undefined {
  const { name, traits } = named ?? schema;
  const old = oldWorkers(workers);
  const live = traits.ringIdsFromPid ? old.find(({ isLive }) => isLive) : undefined;
  if (live) return `an API worker older than ${name} is running on ${live.host}`;
  const previous = knownReleases[knownReleases.findIndex((release) => release.name === name) - 1];
  const ringTells = traits.ringIdsFromPid && !previous?.traits.ringIdsFromPid && workers.length > 0;
  if (named || (ringTells && old.length === 0 && !mayBeMixed)) return undefined;
  return `older API workers may still run; once all are ${name}, set ${OPTION} = ${name}`;
}

function namedVersions(upToSchema: readonly Versions[], { ovnkeeper }: Settings): Versions | undefined {
  const text = ovnkeeper.neutron_release;
  if (!text) return undefined;
  const called = releasesCalled(text).map(({ version }) => version);
  const [first, ...rest] = upToSchema.flat().filter(({ version }) => called.includes(version));
  if (first) return [first, ...rest];
  throw new ConfigError(
    called.length > 0
      ? `${OPTION} is ${text}, which cannot run on the database's schema, that of ${upToSchema.at(-1)?.[0].name}`
      : `${OPTION}: ${JSON.stringify(text)} is no release from ${knownReleases[0]?.name} to ${newestRelease.name}`,
  );
}

const versionsBySettings = new WeakMap<Settings, readonly Versions[]>();

function versionsOf(settings: Settings): readonly Versions[] {
  let all = versionsBySettings.get(settings);
  if (!all) {
    const writers = knownReleases.map((release) => ({ ...release, settings: settingsOf(release, settings) }));
    const names = new Set(writers.map(({ name }) => name));
    all = [...names].map((name) => writers.filter((writer) => writer.name === name) as unknown as Versions);
    versionsBySettings.set(settings, all);
  }
  return all;
}
