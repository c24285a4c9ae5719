import type { Database } from '../db/tables/index.js';
import { hasExtensionDriver, type Settings } from '../settings/index.js';
import type { PortState } from './port-state.js';

/** What an agent is told about a port that is bound to a segment, as in upstream's `_get_device_details`. */
export interface PortDetails {
  port_id: string;
  network_id: string;
  mac_address: string;
  admin_state_up: boolean;
  device_owner: string;
  network_type: string;
  segmentation_id: number | null;
  physical_network: string | null;
  mtu: number;
  fixed_ips: { subnet_id: string; ip_address: string }[];
  allowed_address_pairs: { mac_address: string; ip_address: string }[];
  port_security_enabled: boolean;
  qos_policy_id: string | null;
  qos_network_policy_id: string | null;
  profile: Readonly<Record<string, unknown>>;
  propagate_uplink_status: boolean;
}

/** By port id. Ports that are not bound to a segment are left out. @internal */
export async function readPortDetails(
  db: Database,
  settings: Settings,
  ports: readonly PortState[],
): Promise<Map<string, PortDetails>> {
  const ids = ports.map(({ id }) => id);
  const details = new Map<string, PortDetails>();
  if (ids.length === 0) return details;
  const [rows, addresses, pairs] = await Promise.all([
    db
      .selectFrom('ports')
      .innerJoin('networks', 'networks.id', 'ports.network_id')
      .innerJoin('networksegments as segment', 'segment.network_id', 'ports.network_id')
      .leftJoin('portsecuritybindings as security', 'security.port_id', 'ports.id')
      .leftJoin('portuplinkstatuspropagation as uplink', 'uplink.port_id', 'ports.id')
      .leftJoin('porttrusted', 'porttrusted.port_id', 'ports.id')
      .leftJoin('qos_port_policy_bindings as portQos', 'portQos.port_id', 'ports.id')
      .leftJoin('qos_network_policy_bindings as networkQos', 'networkQos.network_id', 'ports.network_id')
      .select(['ports.id', 'networks.mtu', 'segment.id as segmentId', 'segment.network_type'])
      .select(['segment.segmentation_id', 'segment.physical_network', 'security.port_security_enabled'])
      .select(['uplink.propagate_uplink_status', 'porttrusted.trusted'])
      .select(['portQos.policy_id as portPolicy', 'networkQos.policy_id as networkPolicy'])
      .where('ports.id', 'in', ids)
      .execute(),
    db.selectFrom('ipallocations').selectAll().where('port_id', 'in', ids).orderBy('ip_address').execute(),
    db.selectFrom('allowedaddresspairs').selectAll().where('port_id', 'in', ids).execute(),
  ]);

  const hasQos = hasExtensionDriver(settings, 'qos');
  const hasPortSecurity = hasExtensionDriver(settings, 'port_security');
  const hasUplinkStatus = hasExtensionDriver(settings, 'uplink_status_propagation');
  for (const { id, network_id, mac_address, admin_state_up, device_owner, binding } of ports) {
    const segmentId = binding?.levels.at(-1)?.segment_id;
    const row = rows.find((candidate) => candidate.id === id && candidate.segmentId === segmentId);
    if (!binding || !row) continue;
    details.set(id, {
      port_id: id,
      network_id,
      mac_address,
      admin_state_up,
      device_owner,
      network_type: row.network_type,
      segmentation_id: row.segmentation_id,
      physical_network: row.physical_network,
      mtu: row.mtu,
      fixed_ips: addresses
        .filter(({ port_id }) => port_id === id)
        .map(({ subnet_id, ip_address }) => ({ subnet_id, ip_address })),
      allowed_address_pairs: pairs
        .filter(({ port_id }) => port_id === id)
        .map((pair) => ({ mac_address: pair.mac_address, ip_address: pair.ip_address })),
      port_security_enabled: !hasPortSecurity || row.port_security_enabled !== 0,
      qos_policy_id: hasQos ? row.portPolicy : null,
      qos_network_policy_id: hasQos ? row.networkPolicy : null,
      profile: { ...binding.profile, ...(row.trusted !== null && { trusted: row.trusted !== 0 }) },
      propagate_uplink_status: hasUplinkStatus && row.propagate_uplink_status !== 0,
    });
  }
  return details;
}
