// Which chassis can host a router.
import { candidates, type Chassis as Candidate } from '@ovnkeeper/l3-scheduler';
import { unitKey } from '../../resources/names.js';
import type { Members } from './group-rows.js';
import { zonedUnlessHinted, type Group, type GroupInputs } from './group-scheduler.js';
import type { Router } from './topology.js';
import { holdsOn, presentPlacement } from './router-rows.js';

export function wantedGroup(
  router: Router,
  chassis: readonly Candidate[],
  inputs: GroupInputs,
): Group | undefined {
  if (router.gateways.length === 0) return undefined;
  const { zoneHints } = router;
  const base = {
    unit: unitKey('router', router.id),
    label: router.name,
    ...presentPlacement(router, inputs),
  };
  const physnets = router.gateways.flatMap((gateway) => gateway.physnet ?? []);
  if (physnets.length === 0) {
    // Neutron pins such a router when it is new (_create_lrouter_port), but leaves alone one from an older
    // release, or from before its external network got a second segment. A pin would end its failover.
    if (router.gateways.some(({ portId }) => holdsOn(portId, router, inputs))) {
      return { ...base, serves: 'gateway', needs: { zoneHints, excluded: offSegments(router, chassis) } };
    }
    const excluded = zonedUnlessHinted(zoneHints, chassis);
    return { ...base, serves: 'pinned router', needs: { zoneHints, excluded } };
  }
  return { ...base, serves: 'gateway', needs: physnetNeeds(physnets, zoneHints, base.present, chassis) };
}

/** The chassis that reach no segment of the router's gateways. Any reaches a tunnelled one. */
function offSegments({ gateways }: Router, chassis: readonly Candidate[]): string[] {
  const physnets = gateways.flatMap((gateway) => gateway.segmentPhysnets);
  if (physnets.length === 0) return [];
  return chassis
    .filter((one) => !physnets.some((physnet) => one.physnets.includes(physnet)))
    .map((one) => one.name);
}

/** All gateway ports share one group, so its members should reach every physnet. Failing that, one will do. */
function physnetNeeds(
  physnets: readonly string[],
  zoneHints: readonly string[],
  present: Members | undefined,
  chassis: readonly Candidate[],
): Group['needs'] {
  if (new Set(physnets).size === 1) return { physnet: physnets[0], zoneHints };
  const lacking = chassis.filter((one) => !physnets.every((physnet) => one.physnets.includes(physnet)));
  const everyPhysnet = { zoneHints, excluded: lacking.map((one) => one.name) };
  if (candidates(everyPhysnet, chassis).length > 0) return everyPhysnet;

  const [primary = ''] = present?.keys() ?? [];
  const eachPhysnet = physnets.map((physnet) => ({ physnet, zoneHints }));
  return (
    eachPhysnet.find((needs) => candidates(needs, chassis).includes(primary)) ??
    eachPhysnet.find((needs) => candidates(needs, chassis).length > 0) ??
    everyPhysnet
  );
}
