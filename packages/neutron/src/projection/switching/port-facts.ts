// What a port's rows depend on, beyond the port itself. A query is made only if some port needs it.
import { narrowed, type Selection } from '../../db/bulk.js';
import type { Source } from '../../extension/extension.js';
import type { Port } from '../../resources/records.js';
import type { DhcpFacts } from './dhcp-options.js';
import { loadMetadataAddresses } from '../../resources/metadata-addresses.js';
import { routerOwners } from '../../resources/port-kinds.js';
import { loadQosPolicies, type QosPolicy } from '../../resources/qos-policies.js';
import { guessResolvers } from './resolvers.js';
import { hasSwitchPerSegment } from '../../resources/switch-layout.js';
import {
  loadAddressPairs,
  loadBoundSegments,
  loadClaims,
  loadExtraDhcpOptions,
  loadFloatingAddresses,
  loadRouterAttachments,
  loadTrunksOfSubports,
  type AddressPair,
  type Claim,
  type ExtraDhcpOption,
  type FloatingAddress,
  type RouterAttachment,
} from '../../resources/port-details.js';
import { haGroupsOf, type WithHaGroups } from '../ha-groups/index.js';
import type { Trunk } from '../../resources/binding-profile.js';
import { switchPortOf } from './tables.js';

/** Maps are by port id, unless they say otherwise. */
export interface PortFacts extends DhcpFacts, WithHaGroups {
  addressPairs: ReadonlyMap<string, readonly AddressPair[]>;
  claims: ReadonlyMap<string, readonly Claim[]>;
  extraDhcpOptions: ReadonlyMap<string, readonly ExtraDhcpOption[]>;
  floatingIps: ReadonlyMap<string, readonly FloatingAddress[]>;
  routers: ReadonlyMap<string, RouterAttachment>;
  /** Only on networks with a switch for each segment. */
  boundSegments: ReadonlyMap<string, string>;
  /** Only for ports that OVN has as subports. */
  trunks: ReadonlyMap<string, Trunk>;
  /** By policy id. */
  qosPolicies: ReadonlyMap<string, QosPolicy>;
}

export async function loadPortFacts(
  ids: Selection,
  ports: readonly Port[],
  source: Source,
): Promise<PortFacts> {
  const { sql, resources, settings } = source;
  const those = (test: (port: Port) => boolean): Selection =>
    narrowed(ids, () => ports.filter(test).map((port) => port.id));
  const existing = those(() => true);

  const extraDhcpOptions = await loadExtraDhcpOptions(sql, existing);
  const withOwnDhcp = ports.filter((port) => extraDhcpOptions.has(port.id));
  const policyIds = narrowed(ids, () =>
    ports.map((port) => port.qosPolicyId ?? resources.network(port.networkId).qosPolicyId),
  );
  const onSegments = settings.ovn.logical_switch_per_vlan_segment
    ? those((port) => hasSwitchPerSegment(resources.network(port.networkId), settings))
    : [];
  const routers = await loadRouterAttachments(
    sql,
    those((port) => routerOwners.includes(port.deviceOwner)),
  );
  return {
    ...source,
    haGroups: await haGroupsOf(source),
    extraDhcpOptions,
    metadataAddresses: await loadMetadataAddresses(
      withOwnDhcp.map((port) => port.networkId),
      source,
    ),
    guessedResolvers: await guessResolvers(
      withOwnDhcp.flatMap((port) =>
        port.fixedIps.flatMap(({ subnetId }) => resources.subnets.get(subnetId) ?? []),
      ),
      source,
    ),
    addressPairs: await loadAddressPairs(sql, existing),
    claims: await loadClaims(
      sql,
      those((port) => routers.get(port.id)?.flavorId !== null),
    ),
    floatingIps: await loadFloatingAddresses(sql, existing),
    routers,
    boundSegments: await loadBoundSegments(onSegments, source),
    trunks: await loadTrunksOfSubports(
      sql,
      those((port) => switchPortOf(port.id, source)?.parent_name !== undefined),
    ),
    qosPolicies: await loadQosPolicies(sql, policyIds),
  };
}
