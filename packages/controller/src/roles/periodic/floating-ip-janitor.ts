// Neutron creates a floating IP in three steps: a port whose device is PENDING, the floating IP, and
// then the port's real device id. An API worker that dies between them leaves the port behind.
import { inTransaction, raiseRevisions, type Database } from '@ovnkeeper/neutron';
import type { Turn } from '../../context.js';
import type { Controller } from '../../controller.js';
import { timedJob } from '../../timed-job.js';

const PENDING = { device_id: 'PENDING', device_owner: 'network:floatingip' } as const;

/** A port is touched only when it was seen PENDING a whole interval ago: it may just be in the making. */
export function floatingIpJanitor(everyMs = 300_000): Controller {
  let firstSeen = new Map<string, number>();
  return timedJob({ name: 'floating-ip-janitor', everyMs }, async (turn) => {
    const pending = await turn.db
      .selectFrom('ports')
      .select('id')
      .where((where) => where.and(PENDING))
      .execute();
    const now = performance.now();
    firstSeen = new Map(pending.map(({ id }) => [id, firstSeen.get(id) ?? now]));
    for (const [portId, seenAt] of firstSeen) {
      if (now - seenAt < everyMs) continue;
      await tidy(portId, turn).catch((err: unknown) =>
        turn.logger.warn({ err, portId }, 'cannot tidy the port of an unfinished floating IP'),
      );
    }
  });
}

async function tidy(portId: string, { db, settings, logger }: Turn): Promise<void> {
  const outcome = await inTransaction(db, async (transaction) => {
    // Deleting the port would take a floating IP with it. This lock keeps one from being added.
    const port = await transaction
      .selectFrom('ports')
      .select('standard_attr_id')
      .where((where) => where.and({ ...PENDING, id: portId }))
      .forUpdate()
      .executeTakeFirst();
    if (!port) return undefined;
    const floatingIp = await transaction
      .selectFrom('floatingips')
      .select('id')
      .where('floating_port_id', '=', portId)
      .executeTakeFirst();

    if (floatingIp) {
      await transaction
        .updateTable('ports')
        .set({ device_id: floatingIp.id })
        .where('id', '=', portId)
        .execute();
      await raiseRevisions(transaction, [port.standard_attr_id]);
      return "gave a floating IP's port its device id";
    }
    if (settings.DEFAULT.ipam_driver !== 'internal') {
      return 'a port has no floating IP; delete it through the API, so that the IPAM driver frees its address';
    }
    await freeAddresses(transaction, portId);
    // The port, and all that belongs to it, goes with this row.
    await transaction.deleteFrom('standardattributes').where('id', '=', port.standard_attr_id).execute();
    return 'deleted a port whose floating IP was never created';
  });
  if (outcome) logger.warn({ portId }, outcome);
}

async function freeAddresses(transaction: Database, portId: string): Promise<void> {
  const addresses = await transaction
    .selectFrom('ipallocations')
    .innerJoin('ipamsubnets', 'ipamsubnets.neutron_subnet_id', 'ipallocations.subnet_id')
    .select(['ipallocations.ip_address', 'ipamsubnets.id as ipam_subnet_id'])
    .where('ipallocations.port_id', '=', portId)
    .execute();
  for (const address of addresses) {
    await transaction
      .deleteFrom('ipamallocations')
      .where((where) => where.and(address))
      .execute();
  }
}
