import { createWriteStream } from 'node:fs';
import { mkdir, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { createGzip } from 'node:zlib';
import {
  connectDatabase,
  connectNorthbound,
  connectSouthbound,
  hostResolversOf,
  readableTables,
  savedOf,
  type Extension,
  type Settings,
  type SettingsSource,
} from '@ovnkeeper/neutron';
import type { Client } from '@ovnkeeper/ovsdb';
import { FILES, FORMAT, MANIFEST, sha256Of, type Manifest, type Part } from './manifest.js';
import { readOvn, schemaTextOf } from './ovn-file.js';
import { settingsToSave } from './settings.js';
import { readSql } from './sql-file.js';

export interface SnapshotSources {
  readonly settings: Settings;
  /** Where those were read from. It tells which options were set. */
  readonly source: SettingsSource;
  readonly extensions: readonly Extension[];
  readonly signal?: AbortSignal | undefined;
}

export interface SavedSnapshot {
  readonly folder: string;
  readonly savedAt: string;
  readonly files: readonly string[];
}

/** Saves a cloud in a new folder, which only this user can read. It writes to no database. */
export async function saveSnapshot(folder: string, sources: SnapshotSources): Promise<SavedSnapshot> {
  await mkdir(folder, { mode: 0o700 }).catch(({ code, message }: NodeJS.ErrnoException) => {
    const reason =
      code === 'EEXIST' ? 'it exists already' : code === 'ENOENT' ? 'its parent does not exist' : message;
    throw new Error(`cannot make the folder ${folder}: ${reason}`);
  });
  try {
    const manifest: Manifest = {
      parts: await saveParts(folder, sources),
      ...(await settingsToSave(sources.source)),
      hostResolvers: await hostResolversOf(sources.settings),
    };
    // Last, so that a folder which has it is whole.
    await writeFile(join(folder, MANIFEST), `${JSON.stringify({ ...FORMAT, ...manifest }, null, 2)}\n`, {
      mode: 0o600,
    });
    return { folder, savedAt: manifest.parts.sql.at, files: [MANIFEST, ...Object.values(FILES)] };
  } catch (error) {
    await rm(folder, { recursive: true, force: true });
    throw error;
  }
}

async function saveParts(
  folder: string,
  { settings, extensions, signal }: SnapshotSources,
): Promise<Manifest['parts']> {
  await using nbClient = (await connectNorthbound(settings, { signal })) as Client;
  await using sbClient = (await connectSouthbound(settings, { signal })) as Client;
  const [nbSchema, sbSchema] = [
    await schemaTextOf(nbClient, settings, 'nb'),
    await schemaTextOf(sbClient, settings, 'sb'),
  ];
  const waiting = { timeoutMs: settings.ovn.ovsdb_connection_timeout * 1000, signal };
  const now = (): number => savedOf(settings)?.ovnAt ?? Date.now();
  const write = async (part: Part, at: number, bytes: Buffer[]): Promise<Manifest['parts'][Part]> => {
    const file = join(folder, FILES[part]);
    await pipeline(bytes, createGzip(), createWriteStream(file, { mode: 0o600 }), { signal });
    return { at: new Date(at).toISOString(), sha256: await sha256Of(file) };
  };

  const db = await connectDatabase(settings);
  try {
    // The order of a sync: what is created meanwhile looks missing from NB, and never stale. SB is no older than NB.
    const [nb, nbAt] = [await readOvn(nbClient, nbSchema, waiting), now()];
    const [sb, sbAt] = [await readOvn(sbClient, sbSchema, waiting), now()];
    const sql = await readSql(db, readableTables(extensions), signal);
    return {
      nb: await write('nb', nbAt, nb()),
      sb: await write('sb', sbAt, sb()),
      sql: await write('sql', sql.at, sql.bytes),
    };
  } finally {
    await db.destroy();
  }
}
