// The one way to raise the revision of a resource whose rows in OVN carry it.
import { sql } from 'kysely';
import type { Database } from '../db/tables/index.js';
import type { StampOf } from '../resources/stamps.js';
import { lockByKey, updateByKey } from './by-key.js';

export interface Revisable {
  readonly id: string;
  readonly standard_attr_id: number;
  readonly revision_number: number;
}

/** Every change that Python makes to a resource writes one of the two rows that this locks. */
export async function lockResources(
  tx: Database,
  table: 'ports' | 'floatingips',
  ids: readonly string[],
): Promise<Revisable[]> {
  const rows = await lockByKey<Omit<Revisable, 'revision_number'>>(tx, table, { id: ids.toSorted() }, [
    'id',
    'standard_attr_id',
  ]);
  const attributes = await lockByKey<{ id: number; revision_number: number }>(
    tx,
    'standardattributes',
    { id: rows.map((row) => row.standard_attr_id) },
    ['id', 'revision_number'],
  );
  const revisions = new Map(attributes.map((row) => [row.id, row.revision_number]));
  return rows.map((row) => ({ ...row, revision_number: revisions.get(row.standard_attr_id) ?? 0 }));
}

/**
 * Records that these locked resources have changed, and returns the ids of those that keep their revision because
 * OVN has a later one. SQL is then an old copy. That gap is the only evidence of it, and all that protects OVN's newer rows.
 */
export async function revise(
  tx: Database,
  resources: readonly Revisable[],
  stampOf: StampOf,
): Promise<Set<string>> {
  const behind = new Set(
    resources.filter(({ id, revision_number }) => stampOf(id) > revision_number).map(({ id }) => id),
  );
  await raiseRevisions(
    tx,
    resources.filter(({ id }) => !behind.has(id)).map((each) => each.standard_attr_id),
  );
  return behind;
}

export async function revisePorts(tx: Database, ids: readonly string[], stampOf: StampOf): Promise<void> {
  await revise(tx, await lockResources(tx, 'ports', ids), stampOf);
}

/**
 * Python's ORM does this for every change (`RevisionPlugin`), and a racing Python writer retries because of it.
 * It does not look at OVN, so it suits trunks and segments. For ports, use `editPorts`.
 */
export async function raiseRevisions(
  transaction: Database,
  standardAttrIds: readonly number[],
): Promise<void> {
  const raised = sql`revision_number = revision_number + 1, updated_at = utc_timestamp()`;
  await updateByKey(transaction, 'standardattributes', { id: standardAttrIds }, raised);
}
