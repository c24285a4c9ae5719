import { sql } from 'kysely';
import { knownReleases, newestRelease } from '../releases/catalog.js';
import type { Release } from '../releases/release.js';
import { noteApiWorkers } from './api-workers.js';
import { DatabaseError, errorNumber } from './errors.js';
import { OlderSchema } from './older-schema.js';
import { tables, type Database } from './tables/index.js';

/** No known release has added to alembic's contract branch. */
const CONTRACT_HEAD = '5c85685d616d';
const ANY_DATABASE = "Neutron's database";
/** A column or a table is unknown, may not be read, or was altered during the transaction. */
const SIGNS_OF_CHANGE = new Set([1054, 1146, 1142, 1143, 1412]);

/** The handles whose last check passed. Their columns, which are slow to list, are taken on trust. */
const passed = new WeakMap<Database, { release: Release; checksum: string | undefined }>();

/** Runs `work`, which must call `checkHeads` in its transaction. The columns are checked when in doubt. */
export async function withKnownSchema<Result>(db: Database, work: () => Promise<Result>): Promise<Result> {
  if (!passed.has(db)) await checkSchema(db);
  try {
    return await work();
  } catch (error) {
    if (error instanceof DatabaseError && error.reason === 'schema') passed.delete(db);
    else if (SIGNS_OF_CHANGE.has(errorNumber(error))) await checkSchema(db);
    throw error;
  }
}

/** With `lock`, the heads cannot change before the commit, and the transaction's snapshot is not taken yet. */
export async function checkHeads(
  db: Database,
  { lock = false, description = ANY_DATABASE } = {},
): Promise<Release> {
  const query = db.selectFrom('alembic_version').select('version_num');
  const versions = await (lock ? query.modifyEnd(sql`lock in share mode`) : query).execute();
  const heads = versions.map((row) => row.version_num).toSorted();
  const release = knownReleases.findLast(
    ({ head }) => heads.join() === [CONTRACT_HEAD, head].toSorted().join(),
  );
  if (release) {
    const plugin = OlderSchema.of(db);
    if (plugin) plugin.release = release;
    return release;
  }
  throw new DatabaseError(
    'schema',
    `${description} has a Neutron schema that is not known: its alembic heads are ${JSON.stringify(heads)}, ` +
      `which no release from ${knownReleases[0]?.name} to ${newestRelease.name} has once its migrations are done`,
  );
}

/** Another release may mean something else by the same rows, so only a known schema is read. */
export async function checkSchema(
  db: Database,
  { description = ANY_DATABASE, isRepeated = false } = {},
): Promise<void> {
  try {
    const before = passed.get(db);
    const checksum = isRepeated ? await checksumOfColumns(db) : undefined;
    const isSame = isRepeated && checksum === before?.checksum && (await checkHeads(db)) === before?.release;
    if (!isSame) passed.set(db, { release: await checkHeadsAndColumns(db, description), checksum });
    await noteApiWorkers(db);
  } catch (error) {
    passed.delete(db);
    throw error;
  }
}

const columnName = sql`concat(table_name, '.', column_name)`;
const ourColumns = sql`information_schema.columns where table_schema = database() and table_name in (${Object.keys(tables)})`;

/** One row in place of a thousand. */
async function checksumOfColumns(db: Database): Promise<string> {
  const { rows } = await sql<{
    sum: string;
  }>`select sum(crc32(${columnName})) as sum from ${ourColumns}`.execute(db);
  return String(rows[0]?.sum);
}

async function checkHeadsAndColumns(db: Database, description: string): Promise<Release> {
  const refuse = (why: string): DatabaseError => new DatabaseError('schema', `${description} ${why}`);
  const { rows } = await sql<{ name: string }>`select ${columnName} as name from ${ourColumns}`.execute(db);
  const present = new Set(rows.map((row) => row.name));
  if (!present.has('alembic_version.version_num') || !rows.some((row) => row.name.startsWith('networks.')))
    throw refuse(
      "does not hold Neutron's tables, or its user may not read them; check [database] connection",
    );

  const release = await checkHeads(db, { description });
  const { lacksInSchema } = release;

  const missing = Object.entries(tables)
    .filter(([table]) => !lacksInSchema.includes(table))
    .flatMap(([table, columns]) => Object.keys(columns).map((column) => `${table}.${column}`))
    .filter((name) => !present.has(name) && !lacksInSchema.includes(name));
  if (missing.length > 0) {
    const more = missing.length > 1 ? ` and ${missing.length - 1} more` : '';
    throw refuse(
      `has a Neutron schema that is not known: column ${missing[0]}${more} cannot be found or read`,
    );
  }
  return release;
}
