import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import {
  mariaDb,
  mySql,
  output,
  spawnSqlServer,
  waitForServer,
  type Process,
} from '@ovnkeeper/private-servers';
import { createConnection } from 'mysql2/promise';
import { freePort } from './free-port.js';
import type { Sandbox } from './sandbox.js';

/** MariaDB, unless `TESTBED_MYSQL` names the folder that MySQL is installed in. */
const sqlFlavour = process.env.TESTBED_MYSQL ? mySql(join(process.env.TESTBED_MYSQL, 'bin')) : mariaDb();

export type SqlRow = Record<string, unknown>;

/** A private MariaDB (or MySQL: see `sqlFlavour`) on loopback, with a database `neutron` that the user `neutron` owns. */
export class MariaDb {
  readonly port: number;
  readonly socket: string;
  readonly url: string;
  process: Process | undefined;
  readonly #sandbox: Sandbox;
  readonly #data: string;

  private constructor(sandbox: Sandbox, data: string, port: number) {
    this.#sandbox = sandbox;
    this.#data = data;
    this.socket = `${this.#data}.sock`;
    this.port = port;
    this.url = `mysql+pymysql://neutron:sandbox-secret@127.0.0.1:${port}/neutron`;
  }

  static async start(sandbox: Sandbox, serverArgs: readonly string[] = []): Promise<MariaDb> {
    const data = sandbox.freshPath('sql');
    await mkdir(data);
    await sqlFlavour.install(data);
    // Only now, since anyone may take a free port.
    const server = new MariaDb(sandbox, data, await freePort());
    await server.resume(serverArgs);
    await server.#client(`
      ${sqlFlavour.firstStatements}
      CREATE DATABASE neutron CHARACTER SET utf8mb3 COLLATE utf8mb3_general_ci;
      CREATE USER neutron@'127.0.0.1' IDENTIFIED BY 'sandbox-secret';
      GRANT ALL ON neutron.* TO neutron@'127.0.0.1'`);
    return server;
  }

  /** Starts the server again, on the same port and data, after `process.stop()`. */
  async resume(serverArgs: readonly string[] = []): Promise<void> {
    this.process = spawnSqlServer(this.#sandbox, sqlFlavour, { data: this.#data, socket: this.socket }, [
      '--bind-address=127.0.0.1',
      `--port=${this.port}`,
      ...serverArgs,
    ]);
    await waitForServer('MariaDB', this.process, () => this.#client('SELECT 1'));
  }

  /** Runs a dump, replacing the tables that it names. */
  async load(dump: string | Buffer): Promise<void> {
    await this.#client(dump, ['neutron']);
  }

  /** Runs statements as root on the `neutron` database, in UTC. */
  async query<Row = SqlRow>(sql: string, values: unknown[] = []): Promise<Row[]> {
    const connection = await createConnection({
      socketPath: this.socket,
      user: 'root',
      database: 'neutron',
      timezone: 'Z',
      multipleStatements: true,
    });
    try {
      await connection.query("SET time_zone = '+00:00'");
      const [rows] = await connection.query(sql, values);
      return rows as Row[];
    } finally {
      await connection.end();
    }
  }

  /** A checksum for each table, to show which ones a run wrote to. */
  async checksums(): Promise<Record<string, unknown>> {
    const tables = await this.query('SHOW TABLES');
    const sums = await this.query('CHECKSUM TABLE ??', [tables.flatMap((row) => Object.values(row))]);
    return Object.fromEntries(sums.map((row) => [String(row.Table).replace('neutron.', ''), row.Checksum]));
  }

  #client(input: string | Buffer, args: string[] = []): Promise<string> {
    // From MariaDB 11.4 on, the client would refuse a test's own certificate.
    const login = ['--no-defaults', '--loose-skip-ssl-verify-server-cert', '-uroot', '-S', this.socket];
    return output(sqlFlavour.client, [...login, ...args], { input });
  }
}
