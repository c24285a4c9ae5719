import { rowsWhere, type Selection } from '../db/bulk.js';
import type { Reader, Resources } from './resources.js';
import { ovnName } from './names.js';
import type { Network, Port, Segment } from './records.js';
import type { Settings } from '../settings/index.js';
import { isMetadataPort, metadataDeviceId } from './port-kinds.js';

/** Dynamic segments belong to hierarchical port binding, of which OVN sees nothing. */
export function staticSegments(network: Network): Segment[] {
  return network.segments.filter((segment) => !segment.isDynamic);
}

/** The opposite of upstream's `network_needs_lswitch`. */
export function hasSwitchPerSegment(network: Network, settings: Settings): boolean {
  if (!settings.ovn.logical_switch_per_vlan_segment || network.external) return false;
  const segments = staticSegments(network);
  return segments.length > 0 && segments.every((segment) => segment.type === 'vlan');
}

/** The ids after which the network's switches are named: its own, or those of its segments. */
export function switchIdsOf(network: Network, settings: Settings): string[] {
  return hasSwitchPerSegment(network, settings) ? staticSegments(network).map(({ id }) => id) : [network.id];
}

/** Where each segment has a switch, a port is on that of its binding, and on none while it is unbound. */
export function switchIdOf(
  port: Port,
  network: Network,
  facts: { settings: Settings; boundSegments: ReadonlyMap<string, string> },
): string | undefined {
  if (!hasSwitchPerSegment(network, facts.settings)) return network.id;
  const isOn = isMetadataPort(port)
    ? (segmentId: string): boolean => port.deviceId === metadataDeviceId(segmentId)
    : (segmentId: string): boolean => facts.boundSegments.get(port.id) === segmentId;
  return staticSegments(network).find(({ id }) => isOn(id))?.id;
}

type LayoutFacts = Pick<Reader, 'settings' | 'observed'>;

/** OVN has the network in one layout, and the settings ask for the other. */
export function hasOtherLayout(network: Network, { settings, observed }: LayoutFacts): boolean {
  if (!network.segments.some((segment) => segment.type === 'vlan')) return false;
  const hasSwitch = ({ id }: { id: string }): boolean =>
    observed.find('Logical_Switch', ovnName(id)) !== undefined;
  const perSegment = hasSwitchPerSegment(network, settings);
  return hasSwitch(network) === perSegment && network.segments.some(hasSwitch) !== perSegment;
}

/** Neutron never converts a network from one layout to the other, and doing so would cut off its routers. */
export function checkLayout(network: Network, facts: LayoutFacts): void {
  if (!hasOtherLayout(network, facts)) return;
  const madeWith = hasSwitchPerSegment(network, facts.settings) ? 'one switch' : 'a switch for each segment';
  throw new Error(
    `network ${network.id} was made with ${madeWith}, ` +
      'which is not what its segments and [ovn] logical_switch_per_vlan_segment now ask for',
  );
}

/** `ids` are those of networks or of segments. */
export async function loadNetworksOfSwitches(ids: Selection, { sql, resources }: Reader): Promise<Network[]> {
  await resources.loadNetworks(ids);
  if (ids === 'all') return [...resources.networks.values()];
  const unknown = ids.filter((id) => !networkOfSwitch(id, resources));
  const segments = await rowsWhere(sql.selectFrom('networksegments').select('network_id'), 'id', unknown);
  await resources.loadNetworks(segments.map((segment) => segment.network_id));
  return [...new Set(ids.flatMap((id) => networkOfSwitch(id, resources) ?? []))];
}

export function networkOfSwitch(id: string, resources: Resources): Network | undefined {
  return resources.networks.get(resources.segments.get(id)?.networkId ?? id);
}
