import { backoffMs, ExpiringMap, keepTrying, Wakeup, WorkQueue } from '@ovnkeeper/work-queue';
import { setMaxListeners } from 'node:events';
import type { Context, Turn } from '../context.js';
import type { Controller, Enqueue } from '../controller.js';
import { HeadStart } from './head-start.js';
import { NOVA_WAIT_MS } from '../nova-wait.js';
import { withFields } from './logging.js';

export function sharesKeys(controller: Controller): boolean {
  return (controller.runsOn ?? 'ring') === 'ring' && controller.reconcile !== undefined;
}

/** Feeds one controller: decides which keys are this server's, and when they run. */
export class Runner {
  readonly controller: Controller;
  readonly queue: WorkQueue;
  readonly headStart: HeadStart;
  readonly counts = { keys: 0, failures: 0 };
  readonly #context: Context;
  /** Changes that were another server's to handle, in case that server has died. */
  readonly #othersKeys = new ExpiringMap<true>(NOVA_WAIT_MS);
  readonly #sweepBell = new Wakeup();
  #sweepWanted = true;
  #inSweep = false;
  #available = false;
  #working = false;

  constructor(controller: Controller, context: Context, onFailure: () => void) {
    const logger = withFields(context.logger, { controller: controller.name });
    this.controller = controller;
    this.#context = { ...context, logger };
    this.queue = new WorkQueue({
      batchSize: controller.batchSize,
      concurrency: controller.concurrency,
      onError: (err, keys) => {
        if (!this.#working) return;
        this.counts.failures++;
        logger.warn({ err, keys: keys.slice(0, 3), count: keys.length }, 'cannot reconcile; retrying');
        onFailure();
      },
    });
    this.queue.setPaused(true);
    this.headStart = new HeadStart(this.queue, context.settings.ovnkeeper.python_head_start * 1000);
    controller.watch?.(this.#context, this.#enqueue);
  }

  /** Whether keys are queued or running that could finish now. */
  get busy(): boolean {
    const { queued, running } = this.queue.stats;
    return this.#working && this.#available && queued + running > 0;
  }

  get sweeping(): boolean {
    return this.#working && (this.#sweepWanted || this.#inSweep || !this.#available);
  }

  /** Keys wait while something that they need is away. Its return starts a sweep. */
  setAvailable(available: boolean): void {
    if (available === this.#available) return;
    this.#available = available;
    this.queue.setPaused(!available);
    if (available) this.sweep();
  }

  sweep(): void {
    this.#sweepWanted = true;
    this.#sweepBell.ring();
  }

  /** One turn: for a leader until the lock is lost, otherwise until the server stops. */
  async work(signal: AbortSignal, lock?: string): Promise<void> {
    const { controller } = this;
    // Many loops wait on this one signal, which is no leak.
    setMaxListeners(0, signal);
    const turn: Turn = { ...this.#context, signal, lock };
    this.#working = this.#sweepWanted = true;
    signal.addEventListener('abort', () => (this.#working = false), { once: true });
    const reconcile = async (keys: readonly string[]): ReturnType<NonNullable<Controller['reconcile']>> => {
      const again = await controller.reconcile?.(keys, turn);
      this.counts.keys += keys.length;
      return again;
    };
    await Promise.all([
      controller.reconcile && this.queue.run(reconcile, signal),
      controller.reconcile && this.#keepSweeping(signal),
      keepTrying(
        async () => controller.run?.(turn),
        signal,
        (err) => {
          this.counts.failures++;
          turn.logger.warn({ err }, 'the controller failed; starting it again');
        },
      ),
    ]);
  }

  readonly #enqueue: Enqueue = (key, row) => {
    if (this.#isMine(key)) this.#offer(key, row, false);
    else this.#othersKeys.set(key, true);
  };

  #isMine(key: string): boolean {
    const { runsOn = 'ring' } = this.controller;
    if (runsOn === 'ring') return this.#context.ring.owns(key);
    return runsOn === 'every-server' || this.#working;
  }

  #offer(key: string, row: Parameters<Enqueue>[1], background: boolean): void {
    if (this.controller.yieldsToPython && this.#context.ring.pythonGoesFirst(row)) {
      this.headStart.hold(key, background);
    } else {
      this.queue.add(key, { background });
    }
  }

  async #keepSweeping(signal: AbortSignal): Promise<void> {
    const { settings, logger } = this.#context;
    const intervalMs = this.controller.sweepIntervalMs ?? settings.ovnkeeper.sweep_interval * 1000;
    let failures = 0;
    while (!signal.aborted) {
      this.#sweepWanted = false;
      this.#inSweep = true;
      try {
        if (this.#available) await this.#sweepOnce();
        failures = 0;
      } catch (err) {
        failures++;
        this.counts.failures++;
        logger.warn({ err }, 'cannot sweep; retrying');
      }
      this.#inSweep = false;
      await this.#sweepBell.wait(signal, failures > 0 ? backoffMs(failures) : intervalMs);
    }
  }

  async #sweepOnce(): Promise<void> {
    for (const key of this.#othersKeys.keys()) {
      if (!this.#isMine(key)) continue;
      this.#othersKeys.settle(key, true);
      this.#offer(key, undefined, false);
    }
    for (const key of (await this.controller.keys?.(this.#context)) ?? []) {
      if (this.#isMine(key)) this.#offer(key, undefined, true);
    }
  }
}
