import type { Database } from '../db/tables/index.js';
import { release } from './ipam.js';

/** Frees its addresses too. The rest follows by cascade, and the port's revision row becomes a tombstone. */
export async function deletePort(tx: Database, id: string): Promise<void> {
  const port = await tx
    .selectFrom('ports')
    .select(['standard_attr_id', 'project_id'])
    .where('id', '=', id)
    .executeTakeFirstOrThrow();
  const fixedIps = await tx
    .selectFrom('ipallocations')
    .select(['ip_address as address', 'subnet_id as subnetId'])
    .where('port_id', '=', id)
    .execute();
  for (const fixedIp of fixedIps) await release(tx, fixedIp);
  await tx.deleteFrom('ports').where('id', '=', id).execute();
  await tx.deleteFrom('standardattributes').where('id', '=', port.standard_attr_id).execute();
  await recountPortQuota(tx, port.project_id ?? '');
}

/** Upstream: `TrackedResource.mark_dirty`. */
export async function recountPortQuota(tx: Database, projectId: string): Promise<void> {
  await tx
    .updateTable('quotausages')
    .set({ dirty: 1 })
    .where('project_id', '=', projectId)
    .where('resource', '=', 'port')
    .execute();
}
