import { setTimeout as sleep } from 'node:timers/promises';
import { sql } from 'kysely';
import { noteApiWorkers } from './api-workers.js';
import { errorNumber } from './errors.js';
import { checkHeads, withKnownSchema } from './schema-check.js';
import type { Database } from './tables/index.js';

/** Runs `read` against one moment of the database. `now` is that moment, in ms by the database's clock. @internal */
export function inSnapshot<Result>(
  db: Database,
  read: (snapshot: Database, now: number) => Promise<Result>,
): Promise<Result> {
  const readSnapshot = async (connection: Database): Promise<Result> => {
    // Connections are opened with REPEATABLE READ. A plain START would take its view at the first read.
    await sql`start transaction with consistent snapshot, read only`.execute(connection);
    try {
      const { rows } = await sql<{ now: Date }>`select utc_timestamp(3) as now`.execute(connection);
      await checkHeads(connection);
      await noteApiWorkers(connection);
      return await read(connection, Number(rows[0]?.now));
    } finally {
      // Nothing was written, and a lost connection must not hide the error of the read.
      await sql`rollback`.execute(connection).catch(() => {});
    }
  };
  return withKnownSchema(db, () => db.connection().execute(readSnapshot));
}

const ATTEMPTS = 8;
const FIRST_PAUSE_MS = 10;

/** A deadlock (also Galera's refused commit), a lock wait that timed out, a row changed since the snapshot. */
const RETRIABLE_ERRORS = new Set([1213, 1205, 1020]);

/**
 * Runs `work` in a transaction, again after a deadlock. It must have no effect outside the database, and wait
 * for nothing else: the server ends a transaction that is idle for 10 s. An unknown schema is a `DatabaseError`.
 */
export async function inTransaction<Result>(
  db: Database,
  work: (transaction: Database) => Promise<Result>,
): Promise<Result> {
  const checkedWork = async (transaction: Database): Promise<Result> => {
    await checkHeads(transaction, { lock: true });
    return work(transaction);
  };
  for (let attempt = 1; ; attempt++) {
    try {
      return await withKnownSchema(db, () => db.transaction().execute(checkedWork));
    } catch (error) {
      if (attempt === ATTEMPTS || !RETRIABLE_ERRORS.has(errorNumber(error))) throw error;
      await sleep(Math.random() * FIRST_PAUSE_MS * 2 ** attempt);
    }
  }
}

export function isDuplicateKey(error: unknown): boolean {
  return errorNumber(error) === 1062;
}
