import { backoffMs, pause, Wakeup, withDeadline } from '@ovnkeeper/work-queue';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { deliver, type ComputeClient } from './delivery.js';
import type { NovaEvent } from './events.js';

// About 35 kB, well inside the 112 kB that Nova allows a request by default.
const BATCH_SIZE = 200;
const FIRST_RETRY_MS = 100;
const LONGEST_RETRY_MS = 5000;
const REQUEST_TIMEOUT_MS = 60_000;

/** What became of an event. Each event that was queued gets exactly one. */
export type Outcome =
  | 'accepted' // Nova took it.
  | 'refused' // Nova will never take it: the instance is unknown, or has no host.
  | 'superseded' // A newer event replaced it, or `stillTrue` withdrew it.
  | 'expired' // Nova was away for longer than `maxAgeMs`.
  | 'dropped'; // The queue was full, or the notifier stopped first.

/** The part of pino's interface that this package uses. */
export interface NotifierLogger {
  debug(fields: object, message: string): void;
  warn(fields: object, message: string): void;
}

export interface NovaNotifierOptions {
  client: ComputeClient;
  /** The pause after a batch, in which the next one gathers. Default: 2 s. */
  intervalMs?: number;
  /** How long an event is retried. Default: 300 s, which is how long Nova waits for a plug. */
  maxAgeMs?: number;
  /** Beyond this many waiting events the oldest is dropped. Default: 100,000. */
  maxPending?: number;
  /** How long a stop may spend on the events that are still waiting. Default: 5 s. */
  flushMs?: number;
  /**
   * Asked before events are sent after a failure; returns those that should still go. Use it when
   * another process may have reported something newer in the meantime.
   */
  stillTrue?: (events: NovaEvent[]) => Promise<NovaEvent[]>;
  /** Receives the very object that was given to `notify`. */
  onSettled?: (event: NovaEvent, outcome: Outcome) => void;
  logger?: NotifierLogger;
}

interface Waiting {
  event: NovaEvent;
  queuedAt: number;
  /** How often Nova has failed on it, or on a request that held it. */
  strikes: number;
}

/**
 * Delivers events to Nova, one request at a time.
 *
 * @example
 * const notifier = new NovaNotifier({ client });
 * const running = notifier.run(signal);
 * notifier.notify(statusEvent(port, 'DOWN', 'ACTIVE')); // after the commit
 */
export class NovaNotifier {
  readonly #options: NovaNotifierOptions;
  /** Oldest first. An event stays here while it is on its way, so that a newer one can replace it. */
  readonly #waiting = new Map<string, Waiting>();
  #state: 'new' | 'running' | 'stopped' = 'new';
  readonly #queued = new Wakeup();
  #failures = 0;
  #lastFailureAt = -Infinity;
  /** The size of the next request of events with strikes. */
  #suspectsAtOnce = 1;

  constructor(options: NovaNotifierOptions) {
    this.#options = options;
  }

  /** How many events have no outcome yet, and how long the oldest has waited. */
  get backlog(): { events: number; oldestMs: number } {
    const [oldest] = this.#waiting.values();
    return { events: this.#waiting.size, oldestMs: oldest ? performance.now() - oldest.queuedAt : 0 };
  }

  /** Queues an event. Call it only once the change is committed. Undefined is ignored. */
  notify(event: NovaEvent | undefined): void {
    if (!event) return;
    const key = keyOf(event);
    const replaced = this.#waiting.get(key);
    const entry = { event, queuedAt: performance.now(), strikes: 0 };
    if (replaced) this.#settle(replaced, 'superseded');
    this.#waiting.set(key, entry);

    if (this.#state === 'stopped') this.#settle(entry, 'dropped');
    if (this.#waiting.size > (this.#options.maxPending ?? 100_000)) {
      const [oldest = entry] = this.#waiting.values();
      this.#settle(oldest, 'dropped');
    }
    this.#queued.ring();
  }

  /** Sends until the signal aborts, then flushes. A notifier runs once. */
  async run(signal: AbortSignal): Promise<void> {
    if (this.#state !== 'new') throw new Error('this notifier has been run already');
    this.#state = 'running';
    const { intervalMs = 2000, flushMs = 5000 } = this.#options;
    const giveUp = new AbortController();
    let flushTimer: NodeJS.Timeout | undefined;
    const startFlush = (): void => void (flushTimer = setTimeout(() => giveUp.abort(), flushMs));
    if (signal.aborted) startFlush();
    else signal.addEventListener('abort', startFlush, { once: true });

    while (!giveUp.signal.aborted && (this.#waiting.size > 0 || !signal.aborted)) {
      if (this.#waiting.size === 0) {
        await this.#queued.wait(signal);
        // The events of one commit arrive together, and should leave together.
        await nextTurn();
        continue;
      }
      const batch = this.#nextBatch();
      const moreThanOneBatch = this.#waiting.size > batch.length;
      await this.#tryToSend(batch, giveUp.signal);
      const retryMs = backoffMs(this.#failures, FIRST_RETRY_MS, LONGEST_RETRY_MS);
      if (this.#failures > 0) await pause(retryMs, signal.aborted ? giveUp.signal : signal);
      else if (!moreThanOneBatch) await pause(intervalMs, signal);
    }

    clearTimeout(flushTimer);
    this.#state = 'stopped';
    for (const entry of this.#waiting.values()) this.#settle(entry, 'dropped');
  }

  async #tryToSend(batch: Waiting[], giveUp: AbortSignal): Promise<void> {
    const timeoutError = (): Error => new Error('Nova did not answer in time');
    try {
      await withDeadline({ ms: REQUEST_TIMEOUT_MS, parent: giveUp, timeoutError }, async (signal) => {
        const confirmed = await this.#withoutOutdated(batch);
        if (confirmed.length > 0) await this.#send(confirmed, signal);
      });
      this.#failures = 0;
    } catch (err) {
      this.#failures++;
      this.#lastFailureAt = performance.now();
      this.#options.logger?.warn({ err, waiting: this.#waiting.size }, 'cannot notify Nova; retrying');
    }
  }

  /**
   * Nova fails a whole request for one instance whose cell is down. So events with the fewest strikes
   * go first and apart from the others, or that instance would hold up every boot in the cloud.
   */
  #nextBatch(): Waiting[] {
    const expiredBefore = performance.now() - (this.#options.maxAgeMs ?? 300_000);
    let fewest = Infinity;
    for (const entry of this.#waiting.values()) {
      if (entry.queuedAt < expiredBefore) this.#settle(entry, 'expired');
      else fewest = Math.min(fewest, entry.strikes);
    }
    const next = [...this.#waiting.values()].filter(({ strikes }) => strikes === fewest);
    return next.slice(0, fewest === 0 ? BATCH_SIZE : this.#suspectsAtOnce);
  }

  async #withoutOutdated(batch: Waiting[]): Promise<Waiting[]> {
    const { stillTrue } = this.#options;
    const delayed = batch.filter(({ queuedAt }) => this.#failures > 0 || queuedAt < this.#lastFailureAt);
    if (stillTrue && delayed.length > 0) {
      const confirmed = new Set(await stillTrue(delayed.map(({ event }) => event)));
      for (const entry of delayed) if (!confirmed.has(entry.event)) this.#settle(entry, 'superseded');
    }
    return batch.filter((entry) => this.#isWaiting(entry));
  }

  async #send(batch: Waiting[], signal: AbortSignal): Promise<void> {
    const events = batch.map(({ event }) => event);
    const answers = await deliver(this.#options.client, events, signal);
    const wereSuspects = batch.some(({ strikes }) => strikes > 0);
    for (const [index, { verdict, code }] of answers.entries()) {
      if (verdict === 'retry') batch[index]!.strikes++;
      else this.#settle(batch[index]!, verdict, code);
    }
    const failed = answers.filter(({ verdict }) => verdict === 'retry');
    if (failed[0]) {
      this.#suspectsAtOnce = 1;
      throw new Error(`Nova could not take ${failed.length} of ${batch.length} events (${failed[0].code})`);
    }
    if (wereSuspects) this.#suspectsAtOnce = Math.min(2 * this.#suspectsAtOnce, BATCH_SIZE);
  }

  #settle(entry: Waiting, outcome: Outcome, code?: number): void {
    if (!this.#isWaiting(entry)) return;
    this.#waiting.delete(keyOf(entry.event));
    const { logger, onSettled } = this.#options;
    const fields = { event: entry.event, outcome, code };
    if (outcome === 'accepted' || outcome === 'superseded') logger?.debug(fields, 'settled a Nova event');
    else logger?.warn(fields, 'a Nova event was not delivered');
    try {
      onSettled?.(entry.event, outcome);
    } catch (err) {
      logger?.warn({ err, ...fields }, 'onSettled threw');
    }
  }

  #isWaiting(entry: Waiting): boolean {
    return this.#waiting.get(keyOf(entry.event)) === entry;
  }
}

// Plugs and unplugs replace each other. Another kind must never displace the plug that a boot awaits.
function keyOf({ name, serverId, portId }: NovaEvent): string {
  return `${name === 'network-vif-unplugged' ? 'network-vif-plugged' : name} ${serverId} ${portId}`;
}
