// What SQL says about who needs a group of chassis.
import type { UnitKey } from '@ovnkeeper/revision-sync';
import { rowsWhere, type Selection } from '../../db/bulk.js';
import type { Database } from '../../db/tables/index.js';
import { isExternal, parseBindingProfile } from '../../resources/binding-profile.js';
import { zonesOf } from '../../resources/load-networks.js';
import { idsOfKind, unitKey } from '../../resources/names.js';
import { interfaceOwners } from '../../resources/port-kinds.js';
import { segmentsOfPorts } from '../../resources/port-segments.js';
import type { Network, Port } from '../../resources/records.js';
import type { Reader } from '../../resources/resources.js';
import { loadRouterRecords } from '../../resources/router-records.js';
import { staticSegments } from '../../resources/switch-layout.js';

export type Scope = readonly UnitKey[] | 'all';

export interface Router {
  id: string;
  name: string;
  zoneHints: readonly string[];
  /** The main one first. */
  gateways: GatewayPort[];
  interfaces: { portId: string; networkId: string }[];
}

export interface GatewayPort {
  portId: string;
  /** None on a tunnelled network, or on one with several segments. */
  physnet: string | undefined;
  /** Without a physnet: those of the segments that its addresses can be on. */
  segmentPhysnets: readonly string[];
}

export interface Topology {
  routers: Router[];
  networks: Network[];
  /** Their traffic bypasses their own host's switch, so another chassis must answer their DHCP. */
  externalPorts: Port[];
}

/** The resources in scope, with the networks of those ports and the routers of those networks. */
export async function loadTopology(scope: Scope, reader: Reader): Promise<Topology> {
  const { sql, resources } = reader;
  const ports = await findSpecialPorts(sql, idsOfKind(scope, 'port'), idsOfKind(scope, 'network'));
  const networkIds = widened(
    idsOfKind(scope, 'network'),
    ports.map((port) => port.network_id),
  );
  await resources.loadNetworks(networkIds);
  await resources.loadPorts(ports.map((port) => port.id));
  const attached = networkIds === 'all' ? [] : await findInterfaces(sql, 'network_id', networkIds);
  const routerIds = widened(
    idsOfKind(scope, 'router'),
    attached.map((port) => port.router_id),
  );
  return {
    routers: await loadRouters(routerIds, reader),
    networks:
      networkIds === 'all'
        ? [...resources.networks.values()]
        : networkIds.flatMap((id) => resources.networks.get(id) ?? []),
    externalPorts: ports.flatMap(({ id }) => resources.ports.get(id) ?? []).filter(isExternalPort),
  };
}

/** A router's networks follow its group, and a network's external ports follow the network's. */
export async function withFollowers(sql: Database, scope: readonly UnitKey[]): Promise<UnitKey[]> {
  const named = await findSpecialPorts(sql, idsOfKind(scope, 'port'), []);
  const interfaces = await findInterfaces(sql, 'router_id', idsOfKind(scope, 'router'));
  const networks = [...named, ...interfaces].map((port) => unitKey('network', port.network_id));
  const ports = await findSpecialPorts(sql, [], idsOfKind([...scope, ...networks], 'network'));
  return [...new Set([...scope, ...networks, ...ports.map(({ id }) => unitKey('port', id))])];
}

/** To Neutron, a network with several segments has no physnet of its own (OVNClient._get_physnet). */
export function physnetOf(network: Network | undefined): string | undefined {
  const [segment, another] = network ? staticSegments(network) : [];
  return another ? undefined : segment?.physicalNetwork;
}

function widened(selection: Selection, more: readonly string[]): Selection {
  return selection === 'all' ? selection : [...new Set([...selection, ...more])];
}

async function loadRouters(ids: Selection, reader: Reader): Promise<Router[]> {
  const { sql, resources, settings } = reader;
  const routers = [...(await loadRouterRecords(ids, reader)).values()];
  const physnetAt = (port: Port): string | undefined => physnetOf(resources.networks.get(port.networkId));
  const segments = await segmentsOfPorts(
    sql,
    routers.flatMap(({ gateways }) => gateways.flatMap((port) => (physnetAt(port) ? [] : port.id))),
  );
  return routers.map((router) => ({
    id: router.id,
    name: router.name,
    zoneHints: zonesOf(router, settings),
    gateways: router.gateways
      .toSorted((left, right) => Number(right === router.primary) - Number(left === router.primary))
      .map((port) => ({
        portId: port.id,
        physnet: physnetAt(port),
        segmentPhysnets: segments.get(port.id)?.flatMap((segment) => segment.physical_network || []) ?? [],
      })),
    interfaces: router.interfaces.map(({ id, networkId }) => ({ portId: id, networkId })),
  }));
}

function findInterfaces(
  sql: Database,
  by: 'router_id' | 'network_id',
  ids: Selection,
): Promise<{ router_id: string; network_id: string }[]> {
  const query = sql
    .selectFrom('routerports')
    .innerJoin('ports', 'ports.id', 'routerports.port_id')
    .select(['router_id', 'network_id'])
    .where('port_type', 'in', interfaceOwners);
  return rowsWhere(query, by, ids);
}

/** The few ports that may be external, so that not every port has to be loaded. */
async function findSpecialPorts(
  sql: Database,
  portIds: Selection,
  networkIds: Selection,
): Promise<{ id: string; network_id: string }[]> {
  const query = sql
    .selectFrom('ml2_port_bindings as binding')
    .innerJoin('ports', 'ports.id', 'binding.port_id')
    .select(['ports.id', 'network_id'])
    .where('vnic_type', '!=', 'normal');
  const named = await rowsWhere(query, 'ports.id', portIds);
  const onNetworks = portIds === 'all' ? [] : await rowsWhere(query, 'network_id', networkIds);
  return [...new Map([...named, ...onNetworks].map((port) => [port.id, port])).values()];
}

function isExternalPort(port: Port): boolean {
  try {
    return isExternal(port, parseBindingProfile(port));
  } catch {
    // The port's own projection reports its profile, and keeps its rows.
    return false;
  }
}
