import { mkdir } from 'node:fs/promises';
import { spawnSqlServer, waitForServer, type Scratch, type SqlFlavour } from '@ovnkeeper/private-servers';
import {
  createConnection,
  type Connection,
  type ConnectionOptions,
  type RowDataPacket,
} from 'mysql2/promise';
import { portable, type Dump } from './dump.js';

/** The dump is loaded by an account that can touch no file, plugin or other database. */
const ACCOUNT = `
  create database neutron character set utf8mb3;
  create user rehearsal@localhost;
  grant select, insert, update, delete, create, drop, alter, index, references, lock tables, create temporary tables
    on neutron.* to rehearsal@localhost`;
const SESSION = `set foreign_key_checks = 0, time_zone = '+00:00', sql_mode = 'NO_AUTO_VALUE_ON_ZERO', autocommit = 1`;
/** Columns that a running cloud keeps raising. */
const CLOCKS = {
  ovn_hash_ring: 'updated_at',
  agents: 'heartbeat_timestamp',
  standardattributes: 'updated_at',
};

export interface SqlCopy {
  /** The last moment that its rows tell of. */
  readonly lastWriteAt: number;
  /** For `[database] connection`. The server's clock stands still at `now`. */
  url(now: number): string;
}

export async function serveSqlCopy(
  scratch: Scratch,
  flavour: SqlFlavour,
  dump: Dump,
  signal: AbortSignal | undefined,
): Promise<SqlCopy> {
  const socketPath = await startServer(scratch, flavour);
  const login = {
    socketPath,
    user: 'rehearsal',
    database: 'neutron',
    charset: 'utf8mb4',
    flags: ['-LOCAL_FILES'],
  };
  const lastWriteAt = await connected(login, async (connection) => {
    await load(connection, dump, signal);
    return latestIn(connection);
  });
  return {
    lastWriteAt,
    url(now) {
      // To the server, 0 means its real clock.
      const clock = `set timestamp = ${Math.max(Math.floor(now / 1000), 1)}`;
      return `mysql://rehearsal@localhost/neutron?unix_socket=${encodeURIComponent(socketPath)}&init_command=${encodeURIComponent(clock)}`;
    },
  };
}

async function startServer(scratch: Scratch, flavour: SqlFlavour): Promise<string> {
  const [data, socket, empty] = [scratch.path('sql'), scratch.path('sql.sock'), scratch.path('empty')];
  await Promise.all([mkdir(data), mkdir(empty)]);
  await flavour.install(data);
  const closed = [
    '--skip-networking',
    '--local-infile=0',
    `--secure-file-priv=${empty}`,
    `--plugin-dir=${empty}`,
  ];
  const server = spawnSqlServer(scratch, flavour, { data, socket }, closed);
  const root = { socketPath: socket, user: 'root', multipleStatements: true };
  await waitForServer(flavour.server, server, () => connected(root, (connection) => connection.ping()));
  await connected(root, (connection) => connection.query(ACCOUNT));
  return socket;
}

async function connected<Result>(
  options: ConnectionOptions,
  work: (connection: Connection) => Promise<Result>,
): Promise<Result> {
  const connection = await createConnection(options);
  try {
    return await work(connection);
  } finally {
    connection.destroy();
  }
}

async function load(connection: Connection, dump: Dump, signal: AbortSignal | undefined): Promise<void> {
  const [rows] = await connection.query<RowDataPacket[]>('show collation');
  const collations = new Set(rows.map((row) => String(row.Collation)));
  await connection.query(SESSION);
  for await (const { text, line } of dump.statements()) {
    signal?.throwIfAborted();
    await connection.query(portable(text, collations)).catch(({ code, message }: NodeJS.ErrnoException) => {
      // A syntax error quotes what follows, which may be a secret.
      throw new Error(
        `the statement at line ${line} failed: ${code === 'ER_PARSE_ERROR' ? 'its syntax is wrong' : message}`,
      );
    });
  }
}

async function latestIn(connection: Connection): Promise<number> {
  let latest = 0;
  for (const [table, column] of Object.entries(CLOCKS)) {
    const query = `select unix_timestamp(max(${column})) as at from ${table} where ${column} <= utc_timestamp()`;
    // What a schema lacks is reported by whoever opens it.
    const [[row]] = await connection.query<RowDataPacket[]>(query).catch(() => [[undefined]] as const);
    latest = Math.max(latest, Number(row?.at ?? 0) * 1000);
  }
  return latest;
}
