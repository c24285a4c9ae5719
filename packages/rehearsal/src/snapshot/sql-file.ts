// One moment of the tables that ovnkeeper reads, as a dump. Other plugins' tables, with their secrets, stay behind.
import { inSnapshot, type Database } from '@ovnkeeper/neutron';
import { sql } from 'kysely';
import { escape } from 'mysql2';
import { namesSecret, withoutSecretValues } from './secrets.js';

const ROWS_PER_STATEMENT = 500;
/** Drivers and agents put what they like into these. */
const FREE_COLUMNS = new Set(['configurations', 'profile', 'vif_details']);
const HEAD =
  "SET NAMES utf8mb4;\nSET TIME_ZONE='+00:00';\nSET FOREIGN_KEY_CHECKS=0;\nSET @OLD_SQL_MODE=@@SQL_MODE, SQL_MODE='NO_AUTO_VALUE_ON_ZERO';\n";
const FOOT = 'SET SQL_MODE=@OLD_SQL_MODE;\n';

/** `at` is by the database's clock. */
export function readSql(
  db: Database,
  wanted: ReadonlySet<string>,
  signal: AbortSignal | undefined,
): Promise<{ at: number; bytes: Buffer[] }> {
  return inSnapshot(db, async (snapshot, at) => {
    const { rows } = await sql<Record<string, string>>`show tables`.execute(snapshot);
    const bytes = [Buffer.from(HEAD)];
    for (const table of rows
      .flatMap((row) => Object.values(row))
      .filter((name) => wanted.has(name))
      .sort()) {
      signal?.throwIfAborted();
      for await (const statement of statementsOf(snapshot, table)) bytes.push(Buffer.from(`${statement};\n`));
    }
    return { at, bytes: [...bytes, Buffer.from(FOOT)] };
  });
}

async function* statementsOf(db: Database, table: string): AsyncGenerator<string> {
  const definition = await sql<{ 'Create Table': string }>`show create table ${sql.id(table)}`.execute(db);
  yield definition.rows[0]?.['Create Table'] ?? '';
  const { rows } = await sql<Record<string, unknown>>`select * from ${sql.id(table)}`.execute(db);
  for (let start = 0; start < rows.length; start += ROWS_PER_STATEMENT) {
    const tuples = rows
      .slice(start, start + ROWS_PER_STATEMENT)
      .map((row) => `(${Object.entries(row).map(literal).join()})`);
    yield `INSERT INTO \`${table}\` VALUES\n${tuples.join(',\n')}`;
  }
}

function literal([column, value]: [string, unknown]): string {
  if (value instanceof Date) return `'${value.toISOString().slice(0, -1).replace('T', ' ')}'`;
  if (typeof value !== 'string' && !Buffer.isBuffer(value))
    // The driver parses a JSON column.
    return typeof value === 'object' && value !== null
      ? literal([column, JSON.stringify(value)])
      : escape(value as number | null);
  if (namesSecret(column)) return "''";
  return escape(typeof value === 'string' && FREE_COLUMNS.has(column) ? withoutSecretValues(value) : value);
}
