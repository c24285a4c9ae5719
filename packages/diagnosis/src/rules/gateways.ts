import { rowsWhere, type Cloud, type GatewayView } from '@ovnkeeper/neutron';
import type { Finding } from '../finding.js';
import type { HostsNow } from '../state/hosts.js';
import type { Inspector } from '../state/inspector.js';
import { label } from '../words.js';

type Router = ReturnType<GatewayView['routers']>[number];

export interface SeenGateway {
  router: Router;
  /** The chassis that have its traffic, by name. Empty if any of its gateway ports has none. */
  active: string[];
  /** The chassis that have its traffic or could take it over. */
  usable: string[];
  /** The chassis that has claimed it, and maps none of its physnets. */
  stranded: string | undefined;
}

interface Seen {
  hosts: HostsNow;
  gateways: SeenGateway[];
}

/** The routers that have a gateway and are enabled. */
export async function seeGateways(inspector: Inspector): Promise<Seen & { view: GatewayView }> {
  const view = await inspector.gateways();
  return { view, ...(await seeEnabled(inspector, view.routers(), 'all')) };
}

/** The same among these routers, from their own rows. */
export async function seeGatewaysOf(
  inspector: Inspector,
  cloud: Cloud,
  ids: readonly string[],
): Promise<Seen> {
  const gatewaysOf = await inspector.namedGateways();
  return seeEnabled(inspector, await gatewaysOf(cloud, ids), ids);
}

async function seeEnabled(
  inspector: Inspector,
  all: readonly Router[],
  ids: readonly string[] | 'all',
): Promise<Seen> {
  const query = (await inspector.sources.db())
    .selectFrom('routers')
    .select('id')
    .where('admin_state_up', '=', 1);
  const enabled = new Set((await rowsWhere(query, 'id', ids)).map(({ id }) => id));
  const hosts = (await inspector.hosts()).now();
  const routers = all.filter(({ id }) => enabled.has(id));
  return { hosts, gateways: routers.map((router) => seeGateway(router, hosts)) };
}

function seeGateway(router: Router, hosts: HostsNow): SeenGateway {
  const members = router.members.filter(({ state }) => state !== 'gone' && state !== 'ineligible');
  // A pinned router runs on its one chassis, whether or not that has claimed its port.
  const claimants = router.pinned
    ? [router.claimants[0] ?? router.members.slice(0, 1).find(({ state }) => state !== 'gone')?.chassis]
    : router.claimants;
  const claimed = claimants.filter((name) => name !== undefined);
  const possible = new Set([...claimed, ...(router.pinned ? [] : members.map(({ chassis }) => chassis))]);
  const isCutOff = (name: string): boolean =>
    router.physnets.length > 0 &&
    !hosts.chassisNamed(name)?.physnets.some((each) => router.physnets.includes(each));
  const usable = [...possible].filter((name) => !hosts.isChassisDead(name) && !isCutOff(name));
  // OVN fails over by BFD between the chassis, and takes no notice of a lost bridge mapping.
  const stranded = claimed.find(isCutOff);
  // Where a dead chassis keeps its claim beside a live standby, BFD still hears it: only its ovn-controller is dead.
  const works = usable.length > 0 && claimed.length === claimants.length && !stranded;
  return { router, usable, stranded, active: works ? [...new Set(claimed)] : [] };
}

/** Which of these routers have no working gateway (`critical`), or none to spare. */
export async function gatewayFindings(
  inspector: Inspector,
  cloud: Cloud,
  routerIds: readonly string[],
): Promise<Finding[]> {
  const { hosts, gateways } = await seeGatewaysOf(inspector, cloud, routerIds);
  return gateways.flatMap((gateway) => gatewayFault(gateway, hosts) ?? []);
}

export function gatewayFault(
  { router, active, usable, stranded }: SeenGateway,
  hosts: HostsNow,
): Finding | undefined {
  const [resource, name] = [`router:${router.id}`, label('router', router.id, router.name)];
  const lost = router.members
    .filter(({ chassis, state }) => !usable.includes(chassis) && (!router.pinned || state !== 'eligible'))
    .map(({ chassis, state }) => `${hosts.hostnameOf(chassis)} is ${state}`)
    .join(', ');
  if (active.length === 0) {
    const [why, advice] = stranded
      ? [
          `it is on ${hosts.hostnameOf(stranded)}, which does not map ${router.physnets.join(' or ')}`,
          'Restore ovn-bridge-mappings there, or move the router: ovnkeeper gateways remove ROUTER CHASSIS',
        ]
      : whyInactive(
          router,
          usable.map((chassis) => hosts.hostnameOf(chassis)),
          lost,
        );
    return {
      code: 'gateway-inactive',
      severity: 'critical',
      resource,
      message: `${name} has no working gateway: ${why}`,
      advice,
    };
  }
  // With one candidate in the whole cloud, that is the cloud's design.
  const couldHaveMore = router.members.length > 1 || router.candidates.length > 1;
  if (router.pinned || usable.length > 1 || router.members.length === 0 || !couldHaveMore) return undefined;
  return {
    code: 'gateway-no-standby',
    severity: 'warning',
    resource,
    message: `${name} depends on ${hosts.hostnameOf(usable[0] ?? '')} alone${lost && `: ${lost}`}`,
    advice: 'Bring its other chassis back, or add one: ovnkeeper gateways add ROUTER CHASSIS',
  };
}

function whyInactive(router: Router, usable: readonly string[], lost: string): [why: string, advice: string] {
  if (usable.length > 0)
    return [
      `none of its live chassis (${usable.join(', ')}) has claimed it`,
      "Read ovn-controller's log on those hosts, and look at their tunnels: ovs-appctl bfd/show",
    ];
  const unhosted = router.warnings.flatMap((each) => / is unhosted: (.*)/.exec(each)?.[1] ?? []).at(0);
  if (router.candidates.length === 0)
    return [
      unhosted ?? router.warnings[0] ?? 'no chassis can host it',
      "Give a chassis enable-chassis-as-gw, the bridge mapping and the router's zone.",
    ];
  if (unhosted?.includes('tunnelled'))
    return [unhosted, 'It routes, but does no NAT. Use a flat or VLAN network, or upgrade Neutron.'];
  return lost
    ? [lost, 'Bring one of its chassis back, or add a live one: ovnkeeper gateways add ROUTER CHASSIS']
    : ['it has no chassis yet', 'Have it placed: ovnkeeper-sync --ovn-neutron_sync_mode repair'];
}
