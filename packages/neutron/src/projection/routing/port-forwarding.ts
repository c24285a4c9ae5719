// Each forwarded port of a floating IP is an address of a load balancer with a single backend.
import { ref, type DesiredRow } from '@ovnkeeper/revision-sync';
import type { Facts } from '../../extension/extension.js';
import { externalId, ovnName } from '../../resources/names.js';
import type { Router } from '../../resources/router-records.js';

export const FORWARDING_OWNER = 'port_forwarding_plugin';

export interface Forwarding {
  protocol: string;
  internal_ip_address: string;
  internal_port_start: number;
  internal_port_end: number;
  external_port_start: number;
  external_port_end: number;
}

export function isForwardable({ protocol }: Forwarding): boolean {
  return protocol === 'tcp' || protocol === 'udp';
}

/** Single ports share a balancer for each protocol. Each port of a range has one to itself. */
export function forwardingRows(
  floatingIp: { id: string; address: string; revision: number; forwardings: readonly Forwarding[] },
  router: Router,
  facts: Pick<Facts, 'haGroups'>,
): DesiredRow[] {
  const balancers = new Map<string, { protocol: string; vips: Record<string, string> }>();
  for (const each of floatingIp.forwardings.filter(isForwardable)) {
    const { protocol, external_port_start: first, external_port_end: last } = each;
    const step = each.internal_port_start === each.internal_port_end ? 0 : 1;
    for (let port = first; port <= last; port++) {
      const name = `pf-floatingip-${floatingIp.id}-${protocol}${first === last ? '' : `-${port}`}`;
      const balancer = balancers.get(name) ?? { protocol, vips: {} };
      const inside = each.internal_port_start + (port - first) * step;
      balancer.vips[`${floatingIp.address}:${port}`] = `${each.internal_ip_address}:${inside}`;
      balancers.set(name, balancer);
    }
  }
  if (balancers.size === 0) return [];

  const memberOf = [
    ref('Logical_Router', ovnName(router.id)),
    ...balancedNetworks(router, facts).map((id) => ref('Logical_Switch', ovnName(id))),
  ].map((holder) => ({ holder, column: 'load_balancer' }));
  const external_ids = {
    [externalId.deviceOwner]: FORWARDING_OWNER,
    [externalId.fipId]: floatingIp.id,
    [externalId.routerName]: ovnName(router.id),
  };
  return [...balancers].map(([name, { protocol, vips }]) => ({
    table: 'Load_Balancer',
    key: name,
    values: { name, protocol, vips, external_ids },
    memberOf,
    // The API stamps only the shared ones.
    ...(name.endsWith(protocol) && { revision: floatingIp.revision }),
  }));
}

/** The networks of all the router's ports but its distributed gateways. */
export function balancedNetworks(router: Router, { haGroups }: Pick<Facts, 'haGroups'>): string[] {
  const ports = [...router.interfaces, ...router.gateways.filter((port) => !haGroups.isHosted(port.id))];
  return [...new Set(ports.map((port) => port.networkId))];
}
