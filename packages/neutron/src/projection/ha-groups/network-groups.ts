// The groups that serve external ports: a network's, which copies its router's if it has one, and a port's own.
import { candidates } from '@ovnkeeper/l3-scheduler';
import { oneOf, type DesiredRow, type UnitKey } from '@ovnkeeper/revision-sync';
import type { Wanted } from '../../extension/table.js';
import { asWritten, mayHold } from '../../releases/releases.js';
import { zonesOf } from '../../resources/load-networks.js';
import { externalId, ovnName, unitKey } from '../../resources/names.js';
import type { Network, Port } from '../../resources/records.js';
import { hasSwitchPerSegment } from '../../resources/switch-layout.js';
import { attachNetworks, presentGroup, presentPlacement, type AttachedNetwork } from './attached-networks.js';
import {
  GROUP,
  groupNameOf,
  groupRows,
  hasOnlyZoneHints,
  membersOf,
  type GroupIds,
  type GroupRow,
  type Members,
} from './group-rows.js';
import {
  hasRegisteredMember,
  NO_MEMBERS,
  poolChassis,
  reviseGroups,
  zonedUnlessHinted,
  type Group,
  type Pool,
  type GroupInputs,
} from './group-scheduler.js';
import { mayPinOnChange } from './network-forms.js';
import type { PlacedRouter } from './router-groups.js';
import { physnetOf, type Topology } from './topology.js';
import { warningsAbout } from './warnings.js';

/** What placement adds to one unit. */
export interface UnitGroup {
  readonly name: string;
  readonly rows: readonly DesiredRow[];
  /** The members that the rows give it. */
  readonly members: Members;
  /** For a router: its gateways' lists, by port id. */
  readonly lists?: ReadonlyMap<string, Members>;
  /** For a network: the router whose group it copies. */
  readonly leader?: UnitKey | undefined;
  readonly warnings: readonly string[];
  /** The units whose groups follow this one's, or that it refers to. */
  readonly related: readonly UnitKey[];
}

export interface PlacedNetworks {
  readonly pools: readonly Pool[];
  readonly units: ReadonlyMap<UnitKey, UnitGroup>;
  /** By external port id: the unit whose group serves it. */
  readonly servingUnits: ReadonlyMap<string, UnitKey | undefined>;
}

export function placeNetworks(
  topology: Topology,
  routers: readonly PlacedRouter[],
  inputs: GroupInputs,
): PlacedNetworks {
  const gateways = poolChassis('network', inputs);
  const portHosts = poolChassis('port', inputs);
  const networks = attachNetworks(topology, routers, portHosts.length > 0, inputs);
  const networkGroups = networks.flatMap((attached) => networkGroup(attached, gateways, inputs) ?? []);
  const portGroups = networks.flatMap((attached) => ownGroups(attached, portHosts, inputs));
  const pools: Pool[] = [
    { kind: 'network', chassis: gateways, groups: networkGroups },
    { kind: 'port', chassis: portHosts, groups: portGroups },
  ];

  const scheduled = new Map<UnitKey, Decision>();
  for (const pool of pools) {
    const revised = reviseGroups(pool, inputs);
    for (const group of pool.groups) {
      const members = revised.get(group);
      const warnings = members ? [] : warningsAbout(group, pool);
      scheduled.set(group.unit, { members: members ?? group.present ?? NO_MEMBERS, warnings });
    }
  }

  const units = new Map<UnitKey, UnitGroup>();
  const servingUnits = new Map<string, UnitKey | undefined>();
  for (const attached of networks) {
    const own = networkRows(attached, scheduled.get(attached.unit), inputs);
    units.set(attached.unit, {
      ...own,
      warnings: [...own.warnings, ...movesOfConverting(attached, own, inputs)],
    });
    for (const { port, servedBy } of attached.ports) {
      const unit = unitKey('port', port.id);
      units.set(unit, portRows(port, attached, scheduled.get(unit), inputs));
      servingUnits.set(port.id, servedBy);
    }
  }
  return { pools, units, servingUnits };
}

interface Decision {
  readonly members: Members;
  readonly warnings: readonly string[];
}

function networkGroup(
  attached: AttachedNetwork,
  chassis: Pool['chassis'],
  { settings, releases }: GroupInputs,
): Group | undefined {
  const { network, unit } = attached;
  if (attached.leader || !attached.isUsed) return undefined;
  const [physnet, zoneHints] = [physnetOf(network), zonesOf(network, settings)];
  const inZones = { zoneHints, excluded: zonedUnlessHinted(zoneHints, chassis) };
  return {
    unit,
    label: network.name,
    serves: 'ports',
    needs: { physnet, ...inZones },
    // They shuffle the standbys at each start and each update of a port, whatever the physnet (_sync_ha_chassis_group).
    ...(!releases.target.traits.networksFollowRouters && { tolerated: candidates(inZones, chassis) }),
    ...attached.placement,
  };
}

function ownGroups(
  { network, ports }: AttachedNetwork,
  chassis: Pool['chassis'],
  inputs: GroupInputs,
): Group[] {
  const zoneHints = zonesOf(network, inputs.settings);
  return ports.flatMap(({ port, servedBy }) => {
    if (servedBy !== unitKey('port', port.id)) return [];
    const existing = inputs.observed.find<GroupRow>(GROUP, groupNameOf(servedBy));
    // A card does not hand a virtual function's traffic back to its own host.
    const ownHost = inputs.chassis.filter((one) => one.hostname === port.host).map((one) => one.name);
    return {
      unit: servedBy,
      label: port.name,
      serves: 'ports',
      needs: { zoneHints, excluded: [...zonedUnlessHinted(zoneHints, chassis), ...ownHost] },
      ...presentPlacement(existing, [port.id], inputs),
    };
  });
}

function networkRows(
  attached: AttachedNetwork,
  scheduled: Decision | undefined,
  inputs: GroupInputs,
): UnitGroup {
  const { network, existing, leader, copy } = attached;
  const { policy, chassis, settings, releases } = inputs;
  const base = {
    name: network.name,
    leader: leader && unitKey('router', leader.router.id),
    related: attached.ports.map(({ port }) => unitKey('port', port.id)),
  };
  const groupWith = (members: Members, routerId: Wanted<string>): Pick<UnitGroup, 'members' | 'rows'> => {
    const ids = {
      ...groupIds(network, inputs),
      [externalId.routerId]: mayName(attached, members, inputs) ? routerId : undefined,
    };
    return { members, rows: groupRows(ovnName(network.id), ids, members) };
  };

  // Neutron (link_network_ha_chassis_group) fails to make the group of a network that has no switch of
  // its own, and only ports would miss it.
  const isWanted =
    scheduled !== undefined ||
    (leader !== undefined && (!hasSwitchPerSegment(network, settings) || attached.isUsed));
  if (!existing && (!isWanted || chassis.length === 0))
    return { ...base, members: NO_MEMBERS, rows: [], warnings: [] };

  const { present = NO_MEMBERS } = attached.placement;
  const mends = policy.revise !== 'unhosted' && chassis.length > 0;
  const works = hasRegisteredMember(present, chassis);
  // Neutron leaves many groups empty, which matters only where one is used.
  const isDead = chassis.length > 0 && !works && (present.size > 0 || attached.isUsed);
  const isCopyDue =
    mends ||
    !attached.placement.present ||
    leader?.isMoving ||
    isDead ||
    (releases.isConverting && isUnlinked(attached));
  if (leader && isCopyDue && (!works || hasRegisteredMember(copy, chassis))) {
    return { ...base, ...groupWith(copy, leader.router.id), warnings: unserved(attached, inputs) };
  }

  // Neutron writes the router that was attached last, and removes the key when any router leaves
  // (unlink_network_ha_chassis_group).
  const routerIds = attached.routers.map(({ router }) => router.id);
  const routerId = mends ? leader?.router.id : oneOf<string>(leader?.router.id, undefined, ...routerIds);
  const isOdd = leader !== undefined && [...present.keys()].join() !== [...copy.keys()].join();
  return {
    ...base,
    ...groupWith(scheduled?.members ?? present, routerId),
    warnings: isOdd
      ? [
          `its HA chassis group is not in the order of router ${leader.router.id}, which external ports need for routing`,
        ]
      : (scheduled?.warnings ?? (works ? [] : unserved(attached, inputs))),
  };
}

/** The router's id stays out of the write that changes the members, lest Neutron pin the router. The next puts it back. */
function mayName({ existing }: AttachedNetwork, members: Members, inputs: GroupInputs): boolean {
  if (!mayHold(inputs.releases, ({ traits }) => traits.networksFollowRouters)) return false;
  if (!existing || !mayPinOnChange(inputs)) return true;
  const before = membersOf(existing, inputs.observed);
  return before.size === members.size && [...members.keys()].every((name) => before.has(name));
}

function isUnlinked({ existing, isUsed }: AttachedNetwork): boolean {
  if (!existing || externalId.routerId in existing.row.external_ids) return false;
  return isUsed || hasOnlyZoneHints(existing.row);
}

function unserved({ leader, copy, isUsed }: AttachedNetwork, { chassis }: GroupInputs): string[] {
  if (!leader || !isUsed || copy.size > 0 || chassis.length === 0) return [];
  return [
    `no chassis serves its external ports: this release of Neutron gives it only those of router ${leader.router.id} ` +
      "that are in the network's zones, or without hints in no zone",
  ];
}

function movesOfConverting(
  { leader, ports, unit }: AttachedNetwork,
  own: UnitGroup,
  inputs: GroupInputs,
): string[] {
  if (!leader || !inputs.releases.isConverting) return [];
  const hostOf = (members: Members): string | undefined =>
    [...members.keys()].flatMap((name) => inputs.chassis.find((one) => one.name === name)?.hostname ?? [])[0];
  const served = ports.filter(({ servedBy }) => servedBy === unit);
  const hosts = served.flatMap(
    ({ port }) => hostOf(membersOf(presentGroup(port.id, inputs).group, inputs.observed)) ?? [],
  );
  const to = hostOf(own.members);
  const left = [...new Set(hosts)].filter((host) => host !== to).sort();
  if (left.length === 0) return [];
  return [
    `converting moves its external ports from ${left.join(', ')} to ${to}, the chassis of router ${leader.router.id}`,
  ];
}

function portRows(
  port: Port,
  attached: AttachedNetwork,
  scheduled: Decision | undefined,
  inputs: GroupInputs,
): UnitGroup {
  const name = groupNameOf(unitKey('port', port.id));
  const existing = inputs.observed.find<GroupRow>(GROUP, name);
  const isFrozen = inputs.chassis.length === 0;
  const isWanted = scheduled !== undefined && !isFrozen;
  const isKept = existing !== undefined && (isFrozen || inputs.policy.revise === 'unhosted');
  const members = scheduled?.members ?? membersOf(existing, inputs.observed);
  return {
    name: port.name,
    members: isWanted || isKept ? members : NO_MEMBERS,
    rows: isWanted || isKept ? groupRows(name, groupIds(attached.network, inputs), members) : [],
    warnings: scheduled?.warnings ?? [],
    related: [attached.unit],
  };
}

function groupIds(network: Network, { settings, releases }: GroupInputs): NonNullable<GroupIds> {
  return {
    [externalId.networkId]: asWritten(releases, ({ traits }) =>
      traits.networksFollowRouters ? network.id : undefined,
    ),
    [externalId.zoneHints]: zonesOf(network, settings).join(','),
  };
}
