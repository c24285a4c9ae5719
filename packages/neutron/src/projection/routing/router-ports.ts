import { keepIf, oneOf, ref, type DesiredRow } from '@ovnkeeper/revision-sync';
import { prefixLengthOf } from '../../resources/addresses.js';
import { externalId, ovnName, routerPortName } from '../../resources/names.js';
import type { Network, Port, Segment } from '../../resources/records.js';
import type { Router } from '../../resources/router-records.js';
import { staticSegments } from '../../resources/switch-layout.js';
import { routerPortTable } from './tables.js';
import type { ValuesOf, Wanted } from '../../extension/table.js';
import type { RoutingFacts } from './facts.js';

/** The route that lets IPv6-only instances reach the metadata service. */
const METADATA_ROUTE = 'MEDIUM-fe80::a9fe:a9fe/128';

export function routerPortRows(router: Router, facts: RoutingFacts): DesiredRow[] {
  const { resources, haGroups } = facts;
  const distributed = facts.settings.ovn.enable_distributed_floating_ip;
  const inside = router.interfaces.map((port) => resources.network(port.networkId));
  const smallestMtu = inside.reduce((smallest, network) => Math.min(smallest, network.mtu), Infinity);
  // Traffic can be routed where it starts only if none of it has to pass through a tunnel.
  const staysLocal = distributed && inside.every(isPhysical);

  function row(port: Port, isGateway: boolean): DesiredRow {
    const name = routerPortName(port.id);
    const network = resources.network(port.networkId);
    const addresses = port.fixedIps.map(
      (ip) => `${ip.address}/${prefixLengthOf(resources.subnet(ip.subnetId).cidr)}`,
    );
    return routerPortTable.row(
      name,
      {
        name,
        mac: port.mac,
        networks: [...new Set(addresses)],
        ipv6_ra_configs: advertisements(port, isGateway && network.external, network, facts),
        options: {
          'reside-on-redirect-chassis': ifPhysical(network, String(!staysLocal)),
          gateway_mtu: isGateway
            ? String(Math.min(smallestMtu, network.mtu))
            : oneOf(undefined, String(network.mtu)),
          'redirect-type': isGateway && staysLocal && inside.length > 0 ? 'bridged' : undefined,
        },
        ha_chassis_group: haGroups.groupOfRouterPort(port.id),
        external_ids: {
          [externalId.subnetIds]: port.fixedIps.map((ip) => ip.subnetId).join(' '),
          [externalId.networkName]: ovnName(network.id),
          [externalId.isExternalGateway]: isGateway ? 'True' : 'False',
          [externalId.routerName]: ovnName(router.id),
        },
      },
      { parent: ref('Logical_Router', ovnName(router.id)), revision: port.revision },
    );
  }

  return [
    ...router.gateways.map((port) => row(port, true)),
    ...router.interfaces.map((port) => row(port, false)),
  ];
}

function isVlanOrFlat(segment: Segment): boolean {
  return segment.type === 'vlan' || segment.type === 'flat';
}

/** The API gives a network with several segments no type at all. */
function isPhysical(network: Network): boolean {
  const fixed = staticSegments(network);
  return fixed.length === 1 && fixed.every(isVlanOrFlat);
}

/** With several segments, `_gen_router_port_options` goes by whichever type the switch happens to be marked with. */
function ifPhysical(network: Network, value: string): Wanted<string> {
  if (isPhysical(network)) return value;
  return staticSegments(network).some(isVlanOrFlat) ? oneOf(value, undefined) : undefined;
}

function advertisements(
  port: Port,
  facesOutside: boolean,
  network: Network,
  { resources, settings }: RoutingFacts,
): ValuesOf<typeof routerPortTable>['ipv6_ra_configs'] {
  const modes = port.fixedIps.flatMap(
    (ip) => resources.subnet(ip.subnetId).ipv6AddressMode?.replace('-', '_') ?? [],
  );
  if (modes.length === 0) return {};
  return {
    address_mode: oneOf(...modes),
    send_periodic: String(!facesOutside),
    mtu: String(network.mtu),
    route_info: routeInfo(settings.ovn.ovn_metadata_enabled),
  };
}

/** Operators advertise routes of their own in the same list. Only the metadata route is ours. */
function routeInfo(hasMetadata: boolean): Wanted<string> {
  return keepIf(
    (present) => {
      const routes = typeof present === 'string' ? present.split(',') : [];
      return (
        routes.every((route) => /^(HIGH|MEDIUM|LOW)-[\da-f:]+\/\d+$/i.test(route)) &&
        routes.includes(METADATA_ROUTE) === hasMetadata
      );
    },
    hasMetadata ? METADATA_ROUTE : undefined,
  );
}
