import { chunks, externalId } from '@ovnkeeper/neutron';
import type { nb } from '@ovnkeeper/ovn';
import type { Context } from '../context.js';
import type { Controller } from '../controller.js';
import { isFloatingIp } from './floating-ips.js';

/** The server scans the whole table for each address, and does nothing else meanwhile. */
const ADDRESSES_PER_TRANSACTION = 50;

/**
 * Makes routers forget the MAC that they learned for a floating IP when it is added, moved or removed.
 * Keys are addresses. `MAC_Binding` can hold millions of rows, so it is never monitored.
 */
export function macBindings(): Controller {
  let audited = new Set<string>();
  return {
    name: 'mac-bindings',
    yieldsToPython: true,
    batchSize: ADDRESSES_PER_TRANSACTION,
    northbound: {
      NAT: ['type', 'external_ip', 'logical_port', 'external_mac', 'external_ids'],
      Logical_Router_Port: ['mac', 'external_ids'],
    },
    southbound: {},

    watch({ nb }, enqueue) {
      nb.onChange('NAT', ({ kind, row, previous }) => {
        // A delete and an insert with the same UUID can arrive merged into one update.
        if (!isFloatingIp(row) || (kind === 'update' && placeOf(row) === placeOf(previous))) return;
        enqueue(row.external_ip, row);
        if (previous) enqueue(previous.external_ip, row);
      });
    },

    /** Each floating IP is checked once, for a change that came while nobody was watching. */
    async keys(context) {
      const mine = context.nb
        .rows('NAT')
        .filter((row) => isFloatingIp(row) && context.ring.owns(row.external_ip));
      const stale = await staleAddresses(
        context,
        mine.filter((row) => !audited.has(row.external_ip)),
      );
      audited = new Set(mine.map((row) => row.external_ip));
      return stale;
    },

    async reconcile(addresses, { sb }) {
      const transaction = sb.client.transaction();
      for (const address of addresses) transaction.delete('MAC_Binding', [['ip', '==', address]]);
      await transaction.commit();
    },
  };
}

function placeOf(row: nb.NAT): string {
  return `${row.external_ip} ${row.logical_port} ${row.external_ids[externalId.routerName]}`;
}

/** The addresses for which some router has learned a MAC that is neither theirs nor their router's. */
async function staleAddresses({ nb, sb }: Context, rows: readonly nb.NAT[]): Promise<string[]> {
  if (rows.length === 0) return [];
  const routerOf = (row: Pick<nb.NAT, 'external_ids'>): string | undefined =>
    row.external_ids[externalId.routerName];
  const routerMacs = new Set(nb.rows('Logical_Router_Port').map((port) => `${routerOf(port)} ${port.mac}`));
  const stale: string[] = [];
  for (const some of chunks(rows, ADDRESSES_PER_TRANSACTION)) {
    const transaction = sb.client.transaction();
    const learned = some.map((row) => ({
      row,
      found: transaction.select('MAC_Binding', [['ip', '==', row.external_ip]], ['mac']),
    }));
    await transaction.commit();
    for (const { row, found } of learned) {
      const isRight = ({ mac }: { mac: string }): boolean =>
        mac === row.external_mac || routerMacs.has(`${routerOf(row)} ${mac}`);
      if (!found.rows.every(isRight)) stale.push(row.external_ip);
    }
  }
  return stale;
}
