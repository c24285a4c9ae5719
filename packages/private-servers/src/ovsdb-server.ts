import { createWriteStream } from 'node:fs';
import { open, rename, rm } from 'node:fs/promises';
import { pipeline } from 'node:stream/promises';
import { readFileOrGzip } from './gzip.js';
import { run, type Process } from './processes.js';
import type { Scratch } from './scratch.js';

/** Makes a standalone database from a standalone or clustered one, or an empty one from a schema. Any may be gzipped. */
export async function copyOvsdb(source: string, target: string): Promise<void> {
  const copy = `${target}.given`;
  await pipeline(await readFileOrGzip(source), createWriteStream(copy));
  const file = await open(copy);
  const { buffer } = await file.read(Buffer.alloc(64), 0, 64, 0).finally(() => file.close());
  const start = buffer.toString('latin1');
  if (start.startsWith('OVSDB JSON ')) return rename(copy, target);
  const verb = start.startsWith('OVSDB CLUSTER ')
    ? 'cluster-to-standalone'
    : /^\s*\{/.test(start) && 'create';
  if (!verb) throw new Error('it is neither an OVSDB database nor a schema; "ovsdb-client backup" makes one');
  const { status, stderr } = await run('ovsdb-tool', [verb, target, copy]);
  if (status !== 0) throw new Error(stderr.trim().replaceAll(copy, source));
  await rm(copy);
}

/** It listens only at `remote`, a `unix:` one, whatever the database's own rows say. */
export function spawnOvsdbServer(
  scratch: Scratch,
  { file, remote, controlSocket }: { file: string; remote: string; controlSocket: string },
  args: readonly string[] = [],
): Process {
  return scratch.spawn('ovsdb-server', [file, `--remote=p${remote}`, `--unixctl=${controlSocket}`, ...args], {
    env: { OVS_RUNDIR: scratch.directory },
  });
}
