// The rows that Neutron's API would write for each change to a metadata port.
import { randomBytes, randomUUID } from 'node:crypto';
import { sql } from 'kysely';
import type { Database } from '../db/tables/index.js';
import { deviceOwner } from '../resources/names.js';
import type { Network, Subnet } from '../resources/records.js';
import { hasExtensionDriver, type Settings } from '../settings/index.js';
import { macUnder } from '../resources/addresses.js';
import { allocate, release } from './ipam.js';
import type { Need } from '../repairs/metadata-needs.js';
import { revisePorts } from './revise.js';

/** Returns the id of the port that it wrote. */
export async function meetNeed(
  tx: Database,
  need: Need,
  network: Network,
  settings: Settings,
): Promise<string> {
  switch (need.kind) {
    case 'createPort':
      return createPort(tx, network, need, settings);
    case 'addAddress':
      if (!(await allocate(tx, need.port, need.subnet)))
        throw new Error(`subnet ${need.subnet.id} has no free address`);
      await revisePorts(tx, [need.port.id]);
      return need.port.id;
    case 'releaseAddress':
      await release(tx, need.fixedIp);
      await revisePorts(tx, [need.port.id]);
      return need.port.id;
    case 'deletePort':
      for (const fixedIp of need.port.fixedIps) await release(tx, fixedIp);
      await deletePort(tx, need.port.id);
      await recountQuota(tx, need.port.projectId);
      return need.port.id;
  }
}

async function createPort(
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
  await tx
    .insertInto('ovn_revision_numbers')
    .values({
      standard_attr_id,
      resource_uuid: port.id,
      resource_type: 'ports',
      revision_number: -1,
      created_at: now,
    })
    .execute();
  // A subnet that has no address to give is reported by the plan, and must not cost the others theirs.
  for (const subnet of subnets) await allocate(tx, port, subnet);
  await recountQuota(tx, network.projectId);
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

/** The rest follows by cascade, and the port's revision row becomes a tombstone. */
async function deletePort(tx: Database, id: string): Promise<void> {
  const port = await tx
    .selectFrom('ports')
    .select('standard_attr_id')
    .where('id', '=', id)
    .executeTakeFirstOrThrow();
  await tx.deleteFrom('ports').where('id', '=', id).execute();
  await tx.deleteFrom('standardattributes').where('id', '=', port.standard_attr_id).execute();
}

async function recountQuota(tx: Database, projectId: string): Promise<void> {
  await tx
    .updateTable('quotausages')
    .set({ dirty: 1 })
    .where('project_id', '=', projectId)
    .where('resource', '=', 'port')
    .execute();
}
