// A router that has learnt the wrong MAC for a floating IP or a gateway sends its packets nowhere.
import { externalId, isGatewayPort, ovnName, routerIdOf, unitKey } from '@ovnkeeper/neutron';
import type { nb } from '@ovnkeeper/ovn';
import { covers } from '../covers.js';
import type { Finding } from '../finding.js';
import type { Sources } from '../state/inspector.js';
import { equalTo, readRows } from '../state/read-rows.js';
import { counted, someOf } from '../words.js';

type Nat = Pick<nb.NAT, 'external_mac' | 'external_ids'>;
type RouterPort = Pick<
  nb.LogicalRouterPort,
  'name' | 'mac' | 'networks' | 'external_ids' | 'ha_chassis_group' | 'gateway_chassis'
>;

const networkOf = (port: RouterPort): string | undefined => port.external_ids[externalId.networkName];

/** Whether a MAC is the floating IP's own, or its router's. `ports` are the router ports that have it. @internal */
export function answersFor(
  mac: string,
  nat: Nat,
  ports: readonly Pick<RouterPort, 'external_ids'>[],
): boolean {
  return mac === nat.external_mac || ports.some((port) => routerIdOf(port) === routerIdOf(nat));
}

interface Owner {
  resource: string;
  network: string | undefined;
  has(mac: string): boolean;
}

/** `MAC_Binding` can hold millions of rows, so only those of the addresses that we know the owner of are read. */
export async function macBindingFindings(
  sources: Sources,
  addresses: readonly string[] | 'all',
): Promise<Finding[]> {
  if (addresses.length === 0) return [];
  const nb = await sources.nb();
  const ports = await readRows(nb, 'Logical_Router_Port', [
    'name',
    'mac',
    'networks',
    'external_ids',
    'ha_chassis_group',
    'gateway_chassis',
  ]);
  const some = addresses === 'all' ? undefined : equalTo('external_ip', addresses);
  const owners = ownersByAddress(
    await readRows(nb, 'NAT', ['external_ip', 'external_mac', 'external_ids'], some),
    ports,
  );
  const asked = addresses === 'all' ? owners.keys() : addresses.filter((address) => owners.has(address));
  const learnt = await readRows(
    await sources.sb(),
    'MAC_Binding',
    ['ip', 'mac', 'logical_port'],
    equalTo('ip', asked),
  );

  const portNamed = new Map(ports.map((port) => [port.name, port]));
  const stale = new Map<string, string[]>();
  for (const { ip, mac, logical_port } of learnt) {
    const [rightful = [], learner] = [owners.get(ip), portNamed.get(logical_port)];
    if (rightful.some((owner) => owner.has(mac))) continue;
    // Another network may use the same range.
    if (
      learner?.networks.some((cidr) => covers(cidr, ip)) &&
      rightful.every(({ network }) => network && network !== networkOf(learner))
    )
      continue;
    stale.set(ip, [...(stale.get(ip) ?? []), mac]);
  }
  return [...stale].map(([ip, macs]) => ({
    code: 'stale-mac-binding',
    severity: 'warning',
    resource: owners.get(ip)?.[0]?.resource,
    message: `${counted(macs.length, 'router has', 'routers have')} learnt ${someOf([...new Set(macs)])} for ${ip}, which is not its MAC`,
    advice: `If they come back, something else answers for the address. Delete the rows that this lists: ovn-sbctl find MAC_Binding ip='"${ip}"'`,
  }));
}

function ownersByAddress(
  nats: readonly (Nat & { external_ip: string })[],
  ports: readonly RouterPort[],
): Map<string, Owner[]> {
  const [owners, portsByMac] = [new Map<string, Owner[]>(), new Map<string, RouterPort[]>()];
  const add = <Item>(map: Map<string, Item[]>, key: string, item: Item): unknown =>
    map.set(key, [...(map.get(key) ?? []), item]);
  for (const port of ports) {
    add(portsByMac, port.mac, port);
    const routerId = routerIdOf(port);
    // The oldest releases do not mark a gateway port.
    if (!routerId || !(isGatewayPort(port) || port.gateway_chassis.length > 0)) continue;
    const resource = unitKey('router', routerId);
    for (const cidr of port.networks)
      add(owners, cidr.replace(/\/.*/, ''), {
        resource,
        network: networkOf(port),
        has: (mac) => mac === port.mac,
      });
  }
  for (const nat of nats) {
    const { [externalId.fipId]: id, [externalId.fipNetworkId]: networkId } = nat.external_ids;
    const has = (mac: string): boolean => answersFor(mac, nat, portsByMac.get(mac) ?? []);
    if (id)
      add(owners, nat.external_ip, {
        resource: unitKey('floatingIp', id),
        network: networkId && ovnName(networkId),
        has,
      });
  }
  return owners;
}
