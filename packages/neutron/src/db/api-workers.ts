import { sql } from 'kysely';
import type { Evidence } from '../releases/infer.js';
import { OlderSchema, schemaOf } from './older-schema.js';
import type { Database } from './tables/index.js';

/** The group in which Neutron's API workers divide OVSDB events among themselves. */
export const PYTHON_RING_GROUP = 'mechanism_driver';
/** Ends the hostname of our own nodes in the ring. */
export const OWN_NODE_SUFFIX = ':ovnkeeper';

/** Reads Python's rows in the ring for `evidenceIn`, where their ids can tell the schema's release from an older one. */
export async function noteApiWorkers(db: Database): Promise<void> {
  const state = OlderSchema.of(db);
  if (!state?.release.traits.ringIdsFromPid) return;
  const rows = await db
    .selectFrom('ovn_hash_ring')
    .select(['node_uuid as id', 'group_name as group', 'hostname as host'])
    .select(sql<number>`timestampdiff(second, updated_at, utc_timestamp())`.as('age'))
    .where('group_name', '=', PYTHON_RING_GROUP)
    .execute();
  state.workers = rows
    .filter(({ host }) => !host.endsWith(OWN_NODE_SUFFIX))
    .map(({ age, ...row }) => ({ ...row, isLive: age <= state.release.traits.ringExpirySeconds }));
}

/** What SQL said of the running code, at the last snapshot or check. */
export function evidenceIn(db: Database): Pick<Evidence, 'schema' | 'workers'> {
  return { schema: schemaOf(db), workers: OlderSchema.of(db)?.workers };
}
