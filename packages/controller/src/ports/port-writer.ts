import { editPorts, type PortChange } from '@ovnkeeper/neutron';
import type { Context, Ports } from '../context.js';
import { switchPortOf } from '../shared/switch-ports.js';
import type { NovaDelivery, RecordedEvent } from './nova-delivery.js';

export function portWriter(
  { db, nb, sync, logger }: Pick<Context, 'db' | 'nb' | 'sync' | 'logger'>,
  nova: NovaDelivery | undefined,
): Ports {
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
        isOldCopy: sync.brake.holding !== undefined && sync.brake.unitsAhead > 0,
        switchPortOf: (id) => switchPortOf({ nb }, id),
        async beforeCommit(transaction, pending) {
          if (nova) events = await nova.record(transaction, pending);
        },
      });
      nova?.send(events);
      const revised = changes.filter(
        ({ before, after, revisionHeld }) => revisionHeld || before.revision_number !== after.revision_number,
      );
      if (revised.length > 0) publish(revised);
      return changes;
    },
  };
}
