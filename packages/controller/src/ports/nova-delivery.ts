import type { ServiceClient } from '@ovnkeeper/keystone';
import {
  novaOutbox,
  readPorts,
  type Database,
  type NovaOutbox,
  type OwedEvent,
  type PortChange,
  type PortEdit,
  type PortState,
} from '@ovnkeeper/neutron';
import {
  NovaNotifier,
  pluggedEvent,
  statusEvent,
  type NovaEvent,
  type Outcome,
} from '@ovnkeeper/nova-notifier';
import type { Metric } from '@ovnkeeper/service';
import { randomUUID } from 'node:crypto';
import type { Context } from '../context.js';
import type { Controller, Enqueue } from '../controller.js';

/** An event with its row in the outbox, and the revision of the port of which it is true. */
export interface RecordedEvent extends NovaEvent, OwedEvent {
  revision: number;
}

/**
 * Makes sure that the last thing Nova hears of a port is true, whichever server dies or is overtaken.
 * An event is recorded in the transaction that makes it true, and struck out after Nova's answer.
 */
export class NovaDelivery {
  readonly #notifier: NovaNotifier;
  readonly #outbox: (db: Database) => NovaOutbox | undefined;
  /** By port: the events that the notifier has, and those whose rows are still to be struck out. */
  readonly #waiting = new Map<string, RecordedEvent>();
  readonly #finished = new Map<string, { event: RecordedEvent; accepted: boolean }>();
  readonly #outcomes: Record<Outcome, number> = {
    accepted: 0,
    refused: 0,
    superseded: 0,
    expired: 0,
    dropped: 0,
  };
  #onFinished: Enqueue | undefined;

  constructor(
    client: ServiceClient,
    { db, settings, logger, dryRun }: Pick<Context, 'db' | 'settings' | 'logger' | 'dryRun'>,
  ) {
    // Bookkeeping with fresh tokens would only clutter a dry run's log.
    this.#outbox = dryRun ? () => undefined : novaOutbox;
    this.#notifier = new NovaNotifier({
      client,
      logger,
      intervalMs: settings.DEFAULT.send_events_interval * 1000,
      onSettled: (event, outcome) => {
        if (!dryRun) this.#outcomes[outcome]++;
        this.#onSettled(event as RecordedEvent, outcome);
      },
      async stillTrue(events) {
        const portIds = events.map((event) => event.portId);
        const ports = new Map((await readPorts(db, portIds)).map((port) => [port.id, port]));
        return (events as RecordedEvent[]).filter((event) => {
          const port = ports.get(event.portId);
          return port && !isOutdated(event, port);
        });
      },
    });
  }

  /** Call inside the transaction, and pass the result to `send` after the commit. */
  async record(transaction: Database, changes: readonly PortChange[]): Promise<RecordedEvent[]> {
    const token = randomUUID();
    const events = changes.flatMap((change) => {
      const event = eventFor(change);
      // A revision that is held back will not show a later change, so there the status alone must tell.
      const revision = change.revisionHeld ? -1 : change.after.revision_number;
      return event ? [{ ...event, note: `${event.name} ${token}`, revision }] : [];
    });
    await this.#outbox(transaction)?.put(events);
    return events;
  }

  send(events: readonly RecordedEvent[]): void {
    for (const event of events) {
      this.#waiting.set(event.portId, event);
      this.#notifier.notify(event);
    }
  }

  sender(): Controller {
    return {
      name: 'nova-events',
      runsOn: 'every-server',
      run: ({ signal }) => this.#notifier.run(signal),
      metrics: () => this.#metrics(),
    };
  }

  /** Strikes out answered events. One may have been overtaken by another server's newer one: that is said again. */
  outboxCleanup(): Controller {
    return {
      name: 'nova-answers',
      runsOn: 'every-server',
      watch: (_context, enqueue) => void (this.#onFinished = enqueue),
      reconcile: async (portIds, { db, ports }) => {
        const finished = portIds.flatMap((id) => this.#finished.get(id) ?? []);
        const accepted = new Map(
          finished.filter((each) => each.accepted).map(({ event }) => [event.portId, event]),
        );
        await ports.edit([...accepted.keys()], (port) => {
          const event = accepted.get(port.id);
          return event && isOutdated(event, port) && !this.#waiting.has(port.id)
            ? announceStatus(port)
            : undefined;
        });
        await this.#outbox(db)?.remove(finished.map(({ event }) => event));
        for (const entry of finished) {
          if (this.#finished.get(entry.event.portId) === entry) this.#finished.delete(entry.event.portId);
        }
      },
    };
  }

  /** Sends what a dead server left in the outbox. */
  outboxReplay(): Controller {
    const isOrphan = ({ portId }: OwedEvent): boolean =>
      !this.#waiting.has(portId) && !this.#finished.has(portId);
    return {
      name: 'nova-outbox',
      keys: async ({ db }) =>
        (await novaOutbox(db).list('all')).filter(isOrphan).map((event) => event.portId),
      async reconcile(portIds, { db, ports }) {
        const orphans = (await novaOutbox(db).list(portIds)).filter(isOrphan);
        const owed = new Set(orphans.map((event) => event.portId));
        await ports.edit([...owed], announceStatus);
        // Only the rows of ports that are gone, or no longer Nova's, have not been replaced by now.
        await novaOutbox(db).remove(orphans);
      },
    };
  }

  #onSettled(event: RecordedEvent, outcome: Outcome): void {
    if (this.#waiting.get(event.portId) !== event) return;
    this.#waiting.delete(event.portId);
    // A dropped event is still owed, so its row stays for the outbox's replay.
    if (outcome === 'dropped') return;
    this.#finished.set(event.portId, { event, accepted: outcome === 'accepted' });
    this.#onFinished?.(event.portId);
  }

  #metrics(): Metric[] {
    const { events, oldestMs } = this.#notifier.backlog;
    return [
      {
        name: 'ovnkeeper_nova_backlog_events',
        help: 'Events that Nova has not yet taken.',
        type: 'gauge',
        value: events,
      },
      {
        name: 'ovnkeeper_nova_backlog_oldest_seconds',
        help: 'How long the oldest of them has waited.',
        type: 'gauge',
        value: oldestMs / 1000,
      },
      {
        name: 'ovnkeeper_nova_events_total',
        help: 'Events for Nova, by what became of them.',
        type: 'counter',
        value: Object.entries(this.#outcomes).map(([outcome, value]) => ({ labels: { outcome }, value })),
      },
    ];
  }
}

function eventFor({ before, after, announce }: PortChange): NovaEvent | undefined {
  if (announce === 'plugged') return pluggedEvent(after);
  if (announce === 'unplugged') return statusEvent(after, 'ACTIVE', 'DOWN');
  return statusEvent(after, before.status, after.status);
}

function announceStatus({ status }: PortState): PortEdit | undefined {
  if (status === 'ACTIVE') return { announce: 'plugged' };
  return status === 'DOWN' ? { announce: 'unplugged' } : undefined;
}

/** Whether the port has changed since the event, and its status now says the opposite. */
function isOutdated(event: RecordedEvent, port: PortState): boolean {
  const saysActive = event.name === 'network-vif-plugged' && event.status === 'completed';
  return port.revision_number > event.revision && saysActive !== (port.status === 'ACTIVE');
}
