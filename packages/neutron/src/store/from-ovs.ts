// The writes of upstream's `migrate_neutron_database_to_ovn`.
import { toJsonColumn } from '../db/json-column.js';
import type { Database } from '../db/tables/index.js';
import { raiseRevisions } from './revise.js';

export async function convertSegment(tx: Database, id: string): Promise<void> {
  const segment = await tx
    .selectFrom('networksegments')
    .select(['segmentation_id as vni', 'standard_attr_id'])
    .where('id', '=', id)
    .where('network_type', '=', 'vxlan')
    .forUpdate()
    .executeTakeFirst();
  if (!segment) return;
  await tx.updateTable('networksegments').set({ network_type: 'geneve' }).where('id', '=', id).execute();
  await tx
    .updateTable('ml2_geneve_allocations')
    .set({ allocated: 1 })
    .where('geneve_vni', '=', segment.vni)
    .execute();
  await tx
    .updateTable('ml2_vxlan_allocations')
    .set({ allocated: 0 })
    .where('vxlan_vni', '=', segment.vni)
    .execute();
  await raiseRevisions(tx, [segment.standard_attr_id]);
}

export async function setBindingColumn(
  tx: Database,
  { portId, host }: { portId: string; host: string },
  column: 'vif_details' | 'profile',
  value: object,
): Promise<void> {
  await tx
    .updateTable('ml2_port_bindings')
    .set(column, toJsonColumn(value))
    .where('port_id', '=', portId)
    .where('host', '=', host)
    .execute();
}

export async function giveRoutersToOvn(tx: Database, provider: string): Promise<void> {
  await tx
    .updateTable('providerresourceassociations')
    .set({ provider_name: 'ovn' })
    .where('provider_name', '=', provider)
    .execute();
}
