// Measures upstream's neutron-ovn-db-sync-util on a copy of the same databases.
import { copyFile, mkdir, readFile, writeFile } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { output, Sandbox, startReference, timed, type Cloud, type Cost } from '@ovnkeeper/testbed';

export interface UpstreamCost extends Cost {
  /** It was stopped at the CPU limit, so its real cost is higher. */
  capped: boolean;
  /** What the northbound database held at the end. */
  switchPorts: number;
  acls: number;
}

export async function upstreamSync(
  cloud: Cloud,
  mode: 'log' | 'repair',
  cpuLimitSeconds: number,
): Promise<UpstreamCost> {
  const sandbox = new Sandbox();
  try {
    const load = await record(cloud, sandbox.freshPath('cloud'));
    const { command, env, nb } = await startReference(sandbox, {
      load,
      switches: ['--no-api', '--no-northd'],
    });
    // A limit on CPU time, unlike one on wall time, means the same on a busy machine.
    const limited = [`--cpu=${cpuLimitSeconds}`, command, 'sync', mode];
    const { status, stdout, stderr, ...cost } = await timed('prlimit', limited, { env });
    const capped = status !== 0 && cost.cpuSeconds > cpuLimitSeconds * 0.98;
    if (status !== 0 && !capped)
      throw new Error(`upstream exited ${status}: ${(stdout + stderr).slice(-2000)}`);
    const count = async (table: string): Promise<number> => (await nb.rows(table)).length;
    return { ...cost, capped, switchPorts: await count('Logical_Switch_Port'), acls: await count('ACL') };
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
