import { HashRing } from './hash-ring.js';
import type { RingStore } from './store.js';
import { checkPeriod, pause, withinTimeout } from './timing.js';

/** The part of pino's interface that this package uses. */
export interface RingLogger {
  info(fields: object, message: string): void;
  warn(fields: object, message: string): void;
}

export interface RingOptions {
  store: RingStore;
  /** How long a node counts as alive after a heartbeat. Default: 120 s, as in Neutron. */
  expiryMs?: number;
  /** How often the store is read. Default: 5 s. */
  refreshMs?: number;
  /** Called after the set of live nodes has changed. Look again at the keys that you inherit. */
  onChange?: (ring: HashRing, previous: HashRing) => void;
  logger?: RingLogger;
}

/** Follows a group without joining it. It never writes to the store. */
export class RingObserver {
  readonly expiryMs: number;
  readonly refreshMs: number;
  readonly #options: RingOptions & { group: string };
  #ring = new HashRing([]);
  #loaded = false;

  constructor(options: RingOptions & { group: string }) {
    this.#options = options;
    this.expiryMs = checkPeriod('expiryMs', options.expiryMs ?? 120_000);
    this.refreshMs = checkPeriod('refreshMs', options.refreshMs ?? 5000);
  }

  /** The live nodes as last read. It stays as it is while the store cannot be reached. */
  get ring(): HashRing {
    return this.#ring;
  }

  /** False until the store has been read once: an empty ring means nothing before that. */
  get loaded(): boolean {
    return this.#loaded;
  }

  /** Reads the store now. Throws if that fails. */
  async refresh(): Promise<void> {
    const { store, group, onChange, logger } = this.#options;
    const live = new Set(await withinTimeout(store.liveNodes(group, this.expiryMs)));
    this.#loaded = true;
    const previous = this.#ring;
    if (live.size === previous.nodes.length && previous.nodes.every((node) => live.has(node))) return;
    this.#ring = new HashRing(live);
    logger?.info({ group, nodes: live.size }, 'the hash ring changed');
    onChange?.(this.#ring, previous);
  }

  /** Keeps `ring` current until the signal aborts. Failures are logged and retried. */
  async run(signal: AbortSignal): Promise<void> {
    const { group, logger } = this.#options;
    while (!signal.aborted) {
      await this.refresh().catch((err: unknown) => logger?.warn({ err, group }, 'cannot read the hash ring'));
      await pause(this.refreshMs, signal);
    }
  }
}
