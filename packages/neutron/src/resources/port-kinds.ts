// What a port's owner and name say about it.
import { deviceOwner } from './names.js';
import type { Port } from './records.js';
import { hasExtensionDriver, type Settings } from '../settings/index.js';

type Device = Pick<Port, 'deviceOwner' | 'deviceId'>;

const METADATA_PREFIX = 'ovnmeta-';

/** `id` is that of the network, or of a segment that has its own switch. */
export function metadataDeviceId(id: string): string {
  return METADATA_PREFIX + id;
}

export function isMetadataPort(port: Device): boolean {
  return port.deviceOwner === deviceOwner.distributed && port.deviceId.startsWith(METADATA_PREFIX);
}

export function isHealthMonitorPort(port: Device): boolean {
  return port.deviceOwner === 'ovn-lb-hm:distributed' && port.deviceId.startsWith('ovn-lb-hm');
}

/** Health monitors once had the owner of metadata ports, and metadata ports that of the DHCP agent's. */
export function mayBeOldLocalPort(port: Port): boolean {
  if (port.deviceOwner === deviceOwner.distributed)
    return port.deviceId.startsWith('ovn-lb-hm') || port.deviceId === '';
  return port.deviceOwner === deviceOwner.dhcp && port.vifType === 'unbound';
}

/** The last three are left by the agent-based plugin that a cloud migrated from. */
export const interfaceOwners: readonly string[] = [
  deviceOwner.routerInterface,
  'network:router_interface_distributed',
  'network:ha_router_replicated_interface',
  'network:router_ha_interface',
];

/** The ports that have a router port in OVN. That plugin's `router_centralized_snat` ports have none. */
export const routerOwners: readonly string[] = [deviceOwner.routerGateway, ...interfaceOwners];

/** Neutron's own ports get neither DHCP nor QoS (`is_network_device_port`). */
export function isNetworkDevice(port: Device): boolean {
  return port.deviceOwner.startsWith('network:') || port.deviceOwner.startsWith('neutron:');
}

/** Only administrators may give a port such an owner, so it is never filtered (`is_lsp_trusted`). */
export function isTrusted(port: Device): boolean {
  return port.deviceOwner.startsWith('network:');
}

/** The load balancer answers for this address; a port that did too would steal its traffic (`update_port`). */
export function isLoadBalancerVip(port: Port): boolean {
  return port.name.startsWith('ovn-lb-vip-') && port.deviceOwner === '' && port.vifType === 'unbound';
}

/** The extension treats a port that was made before it was loaded as secured. */
export function hasPortSecurity(port: Port, settings: Settings): boolean {
  return !isTrusted(port) && (port.portSecurity ?? hasExtensionDriver(settings, 'port_security'));
}
