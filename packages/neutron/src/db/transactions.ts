import { setTimeout as sleep } from 'node:timers/promises';
import { sql } from 'kysely';
import { errorNumber } from './errors.js';
import type { Database } from './tables/index.js';

/** Runs `read` against one moment of the database. `now` is that moment, in ms by the database's clock. */
export function inSnapshot<Result>(
  db: Database,
  read: (snapshot: Database, now: number) => Promise<Result>,
): Promise<Result> {
  return db.connection().execute(async (connection) => {
    // Connections are opened with REPEATABLE READ. A plain START would take its view at the first read.
    await sql`start transaction with consistent snapshot, read only`.execute(connection);
    try {
      const { rows } = await sql<{ now: Date }>`select utc_timestamp(3) as now`.execute(connection);
      return await read(connection, Number(rows[0]?.now));
    } finally {
      // Nothing was written, and a lost connection must not hide the error of the read.
      await sql`rollback`.execute(connection).catch(() => {});
    }
  });
}

const ATTEMPTS = 8;
const FIRST_PAUSE_MS = 10;

/** A deadlock (also Galera's refused commit), a lock wait that timed out, a row changed since the snapshot. */
const RETRIABLE_ERRORS = new Set([1213, 1205, 1020]);

/** Runs `work` in a transaction, again after a deadlock. It must have no effect outside the database. */
export async function inTransaction<Result>(
  db: Database,
  work: (transaction: Database) => Promise<Result>,
): Promise<Result> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await db.transaction().execute(work);
    } catch (error) {
      if (attempt === ATTEMPTS || !RETRIABLE_ERRORS.has(errorNumber(error))) throw error;
      await sleep(Math.random() * FIRST_PAUSE_MS * 2 ** attempt);
    }
  }
}

export function isDuplicateKey(error: unknown): boolean {
  return errorNumber(error) === 1062;
}
