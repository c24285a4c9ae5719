import { externalId, wantedExternalMac } from '@ovnkeeper/neutron';
import { writeAsSeen, type nb } from '@ovnkeeper/ovn';
import type { Index } from '@ovnkeeper/ovsdb';
import type { Controller } from '../../controller.js';
import { SWITCH_PORT_COLUMNS, switchPortOf } from '../../shared/switch-ports.js';

export function isFloatingIp(row: nb.NAT): boolean {
  return row.type === 'dnat_and_snat' && row.external_ids[externalId.fipId] !== undefined;
}

/** Keeps `external_mac`, which makes a port's own host answer for its floating IP. Keys are port ids. */
export function externalMacs(): Controller {
  let byPort: Index<nb.NAT> | undefined;
  return {
    name: 'external-macs',
    whileNorthboundIsLost: 'waits',
    yieldsToPython: true,
    northbound: {
      Logical_Switch_Port: SWITCH_PORT_COLUMNS,
      NAT: ['type', 'logical_port', 'external_mac', 'external_ids'],
    },

    watch({ nb }, enqueue) {
      byPort = nb.index('NAT', (row) => (isFloatingIp(row) && row.logical_port ? [row.logical_port] : []));
      nb.onChange('NAT', ({ kind, row }) => {
        if (kind !== 'delete' && isFloatingIp(row) && row.logical_port) enqueue(row.logical_port, row);
      });
      nb.onChange('Logical_Switch_Port', ({ row, previous }) => {
        const flipped = row.up !== previous?.up;
        if (flipped && byPort?.get(row.name).length) enqueue(row.name, row);
      });
    },

    keys: () => byPort?.keys() ?? [],

    reconcile: (portIds, turn) =>
      writeAsSeen(turn, 'NAT', () =>
        portIds.flatMap((portId) =>
          (byPort?.get(portId) ?? []).flatMap((seen) => {
            const external_mac = wantedExternalMac({
              distributed: turn.settings.ovn.enable_distributed_floating_ip,
              isUp: switchPortOf(turn, portId)?.up === true,
              mac: seen.external_ids[externalId.fipExternalMac],
              present: seen.external_mac,
            });
            // The floating IP may move to another port meanwhile.
            return external_mac === seen.external_mac
              ? []
              : { seen, values: { external_mac }, restsOn: ['logical_port'] };
          }),
        ),
      ),
  };
}
