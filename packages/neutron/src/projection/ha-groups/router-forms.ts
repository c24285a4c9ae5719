// Which form each of a router's gateways is stored in: the router's group, or a list of its own.
import { candidates, priorities, type Chassis as Candidate } from '@ovnkeeper/l3-scheduler';
import { mayHold } from '../../releases/releases.js';
import { ovnName, routerPortName } from '../../resources/names.js';
import { GROUP, isForeign, redirectPortName, sameMembers, type Members } from './group-rows.js';
import type { GroupInputs } from './group-scheduler.js';
import { groupOfPort, holdsOn, ownList, presentList, usesOwnGroup, workingPin } from './router-rows.js';
import type { GatewayPort, Router } from './topology.js';

export interface RouterForms {
  /** The router with only the gateways that share its group, or its pin. */
  readonly grouped: Router;
  readonly listed: readonly GatewayPort[];
  /** Its lists are becoming a group with these members. */
  readonly converted?: Members | undefined;
  /** Why its lists cannot become a group, or what is lost if they do. */
  readonly warnings?: readonly string[];
}

/** What works stays in its form, unless it is to be converted or no possible writer knows that form. */
export function routerForms(router: Router, chassis: readonly Candidate[], inputs: GroupInputs): RouterForms {
  const { target, isConverting } = inputs.releases;
  const listed = router.gateways.filter((port) => hasListForm(port, router, inputs));
  if (listed.length === 0) return { grouped: router, listed };

  // A gateway on a tunnelled network would bring a pin, which ends the failover of the others.
  const gateways = router.gateways.filter(
    (port) => !listed.includes(port) && (port.physnet !== undefined || holdsOn(port.portId, router, inputs)),
  );
  const asItIs = { grouped: { ...router, gateways }, listed };
  if (!isConverting || !target.traits.gatewayGroups || inputs.chassis.length === 0) return asItIs;
  const merged = mergedLists(router, chassis, inputs);
  if (typeof merged === 'string')
    return { ...asItIs, warnings: [`its lists cannot become one group: ${merged}`] };
  const members = listed.flatMap(({ portId }) => [...ownList(portId, router, inputs.observed).keys()]);
  const lost = [...new Set(members)].filter((name) => !merged.has(name));
  const warnings =
    lost.length > 0
      ? [`converting gives its gateways one group, without the standbys ${lost.join(', ')}`]
      : [];
  return { grouped: router, listed: [], converted: merged, warnings };
}

function hasListForm({ portId, physnet }: GatewayPort, router: Router, inputs: GroupInputs): boolean {
  const { releases, observed, placementOf } = inputs;
  const { gatewayGroups, gatewaysOnAnyChassis } = releases.target.traits;
  const allowsGroup = mayHold(releases, ({ traits }) => traits.gatewayGroups);
  if (isForeign(groupOfPort(portId, observed))) return false;
  if (usesOwnGroup(portId, router, observed)) return !allowsGroup;
  if (ownList(portId, router, observed).size > 0) return true;
  // ovn-northd names a list's southbound group after the port.
  const recalled = placementOf?.(redirectPortName(portId))?.group;
  if (recalled?.startsWith(routerPortName(portId))) return true;
  if (recalled === ovnName(router.id)) return !allowsGroup;
  return !gatewayGroups && (physnet !== undefined || gatewaysOnAnyChassis);
}

/** One group for all of a router's gateways that moves none of them, or else why there is none. */
function mergedLists(router: Router, chassis: readonly Candidate[], inputs: GroupInputs): Members | string {
  if (router.gateways.some(({ portId }) => isForeign(groupOfPort(portId, inputs.observed))))
    return "one of its gateways uses another owner's HA chassis group";
  const placed = router.gateways.flatMap(({ portId, physnet }) => {
    const { present } = presentList(portId, router, inputs);
    return present?.size ? { physnet, members: present, order: [...present.keys()] } : [];
  });
  const [main] = placed;
  if (!main) return new Map();
  if (placed.every(({ members }) => sameMembers(members, main.members))) return main.members;

  const [primary = ''] = main.order;
  if (placed.some(({ order }) => order[0] !== primary))
    return 'its gateways have different primaries; give them the same with `ovnkeeper gateways priority`';
  const eligible = placed.map(({ physnet }) => candidates({ physnet, zoneHints: router.zoneHints }, chassis));
  const shared = [...new Set(placed.flatMap(({ order }) => order))].filter((name) =>
    eligible.every((names) => names.includes(name)),
  );
  if (shared[0] !== primary) return `its primary ${primary} is gone, or cannot host all its gateways`;
  if (shared.length === 1) return 'none of its standbys can host all its gateways';
  return priorities(shared.slice(0, Math.max(...placed.map(({ order }) => order.length))));
}

/** Whether a router on a tunnelled network has no chassis at all, as some releases leave it. */
export function staysUnplaced(router: Router, inputs: GroupInputs): boolean {
  const { releases, observed, placementOf } = inputs;
  const ports = router.gateways.map(({ portId }) => routerPortName(portId));
  const wasPinned =
    workingPin(router, inputs) !== undefined ||
    observed.find(GROUP, ovnName(router.id)) !== undefined ||
    ports.some((name) => placementOf?.(name));
  if (wasPinned) return !mayHold(releases, ({ traits }) => traits.pinsTunnelledRouters);
  if (!releases.target.traits.pinsTunnelledRouters) return true;
  return (
    ports.every((name) => observed.find('Logical_Router_Port', name)) &&
    mayHold(releases, ({ traits }) => !traits.pinsTunnelledRouters && !traits.gatewaysOnAnyChassis)
  );
}
