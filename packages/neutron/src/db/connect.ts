import { resolveSqlConnection } from '@ovnkeeper/oslo-config';
import type { Settings } from '../settings/index.js';
import { databaseOn } from './dialect.js';
import { addressOf } from './errors.js';
import { Pool } from './pool.js';
import { checkSchema } from './schema-check.js';
import type { Database } from './tables/index.js';

export interface ConnectOptions {
  /** A statement fails when the server has been silent for this long. The default outlasts a lock wait. */
  silenceLimitMs?: number;
  /** Replaces the URL's `connect_timeout`. */
  connectTimeoutMs?: number;
}

/**
 * Connects to the database that `[database]` names, and checks that its schema is a known one.
 * It tries once, and throws a `DatabaseError`. Lost connections are replaced later. End it with `destroy()`.
 */
export async function connectDatabase(
  { database: section }: Pick<Settings, 'database'>,
  { silenceLimitMs = 60_000, connectTimeoutMs }: ConnectOptions = {},
): Promise<Database> {
  const target = { ...(await resolveSqlConnection(section)), ...(connectTimeoutMs && { connectTimeoutMs }) };
  // As in SQLAlchemy, a size of 0 and a negative overflow or age mean no limit.
  const idle = section.max_pool_size > 0 ? section.max_pool_size : Infinity;
  const pool = new Pool(
    { target, silenceLimitMs, sqlMode: section.mysql_sql_mode, wsrepSyncWait: section.mysql_wsrep_sync_wait },
    {
      idle,
      busy: section.max_overflow < 0 ? Infinity : idle + section.max_overflow,
      ageMs: section.connection_recycle_time < 0 ? Infinity : section.connection_recycle_time * 1000,
    },
  );
  const db = databaseOn(pool);
  try {
    await checkSchema(db, {
      description: `database ${JSON.stringify(target.database)} at ${addressOf(target)}`,
    });
    return db;
  } catch (error) {
    await db.destroy();
    throw error;
  }
}
