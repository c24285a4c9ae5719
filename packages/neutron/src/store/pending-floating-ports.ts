// Neutron creates a floating IP in three steps: a port whose device is PENDING, the floating IP, and then the
// port's real device id. An API worker that dies between them leaves the port behind.
import type { Database } from '../db/tables/index.js';
import { inTransaction } from '../db/transactions.js';
import { deviceOwner } from '../resources/names.js';
import type { Settings } from '../settings/index.js';
import { deletePort } from './delete-port.js';
import { raiseRevisions } from './revise.js';

const PENDING = { device_id: 'PENDING', device_owner: deviceOwner.floatingIp } as const;

/** @internal */
export async function listPendingFloatingPorts(db: Database): Promise<string[]> {
  const rows = await db
    .selectFrom('ports')
    .select('id')
    .where((where) => where.and(PENDING))
    .execute();
  return rows.map(({ id }) => id);
}

/** Upstream: `L3_NAT_dbonly_mixin._fix_or_kill_floating_port`. Undefined if the port is no longer PENDING. @internal */
export function tidyPendingFloatingPort(
  db: Database,
  settings: Settings,
  portId: string,
): Promise<'finished' | 'deleted' | 'foreign address' | undefined> {
  return inTransaction(db, async (tx) => {
    // Deleting the port would take a floating IP with it. This lock keeps one from being added.
    const port = await tx
      .selectFrom('ports')
      .select('standard_attr_id')
      .where((where) => where.and({ ...PENDING, id: portId }))
      .forUpdate()
      .executeTakeFirst();
    if (!port) return undefined;
    const floatingIp = await tx
      .selectFrom('floatingips')
      .select('id')
      .where('floating_port_id', '=', portId)
      .executeTakeFirst();
    if (floatingIp) {
      await tx.updateTable('ports').set({ device_id: floatingIp.id }).where('id', '=', portId).execute();
      // Such a port has no row in OVN.
      await raiseRevisions(tx, [port.standard_attr_id]);
      return 'finished';
    }
    if (settings.DEFAULT.ipam_driver !== 'internal') return 'foreign address';
    await deletePort(tx, portId);
    return 'deleted';
  });
}
