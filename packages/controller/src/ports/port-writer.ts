import { editPorts, type Database, type PortChange } from '@ovnkeeper/neutron';
import type { Logger } from '@ovnkeeper/ovsdb';
import type { Ports } from '../context.js';
import type { NovaDelivery, RecordedEvent } from './nova-delivery.js';

export function portWriter(db: Database, nova: NovaDelivery | undefined, logger: Logger): Ports {
  const listeners: Parameters<Ports['onChange']>[0][] = [];

  function publish(changes: readonly PortChange[]): void {
    for (const listener of listeners) {
      try {
        listener(changes);
      } catch (err) {
        // The change is committed, so the caller must not see a failure.
        logger.error({ err }, 'a listener for port changes threw');
      }
    }
  }

  return {
    onChange: (listener) => void listeners.push(listener),
    async edit(ids, decide, { likely } = {}) {
      let events: RecordedEvent[] = [];
      const changes = await editPorts(db, ids, decide, {
        likely,
        async beforeCommit(transaction, pending) {
          if (nova) events = await nova.record(transaction, pending);
        },
      });
      nova?.send(events);
      const revised = changes.filter(({ before, after }) => before.revision_number !== after.revision_number);
      if (revised.length > 0) publish(revised);
      return changes;
    },
  };
}
