// A snapshot is a folder of three ordinary backups, and this file about them.
import { createHash } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { readFile, stat } from 'node:fs/promises';
import { join } from 'node:path';
import * as v from 'valibot';

export const MANIFEST = 'snapshot.json';
export const FORMAT = { format: 'ovnkeeper-snapshot', version: 1 } as const;
export const FILES = { sql: 'neutron.sql.gz', nb: 'nb.db.gz', sb: 'sb.db.gz' } as const;
export type Part = keyof typeof FILES;

const part = v.object({ at: v.pipe(v.string(), v.isoTimestamp()), sha256: v.string() });
const schema = v.object({
  parts: v.object({ sql: part, nb: part, sb: part }),
  /** By `group.name`, a text for each line that a file would need. */
  settings: v.record(v.string(), v.array(v.string())),
  extensions: v.array(v.string()),
  hostResolvers: v.array(v.pipe(v.string(), v.ip())),
});

export interface Manifest {
  parts: Record<Part, { at: string; sha256: string }>;
  settings: Record<string, string[]>;
  extensions: readonly string[];
  hostResolvers: readonly string[];
}

export async function readManifest(folder: string): Promise<Manifest> {
  if (!(await stat(folder)).isDirectory()) throw new Error('a snapshot is a folder');
  const text = await readFile(join(folder, MANIFEST), 'utf8').catch((error: NodeJS.ErrnoException) => {
    throw error.code === 'ENOENT'
      ? new Error(`it has no ${MANIFEST}, so it is no snapshot, or an unfinished one`)
      : error;
  });
  const json = v.safeParse(
    v.pipe(
      v.string(),
      v.parseJson(),
      v.looseObject({ format: v.literal(FORMAT.format), version: v.number() }),
    ),
    text,
  );
  if (!json.success) throw new Error(`its ${MANIFEST} is damaged, or of another kind`);
  if (json.output.version > FORMAT.version)
    throw new Error(`it has version ${json.output.version} of the format, and needs a later ovnkeeper`);
  const manifest = v.safeParse(schema, json.output);
  if (!manifest.success) throw new Error(`its ${MANIFEST} is damaged at ${v.getDotPath(manifest.issues[0])}`);
  return manifest.output;
}

/** The path of a part, once it is known to be as it was saved. */
export async function fileOf(folder: string, manifest: Manifest, wanted: Part): Promise<string> {
  const file = join(folder, FILES[wanted]);
  const sum = await sha256Of(file).catch((error: NodeJS.ErrnoException) => {
    throw error.code === 'ENOENT' ? new Error(`it lacks ${FILES[wanted]}`) : error;
  });
  if (sum !== manifest.parts[wanted].sha256)
    throw new Error(
      `${FILES[wanted]} is not as it was saved; to use it anyway, name it with --${wanted}-file`,
    );
  return file;
}

export async function sha256Of(file: string): Promise<string> {
  const hash = createHash('sha256');
  for await (const chunk of createReadStream(file)) hash.update(chunk as Buffer);
  return hash.digest('hex');
}
