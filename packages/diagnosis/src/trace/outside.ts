// Where a packet from outside enters the cloud, if the physical network routes as Neutron expects.
import { unitKey } from '@ovnkeeper/neutron';
import { covers } from '../covers.js';
import type { Intent, Port } from './intent.js';
import { versionOf } from './packet.js';
import { End } from './path.js';
import { addressesOf, gatewaysOf, portIdOf } from './router.js';
import type { Leg, Walk } from './walk.js';

/** For a packet that has left the cloud, it is undefined if there is no way in. */
export async function enter(walk: Walk): Promise<Leg | End>;
export async function enter(walk: Walk, again: 'again'): Promise<Leg | End | undefined>;
export async function enter(walk: Walk, again?: 'again'): Promise<Leg | End | undefined> {
  const { intent, path, to } = walk;
  const { destination } = path.packet;
  for (const { kind, id } of to.things) {
    const port = kind === 'port' ? await intent.port(id) : await gatewayOfFloatingIp(id, walk);
    if (port instanceof End) return port;
    const way = kind === 'port' ? await wayTo(port, walk) : { port, nextHop: destination };
    if (way && (await isPhysical(way.port, intent))) return { ...way, fromOutside: true };
  }
  if (again) return undefined;
  const [floatingIp] = await intent.floatingIps('fixed_port_id', to.things[0]?.id ?? '');
  const isPrivate = versionOf(destination) === 4 && to.things[0]?.kind === 'port';
  return path.drop('outside', {
    code: isPrivate ? 'no-floating-ip' : 'no-route',
    message: `nothing leads from a physical network to ${destination}`,
    advice: floatingIp
      ? `Use its floating IP, ${floatingIp.address}.`
      : isPrivate
        ? 'Give the port a floating IP, or forward a port of one to it.'
        : 'Give its router a gateway on a physical network.',
  });
}

export async function gatewayOfFloatingIp(
  id: string,
  { intent, path }: Pick<Walk, 'intent' | 'path'>,
): Promise<Port | End> {
  const [floatingIp] = await intent.floatingIps('id', id);
  const ports = await intent.routerPorts('router_id', floatingIp?.routerId ?? '');
  const gateway = ports.find(({ networkId }) => networkId === floatingIp?.networkId);
  if (gateway) return intent.port(gateway.portId);
  return path.drop(
    { ...(await intent.unit(unitKey('floatingIp', id))), label: path.packet.destination },
    {
      code: 'floating-ip-unused',
      message: 'the floating IP is associated with no port, and forwards none',
      advice: `openstack floating ip set --port PORT ${id}`,
    },
  );
}

async function isPhysical(port: Port, intent: Intent): Promise<boolean> {
  return (
    port.switchPort !== undefined && (await intent.switchOf(port)).rows('Logical_Switch_Port').length > 0
  );
}

/** Straight onto the port's network, unless a Neutron router is its subnet's gateway. */
async function wayTo(port: Port, { intent, path }: Walk): Promise<Leg | undefined> {
  const { source, destination } = path.packet;
  const subnet = (await intent.addressesOf(port.id)).find(({ address }) => address === destination);
  if (!subnet) return undefined;
  const isRouted =
    subnet.gateway && !covers(subnet.cidr, source) && (await intent.holderOf(subnet.gateway, port));
  if (!isRouted && (await isPhysical(port, intent))) return { port, nextHop: destination };

  // The nearest router whose gateway does not hide the addresses behind it. The set grows as it is walked.
  const networks = new Set([subnet.networkId]);
  for (const networkId of networks) {
    for (const { routerId } of await intent.routerPorts('network_id', networkId)) {
      const router = await intent.unit(unitKey('router', routerId));
      const gateways = await gatewaysOf(router, intent);
      const hides = versionOf(destination) === 4 && router.rows('NAT').length > 0;
      for (const gateway of hides ? [] : gateways) {
        const nextHop = addressesOf(gateway).find((each) => versionOf(each) === versionOf(destination));
        if (nextHop) return { port: await intent.port(portIdOf(gateway)), nextHop };
      }
      if (gateways.length > 0) continue;
      for (const link of await intent.routerPorts('router_id', routerId)) networks.add(link.networkId);
    }
  }
  return undefined;
}
