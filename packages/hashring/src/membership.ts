import type { HashRing } from './hash-ring.js';
import { RingObserver, type RingOptions } from './ring-observer.js';
import type { RingNode } from './store.js';
import { checkPeriod, pause, withinTimeout } from './timing.js';

const RETRY_MS = 500;

export interface MembershipOptions extends RingOptions {
  node: RingNode;
  /** Default: 15 s, as in Neutron. */
  heartbeatMs?: number;
  /** A heartbeat is a promise to do the work, so none is sent while this returns false. */
  canServe?: () => boolean;
  /**
   * How long the node goes on owning its share after it has removed itself, for peers that cache
   * the ring. Neutron's workers do so for 60 s. Default: 0.
   */
  lingerMs?: number;
}

/**
 * One node's place in a ring.
 *
 * @example
 * const member = new Membership({ store, node, onChange: sweep });
 * const running = member.run(signal);
 * if (member.owns(row._uuid)) handle(row);
 */
export class Membership {
  readonly #options: MembershipOptions;
  readonly #observer: RingObserver;
  readonly #heartbeatMs: number;
  #lastHeartbeat = -Infinity;
  #running = false;

  constructor(options: MembershipOptions) {
    this.#options = options;
    this.#observer = new RingObserver({ ...options, group: options.node.group });
    this.#heartbeatMs = checkPeriod('heartbeatMs', options.heartbeatMs ?? 15_000);
    if (this.#heartbeatMs >= this.#observer.expiryMs) {
      throw new RangeError('heartbeatMs must be less than expiryMs, or live nodes would expire');
    }
  }

  /** The live nodes as last read. */
  get ring(): HashRing {
    return this.#observer.ring;
  }

  /** Whether the node is in the ring, with a heartbeat that has not expired. */
  get joined(): boolean {
    return this.#sinceHeartbeat() <= this.#observer.expiryMs && this.#inRing();
  }

  /** False for every key before the node has joined and after `run` has settled. */
  owns(key: string): boolean {
    return this.#running && this.ring.nodeFor(key) === this.#options.node.id;
  }

  /**
   * Joins, and stays until the signal aborts; then leaves and lingers. Failures of the store are
   * logged and retried. Keep handling the keys that you own until this settles.
   */
  async run(signal: AbortSignal): Promise<void> {
    if (this.#running) throw new Error('this membership is running already');
    this.#running = true;
    while (!signal.aborted) await pause(await this.#renew(), signal);
    await this.#leave();
    this.#running = false;
  }

  /** Returns the time until the next round. */
  async #renew(): Promise<number> {
    const { store, node, canServe, logger } = this.#options;
    const { refreshMs } = this.#observer;
    try {
      // A node that someone else removed puts itself back without waiting for its next heartbeat.
      const due = this.#sinceHeartbeat() >= this.#heartbeatMs || !this.#inRing();
      if (due && (canServe?.() ?? true)) {
        const sentAt = performance.now();
        await withinTimeout(store.heartbeat(node));
        this.#lastHeartbeat = sentAt;
      }
      await this.#observer.refresh();
    } catch (err) {
      logger?.warn({ err, group: node.group }, 'cannot renew the hash ring membership; retrying');
      return Math.min(refreshMs, this.#heartbeatMs, 4 * RETRY_MS);
    }
    const untilHeartbeat = this.#heartbeatMs - this.#sinceHeartbeat();
    return Math.min(refreshMs, untilHeartbeat > 0 && this.#inRing() ? Math.ceil(untilHeartbeat) : RETRY_MS);
  }

  async #leave(): Promise<void> {
    const { store, node, lingerMs = 0, logger } = this.#options;
    const peersCountOnUs = this.joined && this.ring.nodes.length > 1;
    this.#lastHeartbeat = -Infinity;
    try {
      await withinTimeout(store.remove(node));
    } catch (err) {
      logger?.warn({ err, group: node.group }, 'cannot leave the hash ring; the node will expire');
    }
    if (peersCountOnUs && lingerMs > 0) {
      logger?.info({ lingerMs }, 'left the hash ring; serving our share until the peers have noticed');
      await pause(lingerMs, undefined);
    }
  }

  #inRing(): boolean {
    return this.ring.nodes.includes(this.#options.node.id);
  }

  #sinceHeartbeat(): number {
    return performance.now() - this.#lastHeartbeat;
  }
}
