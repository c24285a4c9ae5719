import { connect } from '@ovnkeeper/ovsdb';
import { copyOvsdb, run, spawnOvsdbServer, waitForServer, type Scratch } from '@ovnkeeper/private-servers';

export const DATABASES = { nb: 'OVN_Northbound', sb: 'OVN_Southbound' } as const;

/** Serves a copy of the file, and gives its remote. */
export async function serveOvnCopy(
  scratch: Scratch,
  side: keyof typeof DATABASES,
  source: string,
): Promise<string> {
  const [file, remote] = [scratch.path(`${side}.db`), `unix:${scratch.path(`${side}.sock`)}`];
  await copyOvsdb(source, file);
  const { status, stdout, stderr } = await run('ovsdb-tool', ['db-name', file]);
  if (status !== 0) throw new Error(`it is damaged: ${stderr.trim().replaceAll(file, source)}`);
  const name = DATABASES[side];
  if (stdout.trim() !== name) throw new Error(`it holds ${stdout.trim()}, not ${name}`);

  const places = { file, remote, controlSocket: scratch.path(`${side}.ctl`) };
  const server = spawnOvsdbServer(scratch, places, ['-vsyslog:off', '-vconsole:warn']);
  await waitForServer('ovsdb-server', server, async () =>
    (await connect({ name }, { remotes: remote })).close(),
  );
  // The server stops reading at a damaged record, and serves what came before as if that were all.
  const [, damage] = /\|ERR\|(.*)/.exec(server.stderr) ?? [];
  if (damage) throw new Error(`it is damaged or cut off: ${damage.replaceAll(file, source)}`);
  return remote;
}

/** The last moment that a southbound database tells of: a chassis' answer to a ping. */
export async function lastAnswerAt(remote: string): Promise<number> {
  await using client = await connect({ name: DATABASES.sb }, { remotes: remote });
  const rows = await client.select('Chassis_Private', [], ['nb_cfg_timestamp']);
  return saneLatest(rows.map((row) => Number(row.nb_cfg_timestamp)));
}

/** A chassis whose clock runs ahead cannot put the moment into the future. */
function saneLatest(times: readonly number[]): number {
  const now = Date.now();
  return times.reduce((latest, time) => (time <= now ? Math.max(latest, time) : latest), 0);
}
