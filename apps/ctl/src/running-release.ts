import { isDeepStrictEqual } from 'node:util';
import {
  connectDatabase,
  connectNorthbound,
  describeReleases,
  loadSettings,
  readReleases,
  type ReleaseReport,
  type SettingsSource,
} from '@ovnkeeper/neutron';
import { secretsIn, type Options } from '@ovnkeeper/oslo-config';
import { describeError } from '@ovnkeeper/service';

export interface RunningRelease {
  readonly release: ReleaseReport;
  /** The values that it reads otherwise than the newest release does. */
  readonly options: readonly { group: string; name: string; value: string }[];
}

/** Whoever asks for the settings may be doing so because a database cannot be reached. */
const PATIENCE_MS = 2000;

export async function findRelease(cloud: Parameters<typeof readReleases>[0]): Promise<RunningRelease> {
  const releases = await readReleases(cloud);
  const options = Object.entries(releases.target.settings).flatMap(([group, values]) =>
    Object.entries(values as Record<string, unknown>)
      .filter(
        ([name, value]) =>
          !isDeepStrictEqual(value, (cloud.settings[group as 'ovn'] as Record<string, unknown>)[name]),
      )
      .map(([name, value]) => ({ group, name, value: String(value) })),
  );
  return { release: describeReleases(releases), options };
}

/** The release, or why it cannot be read just now. */
export async function lookForRelease(
  source: SettingsSource,
  options: Options,
): Promise<RunningRelease | string> {
  let secrets: string[] = [];
  try {
    // The caller has read the files, and has warned of their slips.
    const settings = await loadSettings({ ...source, extensions: [{ options }], warn: () => {} });
    secrets = secretsIn(options, settings);
    await using db = await connectDatabase(settings, {
      connectTimeoutMs: PATIENCE_MS,
      silenceLimitMs: PATIENCE_MS,
    });
    await using nb = await connectNorthbound(settings, { timeoutMs: PATIENCE_MS });
    return await findRelease({ settings, db, nb });
  } catch (error) {
    return describeError(error, secrets);
  }
}

export function releaseLines({ release, options }: RunningRelease): string[] {
  return [
    release.text,
    ...options.map(({ group, name, value }) => `[${group}] ${name} = ${value} in ${release.name}`),
  ];
}
