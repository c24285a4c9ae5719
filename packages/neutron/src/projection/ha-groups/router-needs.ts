// Which chassis can host a router.
import { candidates, type Chassis as Candidate } from '@ovnkeeper/l3-scheduler';
import { unitKey } from '../../resources/names.js';
import type { Members } from './group-rows.js';
import { zonedUnlessHinted, type Group, type GroupInputs } from './group-scheduler.js';
import type { GatewayPort, Router } from './topology.js';
import { staysUnplaced, type RouterForms } from './router-forms.js';
import { holdsOn, presentList, presentPlacement } from './router-rows.js';

export function wantedGroup(
  { grouped: router, converted }: RouterForms,
  chassis: readonly Candidate[],
  inputs: GroupInputs,
): Group | undefined {
  if (router.gateways.length === 0) return undefined;
  const { zoneHints } = router;
  const base = {
    unit: unitKey('router', router.id),
    label: router.name,
    ...(converted ? { present: converted } : presentPlacement(router, inputs)),
  };
  const physnets = router.gateways.flatMap((gateway) => gateway.physnet ?? []);
  if (physnets.length === 0) {
    // Neutron pins such a router when it is new (_create_lrouter_port), but leaves alone one from an older
    // release, or from before its external network got a second segment. A pin would end its failover.
    if (router.gateways.some(({ portId }) => holdsOn(portId, router, inputs))) {
      return {
        ...base,
        serves: 'gateway',
        needs: { zoneHints, excluded: offSegments(router.gateways, chassis) },
      };
    }
    if (staysUnplaced(router, inputs))
      return { ...base, present: undefined, serves: 'gateway', needs: { zoneHints }, isUnplaced: true };
    const excluded = zonedUnlessHinted(zoneHints, chassis);
    return { ...base, serves: 'pinned router', needs: { zoneHints, excluded } };
  }
  return { ...base, serves: 'gateway', needs: physnetNeeds(physnets, zoneHints, base.present, chassis) };
}

export function wantedList(
  port: GatewayPort,
  router: Router,
  chassis: readonly Candidate[],
  inputs: GroupInputs,
): Group {
  const [{ portId, physnet }, { zoneHints }] = [port, router];
  const needs = physnet ? { physnet, zoneHints } : { zoneHints, excluded: offSegments([port], chassis) };
  const takesAny =
    inputs.releases.target.traits.gatewaysOnAnyChassis && candidates(needs, chassis).length === 0;
  return {
    unit: unitKey('router', router.id),
    isList: true,
    ...(router.gateways.length > 1 && { port: portId }),
    label: router.name,
    serves: 'gateway',
    needs,
    ...presentList(portId, router, inputs),
    ...(takesAny && { tolerated: lastResort(physnet, chassis, inputs) }),
  };
}

/** Any chassis that maps the physnet, or else any gateway chassis (get_candidates_for_scheduling). */
function lastResort(
  physnet: string | undefined,
  gateways: readonly Candidate[],
  inputs: GroupInputs,
): string[] {
  const mapping = inputs.chassis.filter(({ physnets }) => physnet && physnets.includes(physnet));
  return (mapping.length > 0 ? mapping : gateways).map(({ name }) => name);
}

/** The chassis that reach no segment of the router's gateways. Any reaches a tunnelled one. */
function offSegments(gateways: readonly GatewayPort[], chassis: readonly Candidate[]): string[] {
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
