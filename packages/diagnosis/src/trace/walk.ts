// Follows a packet through what Neutron intends, from switch to router to switch.
import { unitKey } from '@ovnkeeper/neutron';
import type { nb } from '@ovnkeeper/ovn';
import { covers } from '../covers.js';
import type { Ends } from './ends.js';
import { filterAt } from './filter.js';
import { UnreadableUnitError, type Intent, type Port, type Unit } from './intent.js';
import type { Live } from './live.js';
import { UnreadableMatchError } from './match.js';
import { enter, gatewayOfFloatingIp } from './outside.js';
import { mostSpecific, versionOf, type Packet } from './packet.js';
import { End, Path } from './path.js';
import { forward, route } from './router.js';

export interface Walk extends Ends {
  intent: Intent;
  live: Live;
  path: Path;
}

/** One crossing of a switch. */
export interface Leg {
  /** The sender, or from outside any port of the switch. */
  port: Port;
  fromOutside?: boolean;
  nextHop: string;
}

const MOST_LEGS = 16;
const MOST_PATHS = 16;

/** Each path that equal routes allow. `isWhole` is false if there are too many to follow. */
export async function walkAll(
  packet: Packet,
  given: Omit<Walk, 'path'>,
): Promise<{ paths: Path[]; isWhole: boolean }> {
  const paths: Path[] = [];
  const waiting: number[][] = [[]];
  while (waiting.length > 0 && paths.length < MOST_PATHS) {
    const choices = waiting.shift() ?? [];
    const path = new Path(packet, choices);
    path.verdict = (
      await walkOne({ ...given, path }).catch((error: unknown) => unreadable(error, path))
    ).verdict;
    paths.push(path);
    const taken = path.forks.map((_, fork) => choices[fork] ?? 0);
    for (const [fork, count] of path.forks.entries())
      for (let other = 1; fork >= choices.length && other < count; other++)
        waiting.push([...taken.slice(0, fork), other]);
  }
  return { paths, isWhole: waiting.length === 0 };
}

function unreadable(error: unknown, path: Path): End {
  if (!(error instanceof UnreadableUnitError || error instanceof UnreadableMatchError)) throw error;
  const resource = error instanceof UnreadableUnitError ? error.unit : undefined;
  path.findings.push({
    code: 'unreadable',
    severity: 'warning',
    resource,
    message: `cannot follow it through ${resource ?? 'an ACL'}: ${error.message}`,
    advice: 'Correct the resource in Neutron, or ask ovn-trace.',
  });
  return new End('unsure');
}

async function walkOne(walk: Walk): Promise<End> {
  const { path, fromPortId } = walk;
  let next = fromPortId === undefined ? await enter(walk) : await send(fromPortId, walk);
  for (let legs = 0; !(next instanceof End); legs++) {
    if (legs === MOST_LEGS) {
      const message = 'it goes round in a loop until its TTL ends';
      return path.drop(next.port, { code: 'routing-loop', message, advice: 'Correct the routes above.' });
    }
    next = await cross(next, walk);
  }
  return next;
}

/** The instance's own choice of a next hop, as DHCP or a router's advertisement tells it. */
async function send(portId: string, walk: Walk): Promise<Leg | End> {
  const { intent, path } = walk;
  const port = await actingPort(await intent.port(portId), walk);
  if (port instanceof End) return port;
  const { source, destination } = path.packet;
  const addresses = (await intent.addressesOf(port.id)).filter(
    ({ cidr }) => versionOf(cidr) === versionOf(source),
  );
  const subnet = addresses.find(({ cidr }) => covers(cidr, source)) ?? addresses[0];
  const routes = [
    ...addresses.map(({ cidr }) => ({ destination: cidr, nexthop: destination })),
    ...(subnet ? await intent.hostRoutes(subnet.subnetId) : []),
  ];
  const nextHop =
    mostSpecific(routes, (each) => each.destination, destination)[0]?.nexthop ?? subnet?.gateway;
  if (nextHop) return { port, nextHop: nextHop === '0.0.0.0' ? destination : nextHop };
  return path.drop(port, {
    code: 'no-gateway',
    message: `it has no route to ${destination}: ${subnet ? 'its subnet has no gateway' : 'it is on no such subnet'}`,
    advice: 'Give the subnet a gateway or a host route.',
  });
}

/** The port whose switch port has the traffic: for a virtual one, its parent. */
async function actingPort(port: Port, walk: Walk): Promise<Port | End> {
  const { intent, live, path } = walk;
  if (!port.switchPort) {
    return path.drop(port, {
      code: 'port-unbound',
      message: 'it is on no switch until it is bound to a host',
      advice: 'Attach it to an instance.',
    });
  }
  const { type, options } = port.switchPort.row;
  path.used.add(port.switchPort);
  if (type === '' || type === 'virtual') path.claimed.push(port);
  if (type !== 'virtual') return port;
  const parents = options?.['virtual-parents']?.split(',') ?? [];
  const active = await live.virtualParent(port.id);
  const parent = await intent.port(parents.find((id) => id === active) ?? parents[0] ?? '');
  path.hop(port, `a virtual port, ${active === parent.id ? 'now' : 'here taken to be'} on ${parent.label}`);
  return parent.switchPort?.row.type === 'virtual' ? parent : actingPort(parent, walk);
}

/** SR-IOV and bare-metal ports are on the physical network, where OVN filters nothing. */
async function passPort(
  port: Port,
  direction: nb.ACL['direction'],
  sender: Port | undefined,
  walk: Walk,
): Promise<End | undefined> {
  if (port.switchPort) walk.path.used.add(port.switchPort);
  if (port.switchPort?.row.type !== 'external') return filterAt(port, direction, sender, walk);
  if (useLocalnets(await walk.intent.switchOf(port), walk.path).length === 0) {
    return walk.path.drop(port, {
      code: 'no-physical-network',
      message: 'its traffic bypasses Open vSwitch, and its network has no physical segment',
      advice: 'Put it on a VLAN or flat network.',
    });
  }
  walk.path.hop(port, 'its traffic bypasses Open vSwitch, so no security group applies');
  return undefined;
}

function useLocalnets(network: Unit, path: Path): string[] {
  const localnets = network.rows<nb.LogicalSwitchPort>('Logical_Switch_Port');
  for (const localnet of localnets) path.used.add(localnet);
  return localnets.map(({ row }) => row.options?.network_name ?? '');
}

async function cross({ port, fromOutside, nextHop }: Leg, walk: Walk): Promise<Leg | End> {
  const { intent, path, to } = walk;
  // One read serves the switch and the port's groups.
  if (!fromOutside) await intent.filtersOf(port);
  const network = await intent.switchOf(port);
  const [holder] = network.rows('Logical_Switch');
  if (holder) path.visit(network, holder);
  const sender = fromOutside ? undefined : port;
  if (sender) {
    const end = await passPort(sender, 'from-lport', sender, walk);
    if (end) return end;
  } else {
    path.hop(
      'outside',
      `${path.packet.source} enters ${network.label} from ${useLocalnets(network, path).join(' or ')}`,
    );
  }

  const { destination: front } = path.packet;
  if (holder && sender?.switchPort?.row.type === '' && (await forward(holder, network, walk))) {
    if (path.packet.destination === path.packet.source) {
      path.packet = { ...path.packet, source: front };
      return (await passPort(sender, 'to-lport', sender, walk)) ?? new End('delivered');
    }
  }

  const found = await findReceiver(nextHop, port, network, walk);
  if (found === undefined) return leave(nextHop, network, walk);
  const receiver = found instanceof End ? found : await actingPort(found, walk);
  if (receiver instanceof End) return receiver;
  const end = await passPort(receiver, 'to-lport', sender, walk);
  if (end) return end;

  const [link] = await intent.routerPorts('port_id', receiver.id);
  if (link) return route(receiver, await intent.unit(unitKey('router', link.routerId)), walk);
  const { destination } = path.packet;
  if (nextHop !== destination) {
    return path.loseSight(receiver, {
      code: 'next-hop-instance',
      message: `it is the next hop to ${destination}, and what it does with the packet is not known`,
      advice: `Trace on from this port, with the source address ${path.packet.source}.`,
    });
  }
  if (to.portId === undefined || to.portId === (found as Port).id) return new End('delivered');
  return path.drop(receiver, {
    code: 'other-port',
    message: `from here ${destination} is this port, not the one that was asked for`,
    advice: 'The two networks overlap: use a floating IP.',
  });
}

/** Who answers ARP or neighbour discovery for the address. Undefined if no port of the switch does. */
async function findReceiver(
  address: string,
  beside: Port,
  network: Unit,
  { intent, path }: Walk,
): Promise<Port | End | undefined> {
  const holder = await intent.holderOf(address, beside);
  if (holder?.floatingIpId) return gatewayOfFloatingIp(holder.floatingIpId, { intent, path });
  if (holder) {
    const port = await intent.port(holder.id);
    return !port.switchPort || port.switchPort.parent?.key === beside.switchPort?.parent?.key
      ? port
      : undefined;
  }
  const pairs = await intent.pairsCovering(address, beside);
  // An appliance's pair covers the physical router's address too, and it does not answer for that.
  const isPhysical = network.rows('Logical_Switch_Port').length > 0;
  const claimants = pairs.filter(({ pair }) => !pair.includes('/') || /\/(32|128)$/.test(pair));
  const pair = path.choose(claimants.length > 0 || isPhysical ? claimants : pairs.slice(0, 1));
  if (!pair) return undefined;
  const port = await intent.port(pair.id);
  path.hop(port, `taken to have ${address}, which its allowed address pairs cover`);
  return port;
}

async function leave(nextHop: string, network: Unit, walk: Walk): Promise<Leg | End> {
  const { path, to } = walk;
  const physnets = useLocalnets(network, path);
  const { destination } = path.packet;
  const isDirect = nextHop === destination;
  if (physnets.length === 0) {
    return path.drop(network, {
      code: isDirect ? 'no-such-address' : 'no-next-hop',
      message: `no port of this network has ${nextHop}${isDirect ? '' : `, the next hop to ${destination}`}`,
      advice: isDirect ? 'Check the address.' : 'Attach the subnet to a router, or correct the route.',
    });
  }
  path.hop(network, `leaves the cloud on ${physnets.join(' or ')}, to ${nextHop}`);
  if (to.things.length === 0 || (isDirect && !to.portId)) return new End('delivered');

  const hasLeftBefore = path.findings.some(({ code }) => code === 'physical-network');
  const back = hasLeftBefore || isDirect ? undefined : await enter(walk, 'again');
  if (back instanceof End) return back;
  if (!back) {
    const [floatingIp] = to.portId ? await walk.intent.floatingIps('fixed_port_id', to.portId) : [];
    return path.drop('outside', {
      code: 'no-route',
      message: `no router of the cloud leads from here to ${destination}, and outside it is not reachable`,
      advice: floatingIp
        ? `Use its floating IP, ${floatingIp.address}.`
        : 'Join the networks by a router, or use a floating IP.',
    });
  }
  path.findings.push({
    code: 'physical-network',
    severity: 'warning',
    resource: network.key,
    message: `it passes the physical router ${nextHop}, of which Neutron knows nothing`,
    advice: `Check that ${nextHop} routes to ${destination}.`,
  });
  return back;
}
