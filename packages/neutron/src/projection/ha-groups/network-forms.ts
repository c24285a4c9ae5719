// Whether a network's group follows a router's placement, and how closely.
import type { Entry } from '@ovnkeeper/revision-sync';
import { candidates } from '@ovnkeeper/l3-scheduler';
import { mayHold } from '../../releases/releases.js';
import { zonesOf } from '../../resources/load-networks.js';
import { externalId, ovnName } from '../../resources/names.js';
import type { Network } from '../../resources/records.js';
import { GROUP, membersOf, type GroupRow, type Members } from './group-rows.js';
import { HIGHEST_PRIORITY, NO_MEMBERS, zonedUnlessHinted, type GroupInputs } from './group-scheduler.js';
import type { PlacedRouter } from './router-groups.js';

/** Whether Neutron may answer a change of members, in a group that has a router's id, by pinning that router. */
export function mayPinOnChange({ releases }: GroupInputs): boolean {
  return releases.writers.some(({ traits }) => traits.pinsOnGroupChange);
}

/**
 * What a network copies of its router. Neutron keeps only the chassis in the network's zones, and none of a pinned
 * router's (link_network_ha_chassis_group). That is a fault, but where taking a member out would pin the router, it
 * must find none to take out.
 */
export function copyFor(network: Network, leader: PlacedRouter, inputs: GroupInputs): Members {
  if (!mayPinOnChange(inputs)) return leader.shared;
  if (leader.isPinned) return NO_MEMBERS;
  const zoneHints = zonesOf(network, inputs.settings);
  const members = inputs.chassis.flatMap((one) =>
    leader.shared.has(one.name) ? { ...one, isGateway: true } : [],
  );
  const inZones = candidates({ zoneHints, excluded: zonedUnlessHinted(zoneHints, members) }, members);
  const present = membersOf(inputs.observed.find(GROUP, ovnName(network.id)), inputs.observed);
  // The zones of a chassis that is away are not known.
  const stays = (name: string): boolean =>
    members.some((one) => one.name === name) ? inZones.includes(name) : present.has(name);
  return new Map([...leader.shared].filter(([name]) => stays(name)));
}

/**
 * Older releases place a network's external ports apart from its router. To follow the router would move them, so
 * such a network stays apart until it is converted, or Neutron links it.
 */
export function staysApart(
  group: Entry<GroupRow> | undefined,
  needsNewGroup: boolean,
  { releases, observed }: GroupInputs,
): boolean {
  if (!mayHold(releases, ({ traits }) => traits.networksFollowRouters)) return true;
  if (!mayHold(releases, ({ traits }) => !traits.networksFollowRouters)) return false;
  if (!group) return !(needsNewGroup && releases.target.traits.networksFollowRouters);
  const ids = group.row.external_ids;
  if (externalId.routerId in ids) return false;
  // A copy can lose the id, but not the router's low priorities: a group of its own is numbered from the top.
  const [first = 0] = membersOf(group, observed).values();
  return !(externalId.networkId in ids) || first > HIGHEST_PRIORITY / 2;
}
