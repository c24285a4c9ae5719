// Each forwarded port of a floating IP is an address of a load balancer with a single backend.
import { ref, type DesiredRow, type Entry } from '@ovnkeeper/revision-sync';
import { externalId, ovnName } from '../../resources/names.js';
import type { Router } from '../../resources/router-records.js';
import { balancerTable, FORWARDING_OWNER } from './tables.js';
import type { RoutingFacts } from './facts.js';
import type { Forwarding } from '../../resources/floating-ip-records.js';
import type { nb } from '@ovnkeeper/ovn';
import { adopting } from '../../extension/adoption.js';
import { withUuids } from '../../extension/places.js';

type Protocol = 'tcp' | 'udp';

export function isForwardable(forwarding: Forwarding): forwarding is Forwarding & { protocol: Protocol } {
  return forwarding.protocol === 'tcp' || forwarding.protocol === 'udp';
}

/** Single ports share a balancer for each protocol. Each port of a range has one to itself. */
export function forwardingRows(
  floatingIp: { id: string; address: string; revision: number; forwardings: readonly Forwarding[] },
  router: Router,
  facts: RoutingFacts,
): DesiredRow[] {
  const balancers = new Map<string, { protocol: Protocol; vips: Record<string, string> }>();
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
  return [...balancers].map(([name, { protocol, vips }]) =>
    adopting(
      balancerTable.row(
        name,
        { name, protocol, vips, external_ids },
        {
          memberOf,
          // `_add_check_rev` stamps only the shared ones.
          ...(name.endsWith(protocol) && { revision: floatingIp.revision }),
        },
      ),
      facts.observed,
      () => balancersWith(protocol, vips, router, facts),
    ),
  );
}

/** The router's balancers that forward exactly this. */
function balancersWith(
  protocol: Protocol,
  vips: Record<string, string>,
  router: Router,
  { observed }: RoutingFacts,
): Entry<nb.LoadBalancer>[] {
  const attached = observed.find<nb.LogicalRouter>('Logical_Router', ovnName(router.id))?.row.load_balancer;
  return observed
    .search<nb.LoadBalancer>(
      'Load_Balancer',
      forwardingsOf,
      forwardingsOf({ protocol, vips }).join(),
      withUuids(attached),
    )
    .filter(({ row }) => attached?.includes(row._uuid));
}

function forwardingsOf({ protocol = 'tcp', vips }: Pick<nb.LoadBalancer, 'protocol' | 'vips'>): string[] {
  return [`${protocol} ${Object.entries(vips).map(String).sort().join(' ')}`];
}

/** The networks of all the router's ports but its distributed gateways. */
export function balancedNetworks(router: Router, { haGroups }: Pick<RoutingFacts, 'haGroups'>): string[] {
  const ports = [...router.interfaces, ...router.gateways.filter((port) => !haGroups.isHosted(port.id))];
  return [...new Set(ports.map((port) => port.networkId))];
}
