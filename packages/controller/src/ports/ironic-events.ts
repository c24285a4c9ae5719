import type { ServiceClient } from '@ovnkeeper/keystone';
import type { PortChange } from '@ovnkeeper/neutron';
import { ExpiringMap } from '@ovnkeeper/work-queue';
import type { Controller } from '../controller.js';
import { NOVA_WAIT_MS } from '../nova-wait.js';

/** Tells Ironic when the status of a bare-metal port changes. A newer event replaces a waiting one. */
export function ironicEvents(ironic: ServiceClient): Controller {
  const waiting = new ExpiringMap<Record<string, string>>(NOVA_WAIT_MS);
  return {
    name: 'ironic-events',
    runsOn: 'every-server',
    batchSize: 100,
    watch({ ports }, enqueue) {
      ports.onChange((changes) => {
        for (const change of changes) {
          const event = eventFor(change);
          if (!event) continue;
          waiting.set(change.after.id, event);
          enqueue(change.after.id);
        }
      });
    },
    async reconcile(portIds, { signal, logger }) {
      const batch = portIds.map((portId) => ({ portId, event: waiting.get(portId) }));
      const events = batch.map(({ event }) => event).filter((event) => event !== undefined);
      if (events.length === 0) return;
      const headers = { 'X-OpenStack-Ironic-API-Version': '1.54' };
      const { status, body } = await ironic.request({
        method: 'POST',
        path: '/v1/events',
        headers,
        body: { events },
        signal,
      });
      if (status === 400 && events.length === 1) logger.warn({ events, body }, 'Ironic refused an event');
      else if (status >= 300) throw new Error(`Ironic answered HTTP ${status}`);
      for (const { portId, event } of batch) waiting.settle(portId, event);
    },
  };
}

function eventFor({ before, after }: PortChange): Record<string, string> | undefined {
  const name = eventName(before.status, after.status);
  if (!name || after.binding?.vnic_type !== 'baremetal') return undefined;
  const event = {
    event: `network.${name}`,
    port_id: after.id,
    mac_address: after.mac_address,
    status: after.status,
    device_id: after.device_id,
    'binding:host_id': after.binding.host,
    'binding:vnic_type': after.binding.vnic_type,
  };
  // Ironic refuses an empty text where it expects a UUID.
  return Object.fromEntries(Object.entries(event).filter(([, value]) => value !== ''));
}

function eventName(from: string, to: string): string | undefined {
  if (from === 'ACTIVE' && (to === 'DOWN' || to === 'ERROR')) return 'unbind_port';
  if (from === 'DOWN' && (to === 'ACTIVE' || to === 'ERROR')) return 'bind_port';
  return undefined;
}
