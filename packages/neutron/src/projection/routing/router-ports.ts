import { keepIf, oneOf, ref, type DesiredRow } from '@ovnkeeper/revision-sync';
import { asWritten, running, since, type Writer } from '../../releases/releases.js';
import { emitsNeedToFrag } from '../../releases/settings-of.js';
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
  const releases = running(facts.releases);
  const inside = router.interfaces.map((port) => resources.network(port.networkId));
  const isLocal = staysLocal(router, facts);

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
          'reside-on-redirect-chassis': asWritten(releases, (writer) =>
            residesOnGateway(network, isLocal, writer),
          ),
          gateway_mtu: isGateway
            ? asWritten(facts.releases, (writer) => gatewayMtu(network, inside, writer))
            : oneOf(undefined, String(network.mtu)),
          'redirect-type': since(releases, 'bridgedRedirect', () =>
            isGateway && isLocal && inside.length > 0 ? 'bridged' : undefined,
          ),
        },
        ha_chassis_group: haGroups.groupOfRouterPort(port.id),
        external_ids: {
          [externalId.subnetIds]: port.fixedIps.map((ip) => ip.subnetId).join(' '),
          [externalId.networkName]: ovnName(network.id),
          [externalId.isExternalGateway]: since(releases, 'gatewayPortMarker', () =>
            isGateway ? 'True' : 'False',
          ),
          [externalId.routerName]: asWritten(releases, ({ traits }) =>
            traits.prefixedRouterName ? ovnName(router.id) : router.id,
          ),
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

/** Traffic can be routed where it starts only if none of it has to pass through a tunnel. */
function staysLocal({ interfaces }: Router, { settings, resources }: RoutingFacts): boolean {
  return (
    settings.ovn.enable_distributed_floating_ip &&
    interfaces.every((port) => isPhysical(resources.network(port.networkId)))
  );
}

/** Whether the port has `reside-on-redirect-chassis=true`. */
export function isCentral(port: Port, router: Router, facts: RoutingFacts): boolean {
  return isPhysical(facts.resources.network(port.networkId)) && !staysLocal(router, facts);
}

/** Stable branches took both changes at various points, so the later values are right on any release. */
function residesOnGateway(network: Network, isLocal: boolean, { traits, settings }: Writer): Wanted<string> {
  const latest = String(!isLocal);
  if (traits.networkTypeKey) return ifPhysical(network, latest);
  const isVlan =
    isPhysical(network) && network.segments.some(({ type, isDynamic }) => type === 'vlan' && !isDynamic);
  if (!isVlan) return ifPhysical(network, latest) && oneOf(undefined, latest);
  return traits.bridgedRedirect
    ? latest
    : oneOf(String(!settings.ovn.enable_distributed_floating_ip), latest);
}

function gatewayMtu({ mtu }: Network, inside: readonly Network[], writer: Writer): Wanted<string> {
  if (!emitsNeedToFrag(writer)) return undefined;
  const smallest = String(inside.reduce((least, network) => Math.min(least, network.mtu), mtu));
  if (writer.traits.smallestGatewayMtu) return smallest;
  return oneOf(inside.some((network) => network.mtu > mtu) ? String(mtu) : undefined, smallest);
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
  { resources, settings, releases }: RoutingFacts,
): ValuesOf<typeof routerPortTable>['ipv6_ra_configs'] {
  const modes = port.fixedIps.flatMap(
    (ip) => resources.subnet(ip.subnetId).ipv6AddressMode?.replace('-', '_') ?? [],
  );
  if (modes.length === 0) return {};
  return {
    address_mode: oneOf(...modes),
    send_periodic: String(!facesOutside),
    mtu: String(network.mtu),
    route_info: asWritten(releases, ({ traits }) =>
      routeInfo(traits.advertisesMetadata && settings.ovn.ovn_metadata_enabled),
    ),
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
