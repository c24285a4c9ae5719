import { BlockList, isIP, isIPv4, isIPv6 } from 'node:net';
import type { InstancePort } from '@ovnkeeper/metadata-proxy';
import type { sb } from '@ovnkeeper/ovn';

export type Binding = Pick<sb.PortBinding, 'logical_port' | 'mac' | 'external_ids'>;

/** What one network's namespace should look like. */
export interface NetworkPlan {
  id: string;
  /** The metadata port, whose place on the switch the namespace takes. */
  portId: string;
  mac: string;
  mtu: number | undefined;
  /** The metadata port's IPv4 addresses, with prefix lengths, in the subnets that have a local port. */
  cidrs: string[];
  ipv6: boolean;
}

export interface LocalPort extends InstancePort {
  portId: string;
}

export interface LocalNetwork {
  ports: LocalPort[];
  /** Undefined when there is no metadata port, or no local port with an address. */
  plan: NetworkPlan | undefined;
}

export function describeNetwork(
  id: string,
  localBindings: readonly Binding[],
  metadataPort: Binding | undefined,
): LocalNetwork {
  const ports = localBindings.flatMap((binding) =>
    interfacesOf(binding).map((each) => ({
      ...each,
      portId: binding.logical_port,
      networkId: id,
      instanceId: binding.external_ids['neutron:device_id'] ?? '',
      projectId: binding.external_ids['neutron:project_id'] ?? '',
    })),
  );
  const addresses = ports.flatMap((port) => port.addresses);
  return { ports, plan: metadataPort && planNetwork(id, addresses, metadataPort, localBindings) };
}

function planNetwork(
  id: string,
  addresses: readonly string[],
  metadataPort: Binding,
  localBindings: readonly Binding[],
): NetworkPlan | undefined {
  const mac = interfacesOf(metadataPort)[0]?.mac;
  if (mac === undefined || addresses.length === 0) return undefined;
  const cidrs = metadataPort.external_ids['neutron:cidrs'] ?? '';
  return {
    id,
    portId: metadataPort.logical_port,
    mac,
    // Up to 2026.1 only instances' ports name the network's MTU, and `provision_datapath` takes it from one of them.
    mtu: leastMtu([metadataPort]) ?? leastMtu(localBindings),
    cidrs: cidrs.split(' ').filter((cidr) => holdsAny(cidr, addresses)),
    ipv6: addresses.some((address) => isIPv6(address)),
  };
}

function leastMtu(bindings: readonly Binding[]): number | undefined {
  const named = bindings
    .map(({ external_ids }) => external_ids['neutron:mtu'] ?? '')
    .filter((mtu) => /^[1-9]\d*$/.test(mtu));
  return named.length > 0 ? Math.min(...named.map(Number)) : undefined;
}

/** Reads entries of the form `MAC IP...`. A bare MAC beside them is an allowed address pair's. */
function interfacesOf({ mac: entries }: Binding): { mac: string; addresses: string[] }[] {
  const interfaces = entries.flatMap((entry) => {
    const [mac = '', ...words] = entry.trim().toLowerCase().split(/\s+/);
    const addresses = words.filter((word) => isIP(word) !== 0);
    return /^([\da-f]{2}:){5}[\da-f]{2}$/.test(mac) ? [{ mac, addresses }] : [];
  });
  const addressed = interfaces.filter(({ addresses }) => addresses.length > 0);
  return addressed.length > 0 ? addressed : interfaces.slice(0, 1);
}

function holdsAny(cidr: string, addresses: readonly string[]): boolean {
  const [, own = '', prefixLength] = /^(.*)\/([12]?\d|3[0-2])$/.exec(cidr) ?? [];
  if (!isIPv4(own)) return false;
  const subnet = new BlockList();
  subnet.addSubnet(own, Number(prefixLength));
  return addresses.some((address) => subnet.check(address));
}
