// Which changes in OVN can make a group wrong.
import { chassisFacts, type Chassis, type nb } from '@ovnkeeper/ovn';
import type { Change } from '@ovnkeeper/ovsdb';
import { EVERYTHING } from '@ovnkeeper/runtime';
import type { Context } from '../../../context.js';
import type { Enqueue } from '../../../controller.js';

/** What placement depends on. It is empty for a chassis that can be in no group. */
export function placementFacts({ name, isGateway, hostsExternalPorts, physnets, zones }: Chassis): string {
  return isGateway || hostsExternalPorts
    ? JSON.stringify([name, isGateway, hostsExternalPorts, physnets, zones])
    : '';
}

export function watchGroups(context: Context, enqueue: Enqueue): void {
  const enqueueUnit = (kind: string, name: string | undefined, row: { _uuid: string }): void => {
    if (name) enqueue(`${kind}:${name.replace(/^neutron-(extport-)?/, '')}`, row);
  };
  const routers = context.nb.index('Logical_Router', (router) => [router.name]);
  const enqueueGroup = (group: nb.HAChassisGroup): void => {
    if (!group.name.startsWith('neutron-')) return;
    if (group.name.startsWith('neutron-extport-')) enqueueUnit('port', group.name, group);
    else if (group.external_ids['neutron:network_id']) enqueueUnit('network', group.name, group);
    // Older releases' groups do not name their network.
    else enqueueUnit(routers.get(group.name).length > 0 ? 'router' : 'network', group.name, group);
  };

  context.sb.onChange('Chassis', ({ kind, row, previous }) => {
    const now = kind === 'delete' ? '' : placementFacts(chassisFacts(row));
    if (now !== (previous ? placementFacts(chassisFacts(previous)) : '')) enqueue(EVERYTHING, row);
  });

  context.nb.onChange('HA_Chassis_Group', ({ row }) => enqueueGroup(row));
  const groupsByMember = context.nb.index('HA_Chassis_Group', (group) => group.ha_chassis);
  context.nb.onChange('HA_Chassis', ({ kind, row }) => {
    if (kind === 'update') for (const group of groupsByMember.get(row._uuid)) enqueueGroup(group);
  });

  const portsByMember = context.nb.index('Logical_Router_Port', (port) => port.gateway_chassis);
  context.nb.onChange('Gateway_Chassis', ({ kind, row }) => {
    for (const port of kind === 'update' ? portsByMember.get(row._uuid) : [])
      enqueueUnit('router', port.external_ids['neutron:router_name'], port);
  });

  context.nb.onChange('Logical_Router', ({ row, previous }) => {
    const isOurs = row.name.startsWith('neutron-');
    if (isOurs && row.options.chassis !== previous?.options.chassis) enqueueUnit('router', row.name, row);
  });
  context.nb.onChange('Logical_Router_Port', (change) => {
    if (!changes(change, (port) => [port.ha_chassis_group, ...port.gateway_chassis].join())) return;
    const { row } = change;
    enqueueUnit('router', row.external_ids['neutron:router_name'], row);
    // A network that has left the router can no longer be found through it.
    if (change.kind === 'delete') enqueueUnit('network', row.external_ids['neutron:network_name'], row);
  });
  context.nb.onChange('Logical_Switch_Port', (change) => {
    const { kind, row } = change;
    if (row.type !== 'external' || kind === 'delete') return;
    // A port comes up once it is bound, and its own group must then leave that host out.
    if (changes(change, (port) => [port.type, port.ha_chassis_group, port.up].join()))
      enqueueUnit('port', row.name, row);
  });
}

function changes<Row>(change: Change<Row>, aspect: (row: Row) => string): boolean {
  return change.kind !== 'update' || aspect(change.row) !== aspect(change.previous);
}
