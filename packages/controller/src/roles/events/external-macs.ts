import { externalId } from '@ovnkeeper/neutron';
import type { nb } from '@ovnkeeper/ovn';
import type { Index } from '@ovnkeeper/ovsdb';
import type { Context } from '../../context.js';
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

    async reconcile(portIds, turn) {
      const transaction = turn.nb.client.transaction();
      for (const portId of portIds) {
        for (const row of byPort?.get(portId) ?? []) {
          const external_mac = wantedMac(turn, row, portId);
          if (external_mac === row.external_mac) continue;
          // The floating IP may have moved to another port meanwhile.
          transaction.expect('NAT', row._uuid, { logical_port: portId });
          transaction.update('NAT', row._uuid, { external_mac });
        }
      }
      if (transaction.size > 0) await transaction.commit();
    },
  };
}

/** It is kept while the port is down, so that traffic does not swing to the gateway and back. */
function wantedMac(context: Context, row: nb.NAT, portId: string): string | undefined {
  if (!context.settings.ovn.enable_distributed_floating_ip) return undefined;
  const isUp = switchPortOf(context, portId)?.up === true;
  return (isUp && row.external_ids[externalId.fipExternalMac]) || row.external_mac;
}
