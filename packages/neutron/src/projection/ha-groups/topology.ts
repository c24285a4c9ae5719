// What SQL says about who needs a group of chassis.
import { rowsWhere, type Selection } from '../../db/bulk.js';
import type { Database } from '../../db/tables/index.js';
import { parseZoneHints } from '../../resources/load-networks.js';
import { deviceOwner } from '../../resources/names.js';
import { segmentsOfPorts } from '../../resources/port-segments.js';
import type { Settings } from '../../settings/settings.js';
import { isExternal, parseBindingProfile } from '../../resources/binding-profile.js';

export interface Router {
  id: string;
  name: string;
  zoneHints: readonly string[];
  /** The main one first. */
  gateways: GatewayPort[];
  interfaces: { portId: string; networkId: string }[];
}

interface GatewayPort {
  portId: string;
  /** None on a tunnelled network, or on one with several segments. */
  physnet: string | undefined;
  /** Without a physnet: those of the segments that its addresses can be on. */
  segmentPhysnets: readonly string[];
}

export interface Network {
  id: string;
  name: string;
  zoneHints: readonly string[];
  physnet: string | undefined;
  hasSwitchPerSegment: boolean;
}

/** A port whose traffic bypasses its own host's switch, so that another chassis must answer its DHCP. */
export interface ExternalPort {
  id: string;
  name: string;
  networkId: string;
  host: string;
}

export interface Topology {
  routers: Router[];
  networks: Network[];
  externalPorts: ExternalPort[];
}

export type Selections = Readonly<Record<'router' | 'network' | 'port', Selection>>;

/** The selected resources, with the networks of those ports and the routers of those networks. */
export async function loadTopology(sql: Database, settings: Settings, ids: Selections): Promise<Topology> {
  const externalPorts = await loadExternalPorts(sql, ids);
  const networkIds = widened(
    ids.network,
    externalPorts.map((port) => port.networkId),
  );
  const networks = await loadNetworks(sql, settings, networkIds);
  const attached =
    networkIds === 'all'
      ? []
      : await rowsWhere(
          routerPorts(sql).where('device_owner', '!=', deviceOwner.routerGateway),
          'network_id',
          networkIds,
        );
  const routerIds = widened(
    ids.router,
    attached.map((port) => port.router_id),
  );
  return { routers: await loadRouters(sql, settings, routerIds, networks), networks, externalPorts };
}

function widened(selection: Selection, more: readonly string[]): Selection {
  return selection === 'all' ? selection : [...selection, ...more];
}

function zoneHintsOf(stored: string | null, settings: Settings): readonly string[] {
  const hints = parseZoneHints(stored).sort();
  return hints.length > 0 ? hints : settings.DEFAULT.default_availability_zones;
}

// oxlint-disable-next-line typescript/explicit-function-return-type -- kysely infers it from the query
function routerPorts(sql: Database) {
  return sql
    .selectFrom('routerports')
    .innerJoin('ports', 'ports.id', 'routerports.port_id')
    .select(['router_id', 'port_id', 'network_id', 'device_owner']);
}

async function loadRouters(
  sql: Database,
  settings: Settings,
  ids: Selection,
  known: readonly Network[],
): Promise<Router[]> {
  const query = sql
    .selectFrom('routers')
    .leftJoin('router_extra_attributes', 'router_id', 'routers.id')
    .select(['routers.id', 'name', 'gw_port_id', 'availability_zone_hints'])
    .where('flavor_id', 'is', null);
  const routers = new Map<string, Router>();
  const mainPorts = new Set<string | null>();
  for (const { id, name, gw_port_id, availability_zone_hints } of await rowsWhere(query, 'routers.id', ids)) {
    const zoneHints = zoneHintsOf(availability_zone_hints, settings);
    routers.set(id, { id, name: name ?? '', zoneHints, gateways: [], interfaces: [] });
    mainPorts.add(gw_port_id);
  }

  const ports = await rowsWhere(routerPorts(sql).orderBy('port_id'), 'router_id', ids);
  const gatewayPorts = ports.filter((port) => port.device_owner === deviceOwner.routerGateway);
  const externalNetworks =
    ids === 'all'
      ? known
      : await loadNetworks(
          sql,
          settings,
          gatewayPorts.map((port) => port.network_id),
        );
  const physnets = new Map(externalNetworks.map((network) => [network.id, network.physnet]));
  const segments = await segmentsOfPorts(
    sql,
    gatewayPorts.flatMap((port) => (physnets.get(port.network_id) ? [] : port.port_id)),
  );
  for (const { router_id, port_id: portId, network_id: networkId, device_owner } of ports) {
    const router = routers.get(router_id);
    const segmentPhysnets = segments.get(portId)?.flatMap((segment) => segment.physical_network || []) ?? [];
    const gateway = { portId, physnet: physnets.get(networkId), segmentPhysnets };
    if (device_owner !== deviceOwner.routerGateway) router?.interfaces.push({ portId, networkId });
    else if (mainPorts.has(portId)) router?.gateways.unshift(gateway);
    else router?.gateways.push(gateway);
  }
  return [...routers.values()];
}

async function loadNetworks(sql: Database, settings: Settings, ids: Selection): Promise<Network[]> {
  const query = sql
    .selectFrom('networks')
    .leftJoin('networksegments as segment', (join) =>
      join.onRef('segment.network_id', '=', 'networks.id').on('segment.is_dynamic', '=', 0),
    )
    .select(['networks.id', 'networks.name', 'availability_zone_hints', 'network_type', 'physical_network']);
  const networks = new Map<string, Network>();
  for (const row of await rowsWhere(query, 'networks.id', ids)) {
    const earlier = networks.get(row.id);
    const isVlan = row.network_type === 'vlan';
    networks.set(row.id, {
      id: row.id,
      name: row.name ?? '',
      zoneHints: zoneHintsOf(row.availability_zone_hints, settings),
      // To Neutron, a network with several segments has no physnet of its own.
      physnet: earlier ? undefined : row.physical_network || undefined,
      hasSwitchPerSegment:
        earlier?.hasSwitchPerSegment || (isVlan && settings.ovn.logical_switch_per_vlan_segment),
    });
  }
  return [...networks.values()];
}

async function loadExternalPorts(sql: Database, ids: Selections): Promise<ExternalPort[]> {
  const query = sql
    .selectFrom('ml2_port_bindings as binding')
    .innerJoin('ports', 'ports.id', 'binding.port_id')
    .select(['ports.id', 'name', 'network_id as networkId', 'host'])
    .select(['vnic_type as vnicType', 'profile as bindingProfile'])
    .where('binding.status', '=', 'ACTIVE')
    .where('vnic_type', '!=', 'normal');
  const rows = await rowsWhere(query, 'ports.id', ids.port);
  const onNetworks = ids.port === 'all' ? [] : await rowsWhere(query, 'network_id', ids.network);
  const external = [...rows, ...onNetworks].filter(isExternalBinding);
  return [...new Map(external.map((row) => [row.id, { ...row, name: row.name ?? '' }])).values()];
}

function isExternalBinding(port: { vnicType: string; bindingProfile: string }): boolean {
  try {
    return isExternal(port, parseBindingProfile(port));
  } catch {
    // The port's own projection reports its profile, and keeps its rows.
    return false;
  }
}
