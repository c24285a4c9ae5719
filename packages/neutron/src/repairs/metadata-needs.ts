// What is wrong with the metadata ports of a network.
import type { nb } from '@ovnkeeper/ovn';
import type { Observed } from '@ovnkeeper/revision-sync';
import { groupBy, narrowed, rowsWhere, type Selection } from '../db/bulk.js';
import type { Database } from '../db/tables/index.js';
import type { Facts } from '../extension/extension.js';
import { loadNetworks } from '../resources/load-networks.js';
import { loadPorts } from '../resources/load-ports.js';
import { deviceOwner } from '../resources/names.js';
import { latestChange, type FixedIp, type Network, type Port, type Subnet } from '../resources/records.js';
import { routesMetadataTo } from '../projection/switching/dhcp-options.js';
import { dhcpKey } from '../projection/switching/dhcp-syntax.js';
import { metadataDeviceOf } from '../resources/metadata-addresses.js';
import { isMetadataPort, metadataDeviceId } from '../resources/port-kinds.js';
import { hasOtherLayout, switchIdsOf } from '../resources/switch-layout.js';
import { isAutoAddressed } from '../store/ipam.js';

export interface MetadataState {
  network: Network;
  /** Oldest first. */
  ports: readonly Port[];
  /** Subnets whose service types keep them for other kinds of port. */
  reservedSubnetIds: ReadonlySet<string>;
}

export type Need =
  | { kind: 'deletePort'; port: Port }
  | { kind: 'releaseAddress'; port: Port; fixedIp: FixedIp }
  | { kind: 'createPort'; deviceId: string; subnets: Subnet[] }
  | { kind: 'addAddress'; port: Port; subnet: Subnet };

export async function loadMetadataStates(sql: Database, ids: Selection): Promise<MetadataState[]> {
  const networks = await loadNetworks(sql, ids);
  const candidates = sql
    .selectFrom('ports')
    .select('id')
    .where('device_owner', '=', deviceOwner.distributed)
    .orderBy('standard_attr_id');
  const portIds = (await rowsWhere(candidates, 'network_id', ids)).map(({ id }) => id);
  const byId = new Map([...(await loadPorts(sql, portIds))].map((port) => [port.id, port]));
  // Health monitors once had the same owner.
  const ports = portIds.flatMap((id) => byId.get(id) ?? []).filter(isMetadataPort);
  const portsOf = groupBy(ports, (port) => port.networkId);

  const subnetIds = narrowed(ids, () => networks.flatMap((network) => network.subnets.map(({ id }) => id)));
  const types = await rowsWhere(sql.selectFrom('subnet_service_types').selectAll(), 'subnet_id', subnetIds);
  const reservedSubnetIds = new Set(types.map((row) => row.subnet_id));
  for (const row of types)
    if (row.service_type === deviceOwner.distributed) reservedSubnetIds.delete(row.subnet_id);
  return networks.map((network) => ({ network, ports: portsOf.get(network.id) ?? [], reservedSubnetIds }));
}

/** Deletions come first, since they free addresses. */
export function metadataNeeds(
  { network, ports, reservedSubnetIds }: MetadataState,
  { settings, observed }: Pick<Facts, 'settings' | 'observed'>,
): Need[] {
  // Under the wrong layout, every working port would look surplus. The network's own unit reports the mismatch.
  if (hasOtherLayout(network, { settings, observed })) return [];
  const usable = network.subnets.filter(({ id }) => !reservedSubnetIds.has(id));
  const subnetsOf = groupBy(usable, (subnet) => metadataDeviceOf(subnet, network, settings));
  const portsOf = groupBy(ports, (port) => port.deviceId);
  const required = new Set(switchIdsOf(network, settings).map(metadataDeviceId));
  for (const [deviceId, subnets] of subnetsOf) if (subnets.some(needsAddress)) required.add(deviceId);

  const needs: Need[] = [];
  // Neutron makes a port for the network as a whole on demand, also where segments have their own.
  const kept = new Set<Port>();
  for (const deviceId of new Set([...required, metadataDeviceId(network.id)])) {
    const subnets = subnetsOf.get(deviceId) ?? [];
    const port = mostUseful(portsOf.get(deviceId) ?? [], subnets, observed);
    if (port) {
      kept.add(port);
      needs.push(...addressNeeds(port, subnets, network));
    } else if (required.has(deviceId)) {
      const addressed = subnets.filter((subnet) => needsAddress(subnet) || isAutoAddressed(subnet));
      needs.push({ kind: 'createPort', deviceId, subnets: addressed });
    }
  }
  const surplus = ports.filter((port) => !kept.has(port));
  return [...surplus.map((port): Need => ({ kind: 'deletePort', port })), ...needs];
}

/** Instances are routed to the port by DHCPv4. Over IPv6 they use a link-local address. */
export function needsAddress(subnet: Subnet): boolean {
  return subnet.enableDhcp && subnet.ipVersion === 4;
}

function lackedSubnets(port: Port, subnets: readonly Subnet[]): Subnet[] {
  const held = new Set(port.fixedIps.map(({ subnetId }) => subnetId));
  return subnets.filter((subnet) => needsAddress(subnet) && !held.has(subnet.id));
}

/** The one that instances are routed to, else the one that serves the most subnets, else the oldest. */
function mostUseful(
  ports: readonly Port[],
  subnets: readonly Subnet[],
  observed: Observed,
): Port | undefined {
  const routes = (port: Port): number =>
    port.fixedIps.filter(({ address, subnetId }) =>
      routesMetadataTo(
        address,
        observed.find<nb.DHCPOptions>('DHCP_Options', dhcpKey(subnetId))?.row.options,
      ),
    ).length;
  const gaps = (port: Port): number => lackedSubnets(port, subnets).length;
  return ports.toSorted((left, right) => routes(right) - routes(left) || gaps(left) - gaps(right))[0];
}

function addressNeeds(port: Port, subnets: readonly Subnet[], network: Network): Need[] {
  const withoutDhcp = network.subnets.filter((subnet) => !subnet.enableDhcp && subnet.ipVersion === 4);
  const idleIds = new Set(withoutDhcp.map(({ id }) => id));
  return [
    ...port.fixedIps
      .filter(({ subnetId }) => idleIds.has(subnetId))
      .map((fixedIp): Need => ({ kind: 'releaseAddress', port, fixedIp })),
    ...lackedSubnets(port, subnets).map((subnet): Need => ({ kind: 'addAddress', port, subnet })),
  ];
}

/** When the API last touched anything that the needs rest on, in ms by the database's clock. */
export function lastChange({ network, ports }: MetadataState): number {
  return latestChange([network, ...network.segments, ...network.subnets, ...ports]);
}
