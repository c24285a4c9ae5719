import { stat, writeFile } from 'node:fs/promises';
import { asSaved, savedOf, type Settings, type SettingsSource } from '@ovnkeeper/neutron';
import { Scratch } from '@ovnkeeper/private-servers';
import { confine } from './outside-options.js';
import { lastAnswerAt, serveOvnCopy } from './ovn-copy.js';
import { findPrograms } from './programs.js';
import { fileOf, readManifest, type Manifest, type Part } from './snapshot/manifest.js';
import { toConfigFile } from './snapshot/settings.js';
import { openDump } from './sql/dump.js';
import { serveSqlCopy } from './sql/sql-copy.js';

/** A snapshot, or all three files. Beside a snapshot, a file takes the place of that part. */
export interface RehearsalFiles {
  readonly snapshot?: string | undefined;
  readonly sqlFile?: string | undefined;
  readonly nbFile?: string | undefined;
  readonly sbFile?: string | undefined;
}

const PARTS: readonly Part[] = ['sql', 'nb', 'sb'];
/** A socket's path has at most 107 bytes. */
const LONGEST_FOLDER = 95;

/** A cloud's files on private servers. The files themselves are only read. */
export class Rehearsal implements AsyncDisposable {
  readonly #scratch = new Scratch();
  readonly #given: RehearsalFiles;
  readonly #files: Record<Part, string>;
  readonly #manifest: Manifest | undefined;

  private constructor(given: RehearsalFiles, files: Record<Part, string>, manifest: Manifest | undefined) {
    this.#given = given;
    this.#files = files;
    this.#manifest = manifest;
    this.#scratch.removeAfterDeath();
  }

  /** Looks for the files, and starts nothing yet. */
  static async open(given: RehearsalFiles): Promise<Rehearsal> {
    const { snapshot } = given;
    const manifest = snapshot === undefined ? undefined : await blaming(snapshot, readManifest(snapshot));
    const fileFor = async (part: Part): Promise<string> => {
      const file = given[`${part}File`];
      if (file !== undefined) return blaming(file, checkIsFile(file));
      if (snapshot !== undefined && manifest) return blaming(snapshot, fileOf(snapshot, manifest, part));
      const missing = PARTS.filter((each) => given[`${each}File`] === undefined).map(
        (each) => `--${each}-file`,
      );
      throw new Error(
        `a rehearsal uses no live database, so it needs ${missing.join(' and ')} too, or --snapshot`,
      );
    };
    const files = { sql: await fileFor('sql'), nb: await fileFor('nb'), sb: await fileFor('sb') };
    const rehearsal = new Rehearsal(given, files, manifest);
    if (manifest) await writeFile(rehearsal.#configFile, toConfigFile(manifest.settings));
    return rehearsal;
  }

  /** A snapshot's settings take the place of this host's default files. Files and flags that are named still win. */
  source(source: SettingsSource): SettingsSource {
    if (!this.#manifest) return source;
    const { defaults: _searched, args, ...rest } = source;
    return { ...rest, args: [`--config-file=${this.#configFile}`, ...args] };
  }

  /** Starts the servers. The result names them, and no other server, service or log. */
  async start(settings: Settings, signal?: AbortSignal): Promise<Settings> {
    const [scratch, files] = [this.#scratch, this.#files];
    const flavour = findPrograms();
    if (Buffer.byteLength(scratch.directory) > LONGEST_FOLDER)
      throw new Error(`${scratch.directory} is too long a path for sockets; set TMPDIR to a shorter one`);
    const starting = [
      blaming(files.nb, serveOvnCopy(scratch, 'nb', files.nb)),
      blaming(files.sb, serveOvnCopy(scratch, 'sb', files.sb)),
      blaming(files.sql, openDump(files.sql, signal)),
    ] as const;
    // None may still be starting when the folder goes.
    await Promise.allSettled(starting);
    signal?.throwIfAborted();
    const [nb, sb, dump] = [await starting[0], await starting[1], await starting[2]];
    const sql = await blaming(files.sql, serveSqlCopy(scratch, flavour, dump, signal)).finally(() =>
      signal?.throwIfAborted(),
    );

    const sqlAt = this.#savedAt('sql') ?? sql.lastWriteAt;
    const ovnAt = this.#savedAt('sb') ?? (await lastAnswerAt(sb));
    const confined = confine(settings, { sql: sql.url(sqlAt), nb, sb });
    return asSaved(confined, { sqlAt, ovnAt, hostResolvers: this.#manifest?.hostResolvers });
  }

  /** What the user must know, given the settings that `start` returned. */
  notes(settings: Settings): string[] {
    const moment = (at = 0): string =>
      at > 0 ? `${new Date(at).toISOString().slice(0, 19)}Z` : 'an unknown time';
    const { sqlAt, ovnAt } = savedOf(settings) ?? {};
    const saved = this.#manifest?.extensions ?? [];
    const { extensions: loaded = [] } = settings.ovnkeeper as { extensions?: readonly string[] };
    const lacking = `The saved cloud ran extensions, which a snapshot never loads: ${saved.join(', ')}. Name them with --ovnkeeper-extensions.`;
    return [
      `A rehearsal, on copies: SQL as of ${moment(sqlAt)}, the chassis as of ${moment(ovnAt)}. Nothing live is read or written.`,
      ...(saved.length > loaded.length ? [lacking] : []),
    ];
  }

  close(): Promise<void> {
    return this.#scratch.stop();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  get #configFile(): string {
    return this.#scratch.path('snapshot.conf');
  }

  #savedAt(part: Part): number | undefined {
    const saved = this.#given[`${part}File`] === undefined ? this.#manifest?.parts[part] : undefined;
    return saved && Date.parse(saved.at);
  }
}

async function checkIsFile(file: string): Promise<string> {
  if ((await stat(file)).isFile()) return file;
  throw new Error('it is no regular file');
}

const REASONS: Readonly<Record<string, string>> = {
  ENOENT: 'it does not exist',
  EACCES: 'permission denied',
  Z_BUF_ERROR: 'it is cut off',
  Z_DATA_ERROR: 'it is damaged',
};

function blaming<Result>(file: string, work: Promise<Result>): Promise<Result> {
  return work.catch(({ code = '', message }: NodeJS.ErrnoException) => {
    throw new Error(`cannot rehearse on ${file}: ${REASONS[code] ?? message}`);
  });
}
