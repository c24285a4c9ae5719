import { rowsWhere, type Selection } from '../db/bulk.js';
import type { Reader } from './resources.js';
import { deviceOwner } from './names.js';
import type { Network, Subnet } from './records.js';
import type { Settings } from '../settings/index.js';
import { metadataDeviceId } from './port-kinds.js';
import { hasSwitchPerSegment } from './switch-layout.js';

/** The `device_id` of the metadata port that serves a subnet. */
export function metadataDeviceOf(subnet: Subnet, network: Network, settings: Settings): string {
  return metadataDeviceId((hasSwitchPerSegment(network, settings) && subnet.segmentId) || network.id);
}

/** By subnet id, where its instances reach the metadata service. There is one address unless ports are surplus. */
export async function loadMetadataAddresses(
  networkIds: Selection,
  { sql, settings, resources }: Reader,
): Promise<Map<string, string[]>> {
  const addresses = new Map<string, string[]>();
  if (!settings.ovn.ovn_metadata_enabled) return addresses;
  const query = sql
    .selectFrom('ports')
    .innerJoin('ipallocations', 'ipallocations.port_id', 'ports.id')
    .select(['device_id', 'subnet_id', 'ip_address'])
    .where('device_owner', '=', deviceOwner.distributed)
    .orderBy('standard_attr_id')
    .orderBy('ip_address');
  for (const row of await rowsWhere(query, 'ports.network_id', networkIds)) {
    const subnet = resources.subnets.get(row.subnet_id);
    if (subnet && row.device_id === metadataDeviceOf(subnet, resources.network(subnet.networkId), settings))
      addresses.set(subnet.id, [...(addresses.get(subnet.id) ?? []), row.ip_address]);
  }
  return addresses;
}
