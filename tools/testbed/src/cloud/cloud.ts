import { readFile, writeFile } from 'node:fs/promises';
import { isAbsolute, join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { fixture } from '@ovnkeeper/checkout';
import { MariaDb, OvsdbServer, type Sandbox } from '@ovnkeeper/testing';

/** Option values by `group.name`. */
export type Overrides = Record<string, string | number | boolean>;

/** A recorded cloud on private servers, with config files that point at them. */
export interface Cloud {
  sql: MariaDb;
  nb: OvsdbServer;
  sb: OvsdbServer;
  configFiles: string[];
  /** `--config-file` flags for any of the commands. */
  configArgs: string[];
  /** Replaces the overrides in the last config file. */
  configure(overrides: Overrides): Promise<void>;
  /** Puts SQL, NB and SB back as they were recorded. The OVSDB servers restart. */
  reset(): Promise<void>;
  /** Puts only NB back, which is much quicker. */
  resetNorthbound(): Promise<void>;
}

/** `recording` names a folder of `fixtures/clouds`, or is the absolute path of one like them. */
export async function startCloud(
  sandbox: Sandbox,
  recording: string,
  overrides: Overrides = {},
): Promise<Cloud> {
  const folder = isAbsolute(recording) ? recording : fixture(`clouds/${recording}`);
  const northbound = { file: join(folder, 'nb.db.gz') };
  const southbound = { file: join(folder, 'sb.db.gz') };
  const dump = gunzipSync(await readFile(join(folder, 'neutron.sql.gz')));
  const [sql, nb, sb] = await Promise.all([
    MariaDb.start(sandbox),
    OvsdbServer.start(sandbox, northbound),
    OvsdbServer.start(sandbox, southbound),
  ]);
  await sql.load(dump);

  const overrideFile = `${sandbox.freshPath('sandbox')}.conf`;
  const configFiles = [join(folder, 'neutron.conf'), join(folder, 'ml2_conf.ini'), overrideFile];
  const privateServers: Overrides = {
    'DEFAULT.state_path': sandbox.directory,
    'database.connection': sql.url,
    'ovn.ovn_nb_connection': nb.remote,
    'ovn.ovn_sb_connection': sb.remote,
    'ovnkeeper.adopt_groups': true,
    // The recorded endpoints name ports that are not ours. A test that wants Nova supplies one.
    'nova.auth_type': '',
    'nova.endpoint': '',
    'placement.auth_type': '',
    'placement.endpoint': '',
  };
  const cloud: Cloud = {
    sql,
    nb,
    sb,
    configFiles,
    configArgs: configFiles.flatMap((file) => ['--config-file', file]),
    configure: (values) => writeFile(overrideFile, toIni({ ...privateServers, ...values })),
    reset: async () => {
      await Promise.all([sql.load(dump), nb.replace(northbound), sb.replace(southbound)]);
    },
    resetNorthbound: () => nb.replace(northbound),
  };
  await cloud.configure(overrides);
  return cloud;
}

export function toIni(values: Overrides): string {
  return Object.entries(values)
    .map(([option, value]) => `${option.replace(/^([^.]+)\./, '[$1]\n')} = ${value}\n`)
    .join('');
}
