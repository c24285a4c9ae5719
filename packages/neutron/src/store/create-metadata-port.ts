import { randomBytes, randomUUID } from 'node:crypto';
import { sql } from 'kysely';
import type { Database } from '../db/tables/index.js';
import { deviceOwner } from '../resources/names.js';
import type { Network, Subnet } from '../resources/records.js';
import { hasExtensionDriver, type Settings } from '../settings/index.js';
import { macUnder } from '../resources/addresses.js';
import { recountPortQuota } from './delete-port.js';
import { allocate } from './ipam.js';
import { startRevisionRows } from './revisions.js';

/** Writes the rows that upstream's `create_metadata_port` leads to, and returns the port's id. */
export async function createMetadataPort(
  tx: Database,
  network: Network,
  { deviceId, subnets }: { deviceId: string; subnets: readonly Subnet[] },
  settings: Settings,
): Promise<string> {
  const port = { id: randomUUID(), mac: macUnder(settings.DEFAULT.base_mac, randomBytes(3)) };
  const now = sql<Date>`utc_timestamp()`;
  const { insertId } = await tx
    .insertInto('standardattributes')
    .values({ resource_type: 'ports', created_at: now, updated_at: now, description: '', revision_number: 1 })
    .executeTakeFirstOrThrow();
  const standard_attr_id = Number(insertId);
  await tx
    .insertInto('ports')
    .values({
      id: port.id,
      project_id: network.projectId,
      name: '',
      network_id: network.id,
      mac_address: port.mac,
      admin_state_up: 1,
      status: 'DOWN',
      device_id: deviceId,
      device_owner: deviceOwner.distributed,
      standard_attr_id,
      ip_allocation: subnets.length > 0 ? 'immediate' : 'none',
    })
    .execute();
  await insertExtensions(tx, port.id, network, settings);
  await startRevisionRows(tx, [{ type: 'ports', id: port.id, standard_attr_id }]);
  // A subnet that has no address to give is reported by the plan, and must not cost the others theirs.
  for (const subnet of subnets) await allocate(tx, port, subnet);
  await recountPortQuota(tx, network.projectId);
  return port.id;
}

async function insertExtensions(
  tx: Database,
  port_id: string,
  network: Network,
  settings: Settings,
): Promise<void> {
  await tx.insertInto('ml2_port_bindings').values({ port_id, vif_type: 'unbound' }).execute();
  if (hasExtensionDriver(settings, 'port_security'))
    await tx.insertInto('portsecuritybindings').values({ port_id, port_security_enabled: 0 }).execute();
  if (hasExtensionDriver(settings, 'uplink_status_propagation'))
    await tx
      .insertInto('portuplinkstatuspropagation')
      .values({ port_id, propagate_uplink_status: 1 })
      .execute();
  if (network.pvlan)
    await tx.insertInto('portpvlan').values({ port_id, pvlan_type: 'promiscuous' }).execute();
}
