// Starts MariaDB or MySQL.
import { join } from 'node:path';
import { output, type Process } from './processes.js';
import type { Scratch } from './scratch.js';

export interface SqlFlavour {
  server: string;
  client: string;
  tuning: readonly string[];
  /** Run as root on a new server. */
  firstStatements: string;
  install(dataFolder: string): Promise<unknown>;
}

// Durability against a power cut is traded for speed. A killed server still recovers its commits.
const TUNING = [
  '--innodb-buffer-pool-size=256M',
  '--innodb-flush-log-at-trx-commit=2',
  '--innodb-doublewrite=0',
  '--innodb-file-per-table=0',
  '--max-allowed-packet=256M',
  '--skip-name-resolve',
];

/** Both refuse to run as root unless told to. Another user may have no name, as in a container. */
const asThisUser = (): string[] => (process.getuid?.() === 0 ? ['--user=root'] : []);

export function mariaDb(): SqlFlavour {
  const tuning = [...TUNING, '--innodb-log-file-size=16M', '--debug-no-sync'];
  const accounts = ['--auth-root-authentication-method=normal', '--skip-test-db'];
  return {
    server: 'mariadbd',
    client: 'mariadb',
    tuning,
    firstStatements: "DELETE FROM mysql.global_priv WHERE Host <> 'localhost'; FLUSH PRIVILEGES;",
    install: (folder) =>
      output('mariadb-install-db', [
        '--no-defaults',
        `--datadir=${folder}`,
        `--tmpdir=${folder}`,
        ...accounts,
        ...tuning,
      ]),
  };
}

/** `folder` holds its programs. Without one, they are on the PATH. */
export function mySql(folder = ''): SqlFlavour {
  const server = join(folder, 'mysqld');
  const tuning = [
    ...TUNING,
    '--innodb-redo-log-capacity=16M',
    '--skip-log-bin',
    '--performance-schema=0',
    '--loose-mysqlx=0',
  ];
  const newServer = ['--no-defaults', '--initialize-insecure', ...asThisUser()];
  return {
    server,
    client: join(folder, 'mysql'),
    tuning,
    firstStatements: '',
    install: (data) => output(server, [...newServer, `--datadir=${data}`, ...tuning]),
  };
}

/** Runs a server on a folder that `flavour.install` has filled. It reads no config file. */
export function spawnSqlServer(
  scratch: Scratch,
  flavour: SqlFlavour,
  { data, socket }: { data: string; socket: string },
  args: readonly string[],
): Process {
  return scratch.spawn(flavour.server, [
    '--no-defaults',
    ...asThisUser(),
    `--datadir=${data}`,
    // A server that starts deletes the temporary tables that it finds, whoever made them.
    `--tmpdir=${data}`,
    `--socket=${socket}`,
    ...flavour.tuning,
    ...args,
  ]);
}
