import {
  OvsdbAccess,
  OvsdbCluster,
  startCloud,
  startNorthd,
  StubNova,
  toIni,
  waitFor,
  type MariaDb,
  type Overrides,
  type OvsdbServer,
  type Process,
  type Sandbox,
} from '@ovnkeeper/testbed';
import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';

/** Everything that the product runs against. */
export interface SoakCloud {
  sql: MariaDb;
  cluster: OvsdbCluster;
  southbound: OvsdbServer;
  northd: { process: Process; resume(): void };
  nova: StubNova;
  /** These two wait out a fault. */
  nb: OvsdbAccess;
  sb: OvsdbAccess;
  /** `--config-file` flags that reach the databases directly, but for these overrides. */
  configArgs(overrides?: Overrides): Promise<string[]>;
  /** Writes what is needed to study a failure. */
  save(folder: string): Promise<void>;
}

/** Sends each transaction again until some server takes it, so it must be safe to repeat. */
class PatientAccess extends OvsdbAccess {
  readonly #server: () => Promise<OvsdbAccess>;

  private constructor(remote: string, server: () => Promise<OvsdbAccess>) {
    super(remote);
    this.#server = server;
  }

  static async to(server: () => Promise<OvsdbAccess>): Promise<PatientAccess> {
    const access = new PatientAccess((await server()).remote, server);
    await access.schema();
    return access;
  }

  override transact(...operations: object[]): Promise<Record<string, unknown>[]> {
    return waitFor('a transaction', async () => (await this.#server()).transact(...operations));
  }
}

/** A recorded cloud whose NB is a cluster of three. */
export async function startSoakCloud(
  sandbox: Sandbox,
  recording: string,
  settings: Overrides,
): Promise<SoakCloud> {
  const recorded = await startCloud(sandbox, recording);
  const { sql, sb: southbound } = recorded;
  await recorded.nb.process?.stop();
  const cluster = await OvsdbCluster.start(sandbox, { file: recorded.nb.file });
  await recorded.configure({ ...settings, 'ovn.ovn_nb_connection': cluster.remotes });
  const nova = await StubNova.start(sandbox);
  const nb = await PatientAccess.to(() => cluster.leader());
  const sb = await PatientAccess.to(() => Promise.resolve(southbound));

  const spawnNorthd = (): Process => startNorthd(sandbox, { nb: new OvsdbAccess(cluster.remotes), sb });
  const northd = { process: spawnNorthd(), resume: () => void (northd.process = spawnNorthd()) };
  await waitFor(
    'northd',
    async () => (await nb.rows('NB_Global')).length && (await sb.rows('SB_Global')).length,
  );

  return {
    sql,
    cluster,
    southbound,
    northd,
    nova,
    nb,
    sb,
    async configArgs(overrides = {}) {
      const file = `${sandbox.freshPath('soak')}.conf`;
      await writeFile(file, toIni(overrides));
      return [...recorded.configArgs, '--config-file', file];
    },
    async save(folder) {
      await mkdir(folder, { recursive: true });
      const tables: Record<string, unknown> = {};
      for (const table of Object.keys(await sql.checksums())) {
        tables[table] = await sql.query('SELECT * FROM ??', [table]);
      }
      const parts = { sql: tables, nb: await nb.dump(), sb: await sb.dump(), nova: nova.events };
      for (const [name, content] of Object.entries(parts)) {
        await writeFile(join(folder, `${name}.json`), JSON.stringify(content));
      }
    },
  };
}
