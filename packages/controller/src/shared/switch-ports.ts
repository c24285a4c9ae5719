// What the event controllers read from OVN's rows for a Neutron port.
import { externalId } from '@ovnkeeper/neutron';
import type { nb, sb } from '@ovnkeeper/ovn';
import type { Index } from '@ovnkeeper/ovsdb';
import type { Context } from '../context.js';

export const SWITCH_PORT_COLUMNS = ['name', 'type', 'up', 'enabled', 'external_ids'] as const;

export function isNeutronPort(row: nb.LogicalSwitchPort): boolean {
  return row.external_ids[externalId.portName] !== undefined;
}

const switchPorts = new WeakMap<object, Index<nb.LogicalSwitchPort>>();
const bindings = new WeakMap<object, Index<sb.PortBinding>>();

/** Undefined also for a port that is not Neutron's. The index is shared by all controllers of a replica. */
export function switchPortOf({ nb }: Pick<Context, 'nb'>, portId: string): nb.LogicalSwitchPort | undefined {
  if (!switchPorts.has(nb))
    switchPorts.set(
      nb,
      nb.index('Logical_Switch_Port', (row) => [row.name]),
    );
  return switchPorts.get(nb)?.get(portId).find(isNeutronPort);
}

export function portBindingOf({ sb }: Context, portId: string): sb.PortBinding | undefined {
  if (!bindings.has(sb))
    bindings.set(
      sb,
      sb.index('Port_Binding', (row) => [row.logical_port]),
    );
  return bindings.get(sb)?.get(portId)[0];
}
