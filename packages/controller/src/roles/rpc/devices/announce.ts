import { readPortDetails, type PortChange } from '@ovnkeeper/neutron';
import type { RpcClient } from '@ovnkeeper/oslo-messaging';
import type { Context } from '../../../context.js';

export const PORT_UPDATE_TOPIC = 'q-agent-notifier-port-update';

/**
 * Tells agents of the ports that were bound to another host, as Neutron does. It never tells them of
 * a status: they would ask for the details again, which changes the status again.
 */
export async function announceMoves(
  { db, settings }: Context,
  agents: RpcClient,
  changes: readonly PortChange[],
): Promise<void> {
  const moved = changes.filter(({ before, after }) => before.binding?.host !== after.binding?.host);
  const ports = moved.map(({ after }) => after);
  const detailsById = await readPortDetails(db, settings, ports);
  for (const { id, device_id, status, revision_number, binding } of ports) {
    const details = detailsById.get(id);
    if (!details || !binding) continue;
    const {
      port_id: _,
      mtu: __,
      network_type,
      segmentation_id,
      physical_network,
      profile,
      ...shared
    } = details;
    const port = {
      ...shared,
      id,
      device_id,
      status,
      revision_number,
      'binding:host_id': binding.host,
      'binding:vnic_type': binding.vnic_type,
      'binding:vif_type': binding.vif_type,
      'binding:vif_details': binding.vif_details,
      'binding:profile': profile,
    };
    await agents.fanout('port_update', { port, network_type, segmentation_id, physical_network });
  }
}
