import { answersFor } from '@ovnkeeper/diagnosis';
import { externalId } from '@ovnkeeper/neutron';
import type { nb } from '@ovnkeeper/ovn';
import { transact, type Index } from '@ovnkeeper/ovsdb';
import { pause } from '@ovnkeeper/work-queue';
import type { Turn } from '../../context.js';
import type { Controller } from '../../controller.js';
import { isFloatingIp } from './external-macs.js';

/** Before an address, this makes a key that checks it in place of flushing it. */
const CHECK = 'check ';

/**
 * Makes routers forget the MAC that they learned for a floating IP when it is added, moved or removed.
 * `MAC_Binding` can hold millions of rows, so it is never monitored. The server scans all of it for
 * each address and does nothing else meanwhile, so a transaction names only one.
 */
export function macBindings(): Controller {
  let checked = new Set<string>();
  let natByAddress: Index<nb.NAT> | undefined;
  let portsByMac: Index<nb.LogicalRouterPort> | undefined;

  /** Whether some router has learned a MAC that is neither the floating IP's nor its router's. */
  async function isMislearned({ sb, signal }: Turn, address: string): Promise<boolean> {
    const startedAt = performance.now();
    const learned = await sb.client.select('MAC_Binding', [['ip', '==', address]], ['mac']);
    // Checks leave the server at least half of its time.
    await pause(performance.now() - startedAt, signal);
    return !learned.every(({ mac }) =>
      natByAddress?.get(address).some((nat) => answersFor(mac, nat, portsByMac?.get(mac) ?? [])),
    );
  }

  return {
    name: 'mac-bindings',
    yieldsToPython: true,
    // A flush waits for no more checks than this.
    batchSize: 5,
    northbound: {
      NAT: ['type', 'external_ip', 'logical_port', 'external_mac', 'external_ids'],
      Logical_Router_Port: ['mac', 'external_ids'],
    },
    southbound: {},

    watch({ nb }, enqueue) {
      natByAddress = nb.index('NAT', (row) => (isFloatingIp(row) ? [row.external_ip] : []));
      portsByMac = nb.index('Logical_Router_Port', (row) => [row.mac]);
      nb.onChange('NAT', ({ kind, row, previous }) => {
        // A delete and an insert with the same UUID can arrive merged into one update.
        if (!isFloatingIp(row) || (kind === 'update' && placeOf(row) === placeOf(previous))) return;
        enqueue(row.external_ip, row);
        if (previous) enqueue(previous.external_ip, row);
      });
    },

    /** Each floating IP is checked once, for a change that came while nobody was watching. */
    keys() {
      const addresses = [...(natByAddress?.keys() ?? [])];
      checked = new Set(addresses.filter((address) => checked.has(address)));
      return addresses.filter((address) => !checked.has(address)).map((address) => CHECK + address);
    },

    async reconcile(keys, turn) {
      for (const key of keys) {
        const address = key.replace(CHECK, '');
        if (key === address || (await isMislearned(turn, address)))
          await transact(turn.sb.client, (flush) => flush.delete('MAC_Binding', [['ip', '==', address]]));
        checked.add(address);
      }
    },
  };
}

function routerOf(row: Pick<nb.NAT, 'external_ids'>): string | undefined {
  return row.external_ids[externalId.routerName];
}

function placeOf(row: nb.NAT): string {
  return `${row.external_ip} ${row.logical_port} ${routerOf(row)}`;
}
