import { sql } from 'kysely';
import { DatabaseError } from './errors.js';
import { tables, type Database } from './tables/index.js';

/** The heads of Neutron 2026.2's migrations: contract and expand. */
const KNOWN_HEADS = ['5c85685d616d', 'c7f8d9e0f1a2'];

/** Another release may mean something else by the same rows, so only a known schema is read. */
export async function checkSchema(db: Database, description: string): Promise<void> {
  const refuse = (why: string): DatabaseError => new DatabaseError('schema', `${description} ${why}`);
  const { rows } = await sql<{ name: string }>`
    select concat(table_name, '.', column_name) as name from information_schema.columns
    where table_schema = database() and table_name in (${Object.keys(tables)})`.execute(db);
  const present = new Set(rows.map((row) => row.name));
  if (!present.has('alembic_version.version_num') || !rows.some((row) => row.name.startsWith('networks.')))
    throw refuse(
      "does not hold Neutron's tables, or its user may not read them; check [database] connection",
    );

  const versions = await db
    .selectFrom('alembic_version')
    .select('version_num')
    .orderBy('version_num')
    .execute();
  const heads = versions.map((row) => row.version_num);
  if (heads.join() !== KNOWN_HEADS.join())
    throw refuse(
      `has a Neutron schema that is not known: its alembic heads are ${JSON.stringify(heads)}, ` +
        `and those of the supported release, 2026.2, are ${JSON.stringify(KNOWN_HEADS)}`,
    );

  const missing = Object.entries(tables)
    .flatMap(([table, columns]) => Object.keys(columns).map((column) => `${table}.${column}`))
    .filter((name) => !present.has(name));
  if (missing.length > 0) {
    const more = missing.length > 1 ? ` and ${missing.length - 1} more` : '';
    throw refuse(
      `has a Neutron schema that is not known: column ${missing[0]}${more} cannot be found or read`,
    );
  }
}
