import { editPorts, unitKey, type PortChange } from '@ovnkeeper/neutron';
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
        async mayBeNewer(portIds) {
          // Comparing would wait for OVN, which a change in SQL must not.
          if (!nb.ready) return sync.brake.unitsAhead > 0 ? portIds : [];
          // A live event makes do with the last sweep's survey.
          await sync.survey(likely ? Infinity : undefined);
          return portsInDoubt(sync, portIds);
        },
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

/**
 * A raised revision has the port's rows rewritten, and those that it affects. While anything at all is ahead
 * of SQL, that must change nothing: a status change is no reason to choose SQL's side.
 */
async function portsInDoubt(sync: Context['sync'], ids: readonly string[]): Promise<readonly string[]> {
  const { unitsAhead, holding } = sync.brake;
  if (unitsAhead === 0) return [];
  if (holding !== undefined) return ids;
  const asked = new Set(ids.map((id) => unitKey('port', id)));
  const { units } = await sync.plan([...asked], { follow: true, asIfOwed: true });
  const differing = new Set(units.filter(({ changes }) => changes.length > 0).map(({ unit }) => unit));
  // A plan does not say which port affects which unit.
  const reachesOthers = [...differing].some((unit) => !asked.has(unit) && !sync.isAhead(unit));
  return reachesOthers ? ids : ids.filter((id) => differing.has(unitKey('port', id)));
}
