// A network's switch and its localnet ports. A segment that has its own switch is a `network` unit too.
import { keep, oneOf, ref, type Desired, type DesiredRow } from '@ovnkeeper/revision-sync';
import { vlanTag } from './vlan-tag.js';
import { running, since } from '../../releases/releases.js';
import type { Selection } from '../../db/bulk.js';
import { nothing, type Facts, type Source, type Units } from '../../extension/extension.js';
import { externalId, localnetPortName, ovnName } from '../../resources/names.js';
import type { Network, Segment } from '../../resources/records.js';
import type { Settings } from '../../settings/index.js';
import { loadNetworkRelations } from './relations.js';
import {
  checkLayout,
  hasSwitchPerSegment,
  loadNetworksOfSwitches,
  networkOfSwitch,
  staticSegments,
  switchIdsOf,
} from '../../resources/switch-layout.js';
import { switchPortTable, switchTable } from './tables.js';
import type { Wanted } from '../../extension/table.js';
import { zonesOf } from '../../resources/load-networks.js';
import type { nb } from '@ovnkeeper/ovn';
import { adopting } from '../../extension/adoption.js';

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

export function projectNetwork(id: string, network: Network, facts: Facts): Desired {
  const { settings, observed } = facts;
  checkLayout(network, facts);
  if (!switchIdsOf(network, settings).includes(id)) return { rows: [], name: network.name };

  const perSegment = hasSwitchPerSegment(network, settings);
  const segments = staticSegments(network).filter((segment) => !perSegment || segment.id === id);
  const localnets = segments
    .filter((segment) => segment.physicalNetwork)
    .map((segment) =>
      adopting(localnetRow(id, segment, network, facts), observed, () =>
        observed.search('Logical_Switch_Port', physnetOf, segment.physicalNetwork ?? '', [
          { parentKey: ovnName(id) },
        ]),
      ),
    );
  return {
    name: network.name,
    changedAt: Math.max(network.changedAt, ...segments.map((segment) => segment.changedAt)),
    rows: [switchRow(id, network, facts), ...localnets],
  };
}

function physnetOf({ type, options }: nb.LogicalSwitchPort): string[] {
  return type === 'localnet' && options.network_name ? [options.network_name] : [];
}

function switchRow(id: string, network: Network, facts: Facts): DesiredRow {
  const { settings } = facts;
  const releases = running(facts.releases);
  const { type, physicalNetwork } = providerValues(network, settings);
  const isMissing = !facts.observed.find(switchTable.table, ovnName(id));
  // `create_network` checks for an existing switch by UUID alone, so a new one with any other UUID invites a twin.
  const uuid =
    (isMissing ? facts.placementOf?.formerUuid?.(ovnName(id)) : undefined) ??
    (releases.writers.some(({ traits }) => traits.switchUuids) && id);
  return switchTable.row(
    ovnName(id),
    {
      name: ovnName(id),
      external_ids: {
        [externalId.networkName]: network.name,
        [externalId.mtu]: String(network.mtu),
        [externalId.zoneHints]: zonesOf(network, settings).join(','),
        [externalId.networkType]: since(releases, 'networkTypeKey', () => type),
        [externalId.physicalNetwork]: since(releases, 'switchPhysnetKey', () => physicalNetwork),
      },
      other_config: {
        mcast_snoop: String(settings.ovs.igmp_snooping_enable),
        mcast_flood_unregistered: String(settings.ovs.igmp_flood_unregistered),
        'vlan-passthru': String(network.vlanTransparent || network.qinq),
        fdb_age_threshold: since(
          releases,
          'ageingOptions',
          (writer) => providerValues(network, writer.settings).fdbAgeThreshold,
        ),
        'broadcast-arps-to-all-routers': since(releases, 'broadcastArpsOption', (writer) =>
          broadcastsArps(network, writer.settings),
        ),
      },
    },
    { ...(uuid && { uuid }), revision: network.revision },
  );
}

/** `update_network` leaves the key behind when a network stops being external. */
function broadcastsArps(network: Network, settings: Settings): Wanted<string> {
  const value = String(settings.ovn.broadcast_arps_to_all_routers);
  return network.external ? value : oneOf(undefined, value);
}

/** `_gen_network_parameters` describes a lone segment, and no key is ever removed. With more segments, history decides. */
function providerValues(
  network: Network,
  settings: Settings,
): Record<'type' | 'physicalNetwork' | 'fdbAgeThreshold', Wanted<string>> {
  const segments = staticSegments(network);
  const [first] = segments;
  const threshold = String(settings.ovn.fdb_age_threshold);
  if (first?.physicalNetwork && segments.length === 1)
    return { type: first.type, physicalNetwork: first.physicalNetwork, fdbAgeThreshold: threshold };

  const types = segments
    .toSorted((a, b) => Number(!a.physicalNetwork) - Number(!b.physicalNetwork))
    .map(({ type }) => type);
  const type: Wanted<string> = segments.length === 1 ? first?.type : oneOf(...types, '');
  const physnets = segments.flatMap((segment) => segment.physicalNetwork ?? []);
  const lostItsFirstSegment = first?.index !== 0;
  const physicalNetwork: Wanted<string> = lostItsFirstSegment
    ? keep(physnets[0])
    : oneOf(...physnets, undefined);
  if (physnets.length > 0) return { type, physicalNetwork, fdbAgeThreshold: oneOf(threshold, undefined) };
  return {
    type,
    physicalNetwork,
    fdbAgeThreshold: lostItsFirstSegment ? oneOf(undefined, threshold) : undefined,
  };
}

function localnetRow(switchId: string, segment: Segment, network: Network, facts: Facts): DesiredRow {
  const { settings } = facts;
  const releases = running(facts.releases);
  const name = localnetPortName(segment.id);
  return switchPortTable.row(
    name,
    {
      name,
      type: 'localnet',
      addresses: ['unknown'],
      // A segment's own switch is untagged: the host's bridge for that physical network does the tagging.
      ...vlanTag(name, switchId === network.id ? segment.segmentationId : undefined, facts),
      options: {
        network_name: segment.physicalNetwork,
        mcast_flood: String(settings.ovs.igmp_flood),
        mcast_flood_reports: String(settings.ovs.igmp_flood_reports),
        localnet_learn_fdb: since(releases, 'ageingOptions', (writer) =>
          String(writer.settings.ovn.localnet_learn_fdb),
        ),
        // OVN's own spelling of 802.1ad (`_get_vlan_ethtype`). Before networks had `qinq`, operators set it by hand.
        ethtype: network.qinq ? '802.11ad' : oneOf(undefined, '802.11ad'),
      },
      external_ids: {
        [externalId.physicalNetwork]: since(releases, 'localnetPhysnetKey', () => segment.physicalNetwork),
      },
    },
    { parent: ref('Logical_Switch', ovnName(switchId)) },
  );
}
