import { sql } from 'kysely';
import {
  DatabaseError,
  describeNode,
  errorNumber,
  firstLine,
  LOCK_WAIT_TIMEOUT,
  NodeError,
  READ_ONLY,
} from './errors.js';
import { checkSchema } from './schema-check.js';
import type { Database } from './tables/index.js';

export interface DatabaseProblem {
  readonly kind: 'unreachable' | 'refused' | 'schema' | 'read-only' | 'not-primary' | 'paused';
  /** One line, with no secret. */
  readonly message: string;
}

export interface ProbeOptions {
  /** Whether the server must accept writes. The default is true. Nothing is written either way. */
  writes?: boolean;
  /** The default is 15 s. */
  timeoutMs?: number;
  /** @internal The columns are listed again only if their checksum or the release has changed. */
  isRepeated?: boolean;
}

/** Says why the database cannot be used, if it cannot. It never throws. */
export async function probeDatabase(
  db: Database,
  { writes = true, timeoutMs = 15_000, isRepeated = false }: ProbeOptions = {},
): Promise<DatabaseProblem | undefined> {
  let ifStuck: DatabaseProblem = { kind: 'unreachable', message: "Neutron's database does not answer" };
  const examine = async (): Promise<DatabaseProblem | undefined> => {
    try {
      // A Galera node answers this in any state. The reads that follow fail alike for several.
      const { rows } = await sql<{ Value: string }>`show status like 'wsrep_cluster_status'`.execute(db);
      const kind = rows[0]?.Value.toLowerCase() === 'non-primary' ? 'not-primary' : 'paused';
      ifStuck = { kind, message: describeNode(kind) };
      await checkSchema(db, { isRepeated });
      if (writes) await checkWritable(db);
      return kind === 'not-primary' ? ifStuck : undefined;
    } catch (error) {
      const isNodeError = error instanceof NodeError;
      if (errorNumber(isNodeError ? error.cause : error) === LOCK_WAIT_TIMEOUT) return ifStuck;
      const reason = error instanceof DatabaseError ? error.reason : 'refused';
      return { kind: isNodeError ? error.state : reason, message: firstLine(error) };
    }
  };
  return new Promise((resolve) => {
    const timer = setTimeout(() => resolve(ifStuck), timeoutMs).unref();
    void examine()
      .then(resolve)
      .finally(() => clearTimeout(timer));
  });
}

/** In a transaction, which a proxy that splits reads from writes sends to the writer. */
function checkWritable(db: Database): Promise<void> {
  return db.transaction().execute(async (transaction) => {
    // It locks no row, but is refused or held up wherever a write would be.
    await sql`select 1 from ovn_hash_ring limit 0 for update`.execute(transaction);
    const { rows } = await sql<{ value: number | string }>`select @@read_only as value`.execute(transaction);
    // An administrator's account may write to a replica. Failing as others do also ends the pool's sessions.
    if (!['0', 'OFF'].includes(String(rows[0]?.value)))
      await sql`signal sqlstate 'HY000' set mysql_errno = ${READ_ONLY}`.execute(transaction);
  });
}
