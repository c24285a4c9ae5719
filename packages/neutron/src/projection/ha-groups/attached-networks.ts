// Which router a network's group follows, and which group serves each of its external ports.
import type { Entry, UnitKey } from '@ovnkeeper/revision-sync';
import { groupBy } from '../../db/bulk.js';
import { externalId, ovnName, unitKey } from '../../resources/names.js';
import type { Network, Port } from '../../resources/records.js';
import {
  GROUP,
  groupNameOf,
  groupOf,
  hasOnlyZoneHints,
  isForeign,
  membersOf,
  ROUTER_PORT,
  SWITCH_PORT,
  type GroupRow,
  type Members,
  type PortRow,
} from './group-rows.js';
import { hasRegisteredMember, NO_MEMBERS, type Group, type GroupInputs } from './group-scheduler.js';
import { copyFor, mayPinOnChange, staysApart } from './network-forms.js';
import type { PlacedRouter } from './router-groups.js';
import { recall } from './southbound-placement.js';
import { physnetOf, type Topology } from './topology.js';

/** A network with what its group depends on. */
export interface AttachedNetwork {
  readonly network: Network;
  readonly unit: UnitKey;
  readonly existing: Entry<GroupRow> | undefined;
  readonly routers: readonly PlacedRouter[];
  /** The router whose group it copies. */
  readonly leader: PlacedRouter | undefined;
  /** What it copies of that router. */
  readonly copy: Members;
  /** Each port, with the unit whose group serves it; none if it keeps a group that Neutron would not give it. */
  readonly ports: readonly { port: Port; servedBy: UnitKey | undefined }[];
  /** Whether an external port or a router's interface depends on the network's group. */
  readonly isUsed: boolean;
  /** Its group's members, from the southbound database if the group is missing. */
  readonly placement: Pick<Group, 'present' | 'servedBy'>;
}

export function attachNetworks(
  topology: Topology,
  routers: readonly PlacedRouter[],
  hasPortHosts: boolean,
  inputs: GroupInputs,
): AttachedNetwork[] {
  const attachments = groupBy(
    routers.flatMap((placed) => placed.router.interfaces.map(({ networkId }) => ({ networkId, placed }))),
    ({ networkId }) => networkId,
  );
  const portsByNetwork = groupBy(topology.externalPorts, (port) => port.networkId);
  return topology.networks.map((network) => {
    const existing = inputs.observed.find<GroupRow>(GROUP, ovnName(network.id));
    const ownRouters = (attachments.get(network.id) ?? []).map(({ placed }) => placed);
    const unit = unitKey('network', network.id);
    const externalPorts = portsByNetwork.get(network.id) ?? [];
    const bindsInterface =
      existing !== undefined &&
      inputs.observed.holders(ROUTER_PORT, 'ha_chassis_group', existing.row._uuid).length > 0;
    const linkedId = existing?.row.external_ids[externalId.routerId];
    const leaders = leadersOf(network, ownRouters, externalPorts.length > 0 || bindsInterface, inputs);
    const router = leaders.find((placed) => placed.router.id === linkedId) ?? leaders[0];
    const isUnserved =
      externalPorts.length > 0 && !externalPorts.some(({ id }) => presentGroup(id, inputs).name);
    const leader = staysApart(existing, isUnserved, inputs) ? undefined : router;
    const copy = leader ? copyFor(network, leader, inputs) : NO_MEMBERS;
    const ports = externalPorts.map((port) => ({
      port,
      servedBy: chooseGroup(port, leader !== undefined, hasPortHosts, inputs),
    }));
    const users = ports.flatMap(({ port, servedBy }) => (servedBy === unit ? port.id : []));
    const isUsed = bindsInterface || users.length > 0;
    const placement = presentPlacement(existing, users, inputs);
    return { network, unit, existing, routers: ownRouters, leader, copy, ports, isUsed, placement };
  });
}

/** The routers that a network could follow, best first. */
function leadersOf(
  network: Network,
  routers: readonly PlacedRouter[],
  isNeeded: boolean,
  inputs: GroupInputs,
): PlacedRouter[] {
  const sorted = routers.toSorted((left, right) => (left.router.id < right.router.id ? -1 : 1));
  const hosted = sorted.filter(({ shared }) => shared.size > 0);
  const failingOver = hosted.filter(({ isPinned }) => !isPinned);
  // Those releases link a network to any router that has a gateway, be the copy empty.
  if (mayPinOnChange(inputs))
    return [...failingOver, ...sorted.filter(({ router }) => router.gateways.length > 0)];
  // Neutron links no network to a pinned router (link_network_ha_chassis_group), so we do only at need.
  const pinned = hosted.filter((placed) => isNeeded && placed.isPinned && reaches(placed, network, inputs));
  return [...failingOver, ...pinned];
}

/** The group that serves an external port now, by the southbound database if the port has none. */
export function presentGroup(
  portId: string,
  { observed, placementOf }: GroupInputs,
): { group: Entry<GroupRow> | undefined; name: string | undefined } {
  const group = groupOf(observed.find<PortRow>(SWITCH_PORT, portId), observed);
  return { group, name: group?.key ?? placementOf?.(portId)?.group };
}

export function presentPlacement(
  group: Entry<GroupRow> | undefined,
  portIds: readonly string[],
  { observed, placementOf }: GroupInputs,
): AttachedNetwork['placement'] {
  return group ? { present: membersOf(group, observed) } : recall(portIds, placementOf);
}

function reaches({ shared }: PlacedRouter, network: Network, { chassis }: GroupInputs): boolean {
  const physnet = physnetOf(network);
  const [primary] = shared.keys();
  return !physnet || chassis.some((one) => one.name === primary && one.physnets.includes(physnet));
}

function chooseGroup(
  port: Port,
  isRouted: boolean,
  hasPortHosts: boolean,
  inputs: GroupInputs,
): UnitKey | undefined {
  const { observed, policy, chassis, awaited, releases } = inputs;
  const { group: present, name } = presentGroup(port.id, inputs);
  if (isForeign(present)) return undefined;
  const [shared, own] = [unitKey('network', port.networkId), unitKey('port', port.id)];
  const presentUnit = [shared, own].find((unit) => groupNameOf(unit) === name);
  const members = membersOf(present, observed);
  const works =
    hasRegisteredMember(members, chassis) || [...members.keys()].some((name) => awaited().has(name));
  if (isRouted && releases.isConverting && present && hasOnlyZoneHints(present.row)) return shared;
  // Which one Neutron chose (sync_ha_chassis_group_network) depends on the order of events: the sync takes either.
  if (policy.revise === 'unhosted' && (presentUnit || works)) return presentUnit;
  if (isRouted) return shared;
  if (works) return presentUnit;
  return hasPortHosts && releases.target.traits.portHostGroups ? own : shared;
}
