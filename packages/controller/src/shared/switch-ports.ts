// What the event controllers read from OVN's rows for a Neutron port.
import { externalId } from '@ovnkeeper/neutron';
import type { nb, sb } from '@ovnkeeper/ovn';
import type { Index } from '@ovnkeeper/ovsdb';
import type { Context } from '../context.js';

export const SWITCH_PORT_COLUMNS = ['name', 'type', 'up', 'enabled', 'external_ids'] as const;

export function isNeutronPort(row: nb.LogicalSwitchPort): boolean {
  return row.external_ids[externalId.portName] !== undefined;
}

/** A port carries traffic only if a chassis has claimed it and its owner has not disabled it. */
export function isLive(row: nb.LogicalSwitchPort): boolean {
  return row.up === true && row.enabled !== false;
}

/** NaN for a row without one. */
export function revisionOf(row: Pick<nb.LogicalSwitchPort, 'external_ids'>): number {
  return Number(row.external_ids[externalId.revision]);
}

const switchPorts = new WeakMap<object, Index<nb.LogicalSwitchPort>>();
const bindings = new WeakMap<object, Index<sb.PortBinding>>();

/** Undefined also for a port that is not Neutron's. The index is shared by all controllers of a replica. */
export function switchPortOf({ nb }: Context, portId: string): nb.LogicalSwitchPort | undefined {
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

/** Sets or removes one key of `external_ids` on each port, in one transaction, where it differs. */
export async function writeExternalId(
  context: Context,
  key: string,
  values: Iterable<readonly [row: nb.LogicalSwitchPort, value: string | undefined]>,
): Promise<void> {
  const transaction = context.nb.client.transaction();
  for (const [row, value] of values) {
    if (row.external_ids[key] === value) continue;
    transaction.setKeys('Logical_Switch_Port', row._uuid, 'external_ids', { [key]: value });
  }
  if (transaction.size > 0) await transaction.commit();
}
