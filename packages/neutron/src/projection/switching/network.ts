// A network's switch and its localnet ports. A segment that has its own switch is a `network` unit too.
import { keep, oneOf, ref, type Desired, type DesiredRow } from '@ovnkeeper/revision-sync';
import { rowsWhere, type Selection } from '../../db/bulk.js';
import { nothing, type Facts, type Source, type Units } from '../../extension/extension.js';
import { externalId, localnetPortName, ovnName } from '../../resources/names.js';
import type { Network, Segment } from '../../resources/records.js';
import type { Settings } from '../../settings/index.js';
import { loadNetworkRelations } from './relations.js';
import {
  checkLayout,
  hasSwitchPerSegment,
  staticSegments,
  switchIdsOf,
} from '../../resources/switch-layout.js';

export async function loadNetworkUnits(ids: Selection, source: Source): Promise<Units> {
  const { resources, settings } = source;
  const networks = await loadNetworksOfSwitches(ids, source);
  const relatedTo = await loadNetworkRelations(ids === 'all' ? [] : networks, source);
  return {
    ids: () => networks.flatMap((network) => [...new Set([network.id, ...switchIdsOf(network, settings)])]),
    project(id) {
      const network = networkOfSwitch(id, resources);
      if (!network) return nothing;
      return { ...projectNetwork(id, network, source), related: () => relatedTo(network) };
    },
  };
}

/** `ids` are those of networks or of segments. */
export async function loadNetworksOfSwitches(ids: Selection, { sql, resources }: Source): Promise<Network[]> {
  await resources.loadNetworks(ids);
  if (ids === 'all') return [...resources.networks.values()];
  const unknown = ids.filter((id) => !networkOfSwitch(id, resources));
  const segments = await rowsWhere(sql.selectFrom('networksegments').select('network_id'), 'id', unknown);
  await resources.loadNetworks(segments.map((segment) => segment.network_id));
  return [...new Set(ids.flatMap((id) => networkOfSwitch(id, resources) ?? []))];
}

export function networkOfSwitch(id: string, resources: Facts['resources']): Network | undefined {
  return resources.networks.get(resources.segments.get(id)?.networkId ?? id);
}

export function projectNetwork(id: string, network: Network, facts: Facts): Desired {
  const { settings } = facts;
  checkLayout(network, facts);
  if (!switchIdsOf(network, settings).includes(id)) return { rows: [], name: network.name };

  const perSegment = hasSwitchPerSegment(network, settings);
  const segments = staticSegments(network).filter((segment) => !perSegment || segment.id === id);
  const localnets = segments
    .filter((segment) => segment.physicalNetwork)
    .map((segment) => localnetRow(id, segment, network, settings));
  return {
    name: network.name,
    changedAt: Math.max(network.changedAt, ...segments.map((segment) => segment.changedAt)),
    rows: [switchRow(id, network, settings), ...localnets],
  };
}

function switchRow(id: string, network: Network, settings: Settings): DesiredRow {
  const { type, physicalNetwork, fdbAgeThreshold } = providerValues(network, settings);
  const zones =
    network.zoneHints.length > 0 ? network.zoneHints.toSorted() : settings.DEFAULT.default_availability_zones;
  const broadcastsArps = String(settings.ovn.broadcast_arps_to_all_routers);
  return {
    table: 'Logical_Switch',
    key: ovnName(id),
    // Neutron checks for an existing switch by UUID alone, so any other UUID invites a twin.
    uuid: id,
    revision: network.revision,
    values: {
      name: ovnName(id),
      external_ids: {
        [externalId.networkName]: network.name,
        [externalId.mtu]: String(network.mtu),
        [externalId.zoneHints]: zones.join(','),
        [externalId.networkType]: type,
        [externalId.physicalNetwork]: physicalNetwork,
      },
      other_config: {
        mcast_snoop: String(settings.ovs.igmp_snooping_enable),
        mcast_flood_unregistered: String(settings.ovs.igmp_flood_unregistered),
        'vlan-passthru': String(network.vlanTransparent || network.qinq),
        fdb_age_threshold: fdbAgeThreshold,
        // Neutron leaves the key behind when a network stops being external.
        'broadcast-arps-to-all-routers': network.external ? broadcastsArps : oneOf(undefined, broadcastsArps),
      },
    },
  };
}

/** Neutron describes a lone segment, and never removes a key. With more segments, history decides. */
function providerValues(
  network: Network,
  settings: Settings,
): { type: unknown; physicalNetwork: unknown; fdbAgeThreshold: unknown } {
  const segments = staticSegments(network);
  const [first] = segments;
  const threshold = String(settings.ovn.fdb_age_threshold);
  if (first?.physicalNetwork && segments.length === 1)
    return { type: first.type, physicalNetwork: first.physicalNetwork, fdbAgeThreshold: threshold };

  const types = segments
    .toSorted((a, b) => Number(!a.physicalNetwork) - Number(!b.physicalNetwork))
    .map(({ type }) => type);
  const type = segments.length === 1 ? first?.type : oneOf(...types, '');
  const physnets = segments.flatMap((segment) => segment.physicalNetwork ?? []);
  const lostItsFirstSegment = first?.index !== 0;
  const physicalNetwork = lostItsFirstSegment ? keep(physnets[0]) : oneOf(...physnets, undefined);
  if (physnets.length > 0) return { type, physicalNetwork, fdbAgeThreshold: oneOf(threshold, undefined) };
  return {
    type,
    physicalNetwork,
    fdbAgeThreshold: lostItsFirstSegment ? oneOf(undefined, threshold) : undefined,
  };
}

function localnetRow(switchId: string, segment: Segment, network: Network, settings: Settings): DesiredRow {
  const name = localnetPortName(segment.id);
  return {
    table: 'Logical_Switch_Port',
    key: name,
    parent: ref('Logical_Switch', ovnName(switchId)),
    values: {
      name,
      type: 'localnet',
      addresses: ['unknown'],
      // A segment's own switch is untagged: the host's bridge for that physical network does the tagging.
      tag_request: switchId === network.id ? segment.segmentationId : undefined,
      options: {
        network_name: segment.physicalNetwork,
        mcast_flood: String(settings.ovs.igmp_flood),
        mcast_flood_reports: String(settings.ovs.igmp_flood_reports),
        localnet_learn_fdb: String(settings.ovn.localnet_learn_fdb),
        // OVN's own spelling of 802.1ad.
        ethtype: network.qinq ? '802.11ad' : undefined,
      },
      external_ids: { [externalId.physicalNetwork]: segment.physicalNetwork },
    },
  };
}
