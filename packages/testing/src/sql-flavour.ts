// What differs between starting MariaDB and starting MySQL.
import { userInfo } from 'node:os';
import { join } from 'node:path';
import { output } from './processes.js';

interface SqlFlavour {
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

function mariaDb(): SqlFlavour {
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

function mySql(prefix: string): SqlFlavour {
  const server = join(prefix, 'bin/mysqld');
  const tuning = [
    ...TUNING,
    '--innodb-redo-log-capacity=16M',
    '--skip-log-bin',
    '--performance-schema=0',
    '--loose-mysqlx=0',
  ];
  const newServer = ['--no-defaults', '--initialize-insecure', `--user=${userInfo().username}`];
  return {
    server,
    client: join(prefix, 'bin/mysql'),
    tuning,
    firstStatements: '',
    install: (folder) => output(server, [...newServer, `--datadir=${folder}`, ...tuning]),
  };
}

/** MariaDB, unless `TESTBED_MYSQL` names the folder that MySQL is installed in. */
export const sqlFlavour: SqlFlavour = process.env.TESTBED_MYSQL
  ? mySql(process.env.TESTBED_MYSQL)
  : mariaDb();
