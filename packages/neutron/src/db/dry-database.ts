import { CompiledQuery, type DatabaseConnection, type Driver } from 'kysely';
import { databaseOn } from './dialect.js';
import { OlderSchema } from './older-schema.js';
import type { Database } from './tables/index.js';

/** Statements that are known to change no data. Any other is taken for a write. */
const HARMLESS_SQL = /^[\s(]*(select|show|start transaction|rollback)\b/i;

type LogWrite = (fields: object, message: string) => void;

/**
 * The database for a dry run: it reads, and logs each write in place of making it.
 * @internal
 */
export function dryDatabase(db: Database, log: LogWrite): Database {
  const releases = new WeakMap<DatabaseConnection, () => void>();
  const nothing = (): Promise<void> => Promise.resolve();
  const driver: Driver = {
    acquireConnection: () =>
      new Promise((resolve, reject) => {
        const lend = (real: Database): Promise<void> =>
          new Promise((release) => {
            const connection = dryConnection(real, log);
            releases.set(connection, release);
            resolve(connection);
          });
        db.connection().execute(lend).catch(reject);
      }),
    releaseConnection: (connection) => Promise.resolve(releases.get(connection)?.()),
    init: nothing,
    beginTransaction: nothing,
    commitTransaction: nothing,
    rollbackTransaction: nothing,
    destroy: nothing,
  };
  return databaseOn(driver, OlderSchema.of(db));
}

function dryConnection(real: Database, log: LogWrite): DatabaseConnection {
  return {
    executeQuery({ sql, parameters }) {
      if (HARMLESS_SQL.test(sql)) {
        // No live writer should have to wait for a shadow.
        const unlocked = sql.replace(/ for update\b.*$/i, '');
        return real.executeQuery(CompiledQuery.raw(unlocked, [...parameters]));
      }
      log({ statement: sql, parameters }, 'would write to SQL');
      return Promise.resolve({ rows: [], numAffectedRows: 0n, numChangedRows: 0n });
    },
    streamQuery() {
      throw new Error('a dry run cannot stream a query');
    },
  };
}
