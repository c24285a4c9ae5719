// Placement as OVN alone tells of them, for when SQL cannot be read.
import type { nb } from '@ovnkeeper/ovn';
import type { Client } from '@ovnkeeper/ovsdb';
import { Reconciler, type Observed } from '@ovnkeeper/revision-sync';
import {
  groupOf,
  isGatewayPort,
  portsOfRouter,
  type PortRow,
} from '../../projection/ha-groups/group-rows.js';
import { AS_THEY_ARE } from '../../projection/ha-groups/group-scheduler.js';
import { HaGroups } from '../../projection/ha-groups/ha-groups.js';
import { newestRelease } from '../../releases/catalog.js';
import { inferReleases } from '../../releases/infer.js';
import type { Topology } from '../../projection/ha-groups/topology.js';
import { externalId, idOfOvnName, routerPortName, withoutPrefix } from '../../resources/names.js';
import { defaultSettings } from '../../settings/settings.js';
import { gatewayModel } from '../gateway-model.js';
import { GatewayView } from './gateway-view.js';
import { OvnState, type OvnClients } from './ovn-state.js';

type Named = Pick<nb.LogicalSwitch, 'name' | 'external_ids'>;

/**
 * @internal A view that reads no SQL, and so cannot plan. It lacks the routers that OVN lacks, and the physnets that
 * the switches do not name.
 */
export async function viewFromOvn(clients: OvnClients): Promise<GatewayView> {
  const ovn = await OvnState.open(clients);
  const model = gatewayModel(() => Promise.reject(new Error('there is no SQL to plan from')));
  const observed = await new Reconciler({ client: clients.nb as Client, replica: ovn.nb, model }).observe();
  const facts = ovn.facts();
  const releases = inferReleases({ schema: newestRelease, settings: defaultSettings() });
  const topology = topologyInOvn(observed, ovn.nb.rows('Logical_Switch'));
  const inputs = { ...facts, observed, releases, policy: AS_THEY_ARE, awaited: () => new Set<string>() };
  return new GatewayView(new HaGroups(topology, { ...inputs, scope: 'all' }), facts);
}

function topologyInOvn(observed: Observed, switches: readonly Named[]): Topology {
  const physnets = new Map(switches.map((row) => [row.name, row.external_ids[externalId.physicalNetwork]]));
  const routers = [...observed.all<Named>('Logical_Router')].flatMap(({ row }) => {
    const id = idOfOvnName(row.name);
    if (!id) return [];
    const gateways = portsOfRouter(id, observed)
      .filter(
        (port) => isGatewayPort(port.row) || isPlaced(port.row) || groupOf(port, observed)?.key === row.name,
      )
      .map((port) => ({
        portId: withoutPrefix(port.key ?? '', routerPortName('')) ?? '',
        physnet: physnets.get(port.row.external_ids[externalId.networkName] ?? '') || undefined,
        segmentPhysnets: [],
      }))
      .sort((left, right) => left.portId.localeCompare(right.portId));
    const zoneHints = row.external_ids[externalId.zoneHints]?.split(',').filter(Boolean) ?? [];
    return { id, name: row.external_ids[externalId.routerName] ?? '', zoneHints, gateways, interfaces: [] };
  });
  return { routers, networks: [], externalPorts: [] };
}

/** The oldest releases do not mark their gateway ports. */
function isPlaced({ external_ids, gateway_chassis = [] }: PortRow): boolean {
  return !(externalId.isExternalGateway in external_ids) && gateway_chassis.length > 0;
}
