// Measures upstream's neutron-ovn-db-sync-util on a copy of the same databases.
import { copyFile, mkdir, readFile, writeFile } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { output, Sandbox, startReference, timed, type Cloud, type Cost } from '@ovnkeeper/testbed';

export interface UpstreamCost extends Cost {
  /** It was stopped at the time limit, so its real cost is higher. */
  capped: boolean;
}

const TIMED_OUT = 124;

export async function upstreamSync(
  cloud: Cloud,
  mode: 'log' | 'repair',
  limitSeconds: number,
): Promise<UpstreamCost> {
  const sandbox = new Sandbox();
  try {
    const load = await record(cloud, sandbox.freshPath('cloud'));
    const { command, env } = await startReference(sandbox, { load, switches: ['--no-api', '--no-northd'] });
    const { status, stdout, stderr, ...cost } = await timed(
      'timeout',
      [String(limitSeconds), command, 'sync', mode],
      { env },
    );
    if (status !== 0 && status !== TIMED_OUT)
      throw new Error(`upstream exited ${status}: ${(stdout + stderr).slice(-2000)}`);
    return { ...cost, capped: status === TIMED_OUT };
  } finally {
    await sandbox.stop();
  }
}

/** Saves the cloud as the recorded ones are saved. */
async function record({ sql, nb, sb, configFiles }: Cloud, folder: string): Promise<string> {
  await mkdir(folder);
  const dump = join(folder, 'neutron.sql');
  await output('mariadb-dump', [
    '--no-defaults',
    '-uroot',
    '-S',
    sql.socket,
    `--result-file=${dump}`,
    'neutron',
  ]);
  for (const [name, file] of Object.entries({ 'neutron.sql': dump, 'nb.db': nb.file, 'sb.db': sb.file }))
    await writeFile(join(folder, `${name}.gz`), gzipSync(await readFile(file), { level: 1 }));
  for (const file of configFiles.slice(0, 2)) await copyFile(file, join(folder, basename(file)));
  return folder;
}
