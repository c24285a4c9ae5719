import { externalId } from '@ovnkeeper/neutron';
import type { nb } from '@ovnkeeper/ovn';
import type { Context } from '../../context.js';
import type { Controller } from '../../controller.js';
import { withParentHost } from '../../ports/parent-host.js';
import {
  isNeutronPort,
  portBindingOf,
  SWITCH_PORT_COLUMNS,
  switchPortOf,
} from '../../shared/switch-ports.js';
import { withExternalIds, writeAsSeen } from '../../shared/write-as-seen.js';

/** Records which host answers for each virtual address, in SQL and on the switch port. */
export function virtualPorts(): Controller {
  return {
    name: 'virtual-ports',
    yieldsToPython: true,
    northbound: { Logical_Switch_Port: SWITCH_PORT_COLUMNS },
    southbound: { Port_Binding: ['logical_port', 'chassis'] },

    watch(context, enqueue) {
      context.sb.onChange('Port_Binding', ({ kind, row, previous }) => {
        const port = switchPortOf(context, row.logical_port);
        const holderChanged = kind !== 'update' || row.chassis !== previous.chassis;
        if (port && holderChanged && isOrWasVirtual(port)) enqueue(port.name, row);
      });
      context.nb.onChange('Logical_Switch_Port', ({ kind, row, previous }) => {
        if (kind !== 'update' || row.type === previous.type || !isOrWasVirtual(row)) return;
        enqueue(row.name, portBindingOf(context, row.name));
      });
    },

    keys: ({ nb }) =>
      nb
        .rows('Logical_Switch_Port')
        .filter(isOrWasVirtual)
        .map((row) => row.name),

    async reconcile(portIds, turn) {
      await turn.ports.edit(portIds, (port) => withParentHost(port, holderOf(turn, port.id)));
      await writeAsSeen(turn, 'Logical_Switch_Port', () =>
        portIds.flatMap((id) => {
          const [row, host] = [switchPortOf(turn, id), holderOf(turn, id)];
          if (!row || (row.external_ids[externalId.parentHostname] ?? '') === host) return [];
          return withExternalIds(row, { [externalId.parentHostname]: host });
        }),
      );
    },
  };
}

function isOrWasVirtual(row: nb.LogicalSwitchPort): boolean {
  return (
    isNeutronPort(row) && (row.type === 'virtual' || Boolean(row.external_ids[externalId.parentHostname]))
  );
}

/** The hostname, or the empty text when no chassis answers for the port. */
function holderOf(context: Context, portId: string): string {
  const uuid =
    switchPortOf(context, portId)?.type === 'virtual' ? portBindingOf(context, portId)?.chassis : undefined;
  return (uuid && context.sb.get('Chassis', uuid)?.hostname) ?? '';
}
