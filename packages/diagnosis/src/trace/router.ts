// A packet in one router: destination NAT, the route, and source NAT.
import { deviceOwner, routerPortName, unitKey } from '@ovnkeeper/neutron';
import type { nb } from '@ovnkeeper/ovn';
import type { RowRef } from '@ovnkeeper/revision-sync';
import { covers } from '../covers.js';
import type { Intent, Port, Unit, Wanted } from './intent.js';
import { isPing, mostSpecific, PROTOCOLS } from './packet.js';
import { End, type Path } from './path.js';
import type { Leg, Walk } from './walk.js';

type RouterPort = Wanted<nb.LogicalRouterPort>;

interface Route {
  prefix: string;
  out: RouterPort;
  /** Undefined for one of the router's own subnets. */
  row?: Wanted<nb.LogicalRouterStaticRoute>;
}

export const portIdOf = ({ key }: RouterPort): string => key.slice(routerPortName('').length);
export const addressesOf = ({ row }: RouterPort): string[] =>
  row.networks?.map((each) => each.replace(/\/.*/, '')) ?? [];
const reaches = ({ row }: RouterPort, address: string): boolean =>
  row.networks?.some((cidr) => covers(cidr, address)) ?? false;

/** By SQL, since the oldest releases do not mark a gateway's row. */
export async function gatewaysOf(router: Unit, intent: Intent): Promise<RouterPort[]> {
  const links = await intent.routerPorts('router_id', router.id);
  const ids = links.filter(({ type }) => type === deviceOwner.routerGateway).map(({ portId }) => portId);
  return router
    .rows<nb.LogicalRouterPort>('Logical_Router_Port')
    .filter((port) => ids.includes(portIdOf(port)));
}

/** Takes the packet from one of a router's ports to the next. */
export async function route(entered: Port, router: Unit, walk: Walk): Promise<Leg | End> {
  const { intent, path } = walk;
  const [holder] = router.rows<nb.LogicalRouter>('Logical_Router');
  const ports = router.rows<nb.LogicalRouterPort>('Logical_Router_Port');
  const inPort = ports.find((port) => portIdOf(port) === entered.id);
  if (!holder || !inPort) {
    const message = 'this router is not implemented by OVN';
    return path.loseSight(router, {
      code: 'foreign-router',
      message,
      advice: 'Ask the driver of its flavour.',
    });
  }
  const visit = path.visit(router, holder);
  path.used.add(inPort);
  if (holder.row.enabled === false) {
    const advice = `openstack router set --enable ${router.id}`;
    return path.drop(router, { code: 'router-disabled', message: 'its admin state is down', advice });
  }

  // A router on a tunnelled external network is pinned to one chassis, and there NAT applies on every port.
  const isPinned = holder.row.options?.chassis !== undefined;
  const gateways = await gatewaysOf(router, intent);
  const isGateway = (port: RouterPort): boolean => gateways.includes(port);
  const natsOn = (port: RouterPort, nats: Wanted<nb.NAT>[]): Wanted<nb.NAT>[] =>
    nats.filter(({ row }) => {
      if (isPinned || !isGateway(port)) return isPinned;
      const named = (row.gateway_port as unknown as RowRef | undefined)?.key;
      return named ? named === port.key : gateways.length === 1 || reaches(port, row.external_ip ?? '');
    });
  const floatingNats = async (
    by: 'floating_ip_address' | 'fixed_ip_address',
    address: string,
  ): Promise<Wanted<nb.NAT>[]> => {
    const found = await intent.floatingIps(by, address, router.id);
    const units = await intent.units(found.map(({ id }) => unitKey('floatingIp', id)));
    return units.flatMap((unit) => unit.rows<nb.NAT>('NAT'));
  };
  /** A distributed floating IP is served by its port's own chassis. */
  const pass = (port: RouterPort, nat?: Wanted<nb.NAT>): void => {
    const isCentral = isGateway(port) || port.row.options?.['reside-on-redirect-chassis'] === 'true';
    if (isPinned || (isCentral && !nat?.row.external_mac)) path.gateways.push(router);
  };

  const { destination } = path.packet;
  const isForwarded = await forward(holder, router, walk);
  const [dnat] = isForwarded ? [] : natsOn(inPort, await floatingNats('floating_ip_address', destination));
  pass(inPort, dnat);
  if (dnat) {
    path.rewrite({ destination: dnat.row.logical_ip ?? '' }, dnat);
    path.hop(router, `floating IP ${destination} -> ${dnat.row.logical_ip}`);
  } else if (!isForwarded && (isGateway(inPort) || isPinned)) {
    const [unforwarded] = await intent.floatingIps('floating_ip_address', destination, router.id);
    if (unforwarded)
      return refuseUnforwarded(await intent.unit(unitKey('floatingIp', unforwarded.id)), router, path);
  }

  const own = ports.find((port) => addressesOf(port).includes(path.packet.destination));
  if (own) return answer(own, router, walk);
  const chosen = await chooseRoute(router, ports, walk);
  if (chosen instanceof End) return chosen;
  const { out, prefix, row } = chosen;
  visit.routedBy = prefix;
  path.used.add(out);
  if (row) path.used.add(row);
  const port = await intent.port(portIdOf(out));
  const [from, to] = [await intent.switchOf(entered), await intent.switchOf(port)];
  path.hop(router, `${from.label} -> ${to.label}${row ? `, by ${prefix} via ${row.row.nexthop}` : ''}`);

  const { source } = path.packet;
  const translates = (visit.mayHideSource = isGateway(out) || isPinned);
  const nats = translates
    ? [...(await floatingNats('fixed_ip_address', source)), ...router.rows<nb.NAT>('NAT')]
    : [];
  const [snat] = mostSpecific(natsOn(out, nats), (nat) => nat.row.logical_ip ?? '', source);
  pass(out, snat);
  if (snat) {
    path.rewrite({ source: snat.row.external_ip ?? '' }, snat);
    path.hop(
      router,
      `${snat.row.type === 'snat' ? 'SNAT' : 'floating IP'}: source ${source} -> ${snat.row.external_ip}`,
    );
  } else if (isGateway(out) && !source.includes(':')) path.hop(router, `no SNAT: the source stays ${source}`);
  return { port, nextHop: row?.row.nexthop ?? path.packet.destination };
}

/** Port forwarding, which is done by the first switch or router that has its load balancer. */
export async function forward(holder: Wanted, place: Unit, { intent, path }: Walk): Promise<boolean> {
  const { destination, destinationPort, protocol } = path.packet;
  const found =
    destinationPort === undefined ? [] : await intent.floatingIps('floating_ip_address', destination);
  const units = await intent.units(found.map(({ id }) => unitKey('floatingIp', id)));
  const front = `${destination}:${destinationPort}`;
  for (const balancer of units.flatMap((unit) => unit.rows<nb.LoadBalancer>('Load_Balancer'))) {
    const { row, memberOf } = balancer;
    const [address, port] = row.vips?.[front]?.split(':') ?? [];
    const isHere = memberOf?.some((each) => each.holder.key === holder.key);
    if (!address || !isHere || PROTOCOLS[row.protocol ?? 'tcp'] !== protocol) continue;
    path.rewrite({ destination: address, destinationPort: Number(port) }, balancer);
    path.hop(place, `port forwarding ${front} -> ${address}:${port}`);
    return true;
  }
  return false;
}

function refuseUnforwarded(floatingIp: Unit, router: Unit, path: Path): End {
  const distance = (each: { port: number }): number =>
    Math.abs(each.port - (path.packet.destinationPort ?? 0));
  const [nearest] = floatingIp
    .rows<nb.LoadBalancer>('Load_Balancer')
    .flatMap(({ row }) =>
      Object.entries(row.vips ?? {}).map(([front, back]) => ({
        ...row,
        port: Number(front.split(':')[1]),
        back,
      })),
    )
    .sort((a, b) => distance(a) - distance(b));
  const hint = nearest ? `; nearest: ${nearest.protocol}/${nearest.port} to ${nearest.back}` : '';
  return path.drop(router, {
    code: 'no-port-forwarding',
    resource: floatingIp.key,
    message: `floating IP ${floatingIp.label} does not forward this${hint}`,
    advice: 'If it should: openstack floating ip port forwarding create ...',
  });
}

function answer(own: RouterPort, router: Unit, { path, to }: Walk): End {
  const { destination } = path.packet;
  path.used.add(own);
  if (isPing(path.packet) && (to.portId ?? portIdOf(own)) === portIdOf(own)) {
    path.hop(router, `${destination} is its own address, and it answers`);
    return new End('delivered');
  }
  return path.drop(router, {
    code: 'router-address',
    message: `${destination} is the router's own address, which answers only pings`,
    advice: "Send it to an instance's address or floating IP.",
  });
}

async function chooseRoute(
  router: Unit,
  ports: readonly RouterPort[],
  { path, live }: Walk,
): Promise<Route | End> {
  const { destination } = path.packet;
  const routes: Route[] = ports.flatMap((out) => out.row.networks?.map((prefix) => ({ prefix, out })) ?? []);
  let withdrawn: string | undefined;
  for (const row of router.rows<nb.LogicalRouterStaticRoute>('Logical_Router_Static_Route')) {
    const { ip_prefix: prefix = '', nexthop = '', output_port: named } = row.row;
    if (!covers(prefix, destination)) continue;
    // northd ignores a route whose next hop is on none of the router's subnets.
    const out = ports.find((port) => (named ? port.key === named : reaches(port, nexthop)));
    if (out && named && (await live.isBfdDown(named, nexthop))) withdrawn = nexthop;
    else if (out) routes.push({ prefix, out, row });
  }
  const best = mostSpecific(routes, ({ prefix }) => prefix, destination);
  const chosen = best.find(({ row }) => !row) ?? path.choose(best);
  if (chosen) return chosen;
  if (withdrawn !== undefined) {
    const message = `its route via ${withdrawn} is withdrawn, because BFD is down`;
    return path.drop(router, {
      code: 'bfd-down',
      message,
      advice: `Check BFD on ${withdrawn} and on the gateway chassis.`,
    });
  }
  return path.drop(router, {
    code: 'no-route',
    message: `it has no route to ${destination}`,
    advice: 'Give it an interface on that subnet, a route, or an external gateway.',
  });
}
