import { Histogram } from '@ovnkeeper/service';
import {
  backoffMs,
  ExpiringMap,
  isTerminal,
  keepTrying,
  untilAborted,
  Wakeup,
  WorkQueue,
  type Again,
} from '@ovnkeeper/work-queue';
import { setMaxListeners } from 'node:events';
import { BatchHealth } from './batch-health.js';
import type { BaseContext, BaseController, BaseTurn, Enqueue } from './controller.js';
import type { Databases } from './databases.js';
import type { Environment } from './environment.js';
import { FailureStreak } from './failure-streak.js';
import { HeadStart } from './head-start.js';
import { withFields } from './logging.js';
import { sweepTurns } from './sweep-turns.js';

/** Longer than OVSDB's own limits, so that their clearer errors come first. */
const TIME_LIMIT_MS = 300_000;
const HUNG_AFTER_MS = 60_000;
const REMEMBER_OTHERS_KEYS_MS = 300_000;

/** Feeds one controller: decides which keys are this server's, and when they run. */
export class Runner {
  readonly controller: BaseController;
  readonly queue: WorkQueue;
  readonly headStart: HeadStart;
  readonly counts = { keys: 0, failures: 0, timeouts: 0, terminal: 0 };
  readonly durations = new Histogram();
  readonly batches: BatchHealth;
  readonly #environment: Environment;
  readonly #databases: Databases;
  readonly #context: BaseContext;
  /** Changes that were another server's to handle, in case that server has died. */
  readonly #othersKeys = new ExpiringMap<true>(REMEMBER_OTHERS_KEYS_MS);
  readonly #runs = new FailureStreak();
  readonly #sweeps = new FailureStreak();
  readonly #sweepWakeup = new Wakeup();
  #sweepWanted = true;
  #inSweep = false;
  #nextSwept = 0;
  #available = false;
  #working = false;
  /** When the last turn was told to end, if it has not ended yet. */
  #endingSince: number | undefined;

  constructor(
    controller: BaseController,
    environment: Environment,
    databases: Databases,
    onFailure: () => void,
  ) {
    const logger = withFields(environment.context.logger, { controller: controller.name });
    this.controller = controller;
    this.#environment = environment;
    this.#databases = databases;
    this.#context = { ...environment.context, logger };
    this.batches = new BatchHealth(controller.timeoutMs ?? HUNG_AFTER_MS, (key) =>
      this.queue.failuresOf(key),
    );
    this.queue = new WorkQueue({
      batchSize: controller.batchSize,
      concurrency: controller.concurrency,
      timeoutMs: controller.timeoutMs ?? TIME_LIMIT_MS,
      stillWanted: (key) => this.#claim(key),
      onError: (err, keys) => {
        if (!this.#working) return;
        const givesUp = keys.length === 1 && isTerminal(err);
        this.counts.failures++;
        if (givesUp) this.counts.terminal++;
        this.batches.failed(keys, err);
        const fields = { err, keys: keys.slice(0, 3), count: keys.length };
        logger.warn(fields, givesUp ? 'cannot reconcile; giving up' : 'cannot reconcile; retrying');
        onFailure();
      },
    });
    this.queue.setPaused(true);
    this.headStart = new HeadStart(this.queue, environment.otherHandler?.headStartMs ?? 0);
    controller.watch?.(this.#context, this.enqueue);
    databases.onChange(() => this.#followDatabases());
    this.#followDatabases();
  }

  /** Whether keys are queued or running that could finish now. */
  get busy(): boolean {
    const { queued, running } = this.queue.stats;
    return this.#working && this.#available && queued + running > 0;
  }

  /** What a former leader still has in its queue is now another's work. */
  get backlog(): Record<'queued' | 'oldestMs' | 'failing', number> {
    return this.#working ? this.queue.stats : { queued: 0, oldestMs: 0, failing: 0 };
  }

  get sweeping(): boolean {
    if (this.#environment.holdsBack?.(this.controller) === 'indefinitely') return false;
    return (
      this.#working && !!this.controller.reconcile && (this.#sweepWanted || this.#inSweep || !this.#available)
    );
  }

  /** Whether no keyed work is under way or to come, retries included. */
  get idle(): boolean {
    const toCome = this.queue.stats.delayed + this.headStart.size > 0 || this.#sweeps.isFailing;
    return !this.busy && !this.sweeping && !(this.#working && toCome);
  }

  /** Why the controller is not doing its job, if it is not. */
  get problem(): string | undefined {
    // Until it has, its lock is not asked for again.
    if (performance.now() - (this.#endingSince ?? Infinity) > HUNG_AFTER_MS)
      return 'its last turn does not end';
    const sweeps = this.#sweeps.runningMs > TIME_LIMIT_MS ? 'does not end' : this.#sweeps.problem;
    const busyMs = this.controller.busyForMs?.() ?? 0;
    const isHung = busyMs > (this.controller.timeoutMs ?? TIME_LIMIT_MS);
    const runs = isHung ? `a round has not ended after ${Math.round(busyMs / 1000)} s` : this.#runs.problem;
    const own = this.batches.problem ?? runs ?? (sweeps && `the sweep ${sweeps}`);
    return (this.#working ? own : undefined) ?? this.controller.notReady?.();
  }

  readonly enqueue: Enqueue = (key, row) => {
    if (this.#claim(key)) this.#offer(key, row, false);
  };

  sweep(): void {
    this.#sweepWanted = true;
    this.#sweepWakeup.ring();
  }

  /** One turn: for a leader until the lock is lost, otherwise until the server stops. */
  async work(signal: AbortSignal, lock?: string): Promise<void> {
    const { controller } = this;
    if (signal.aborted) return;
    // Many loops wait on this one signal, which is no leak.
    setMaxListeners(0, signal);
    const turn = { ...this.#context, signal, lock };
    this.#working = this.#sweepWanted = true;
    const end = (): void => {
      this.#working = false;
      this.#endingSince = performance.now();
    };
    signal.addEventListener('abort', end, { once: true });
    await this.#databases.asJob(controller.name, () =>
      Promise.all([
        controller.reconcile &&
          this.queue.run((keys, limit) => this.#reconcile(keys, { ...turn, signal: limit }), signal),
        controller.reconcile && this.#keepSweeping(signal),
        keepTrying(
          () => this.#runs.attempt(async () => controller.run?.(turn)),
          signal,
          (err) => {
            this.counts.failures++;
            turn.logger.warn({ err }, 'the controller failed; starting it again');
          },
        ),
      ]),
    );
    await untilAborted(signal);
    this.#endingSince = undefined;
  }

  async #reconcile(keys: readonly string[], turn: BaseContext & BaseTurn): Promise<void | Again> {
    const countTimeout = (): void => {
      if (this.#working) this.counts.timeouts++;
    };
    turn.signal.addEventListener('abort', countTimeout);
    this.batches.started(keys);
    try {
      const again = await this.controller.reconcile?.(keys, turn);
      this.counts.keys += keys.length;
      if (!turn.signal.aborted) this.batches.succeeded();
      return again;
    } finally {
      turn.signal.removeEventListener('abort', countTimeout);
      this.durations.observe(this.batches.ended(keys) / 1000);
    }
  }

  /** Keys wait while something that they need is away. Its return starts a sweep, and explains what failed. */
  #followDatabases(): void {
    const needs = this.#environment.needs(this.controller);
    const available =
      needs.every((name) => this.#databases.problemOf(name) === undefined) &&
      !this.#environment.holdsBack?.(this.controller);
    if (available === this.#available) return;
    this.#available = available;
    this.queue.setPaused(!available);
    if (!available) return;
    this.#runs.reset();
    this.#sweeps.reset();
    if (this.#working) this.sweep();
  }

  #isMine(key: string): boolean {
    const { runsOn = 'ring' } = this.controller;
    if (runsOn === 'ring') return this.#context.ring.owns(key);
    return runsOn === 'every-server' || this.#working;
  }

  /** Whether the key is this server's. If it is not, it is remembered. */
  #claim(key: string): boolean {
    if (this.#isMine(key)) return true;
    this.#othersKeys.set(key, true);
    return false;
  }

  #offer(key: string, row: Parameters<Enqueue>[1], background: boolean): void {
    const other = this.#environment.otherHandler;
    if (other?.appliesTo(this.controller) && other.goesFirst(row)) this.headStart.hold(key, background);
    else this.queue.add(key, { background });
  }

  async #keepSweeping(signal: AbortSignal): Promise<void> {
    const intervalMs = this.controller.sweepIntervalMs ?? this.#environment.sweepIntervalMs;
    let failures = 0;
    while (!signal.aborted) {
      const isWhole = this.#sweepWanted || failures > 0;
      this.#sweepWanted = false;
      this.#inSweep = true;
      try {
        if (this.#available) await this.#sweeps.attempt(() => this.#sweepOnce(isWhole));
        failures = 0;
      } catch (err) {
        failures++;
        this.counts.failures++;
        this.#context.logger.warn({ err }, 'cannot sweep; retrying');
      }
      this.#inSweep = false;
      const stretch = this.#environment.sweepStretch?.(this.controller) ?? 1;
      await this.#sweepWakeup.wait(signal, failures > 0 ? backoffMs(failures) : intervalMs * stretch);
    }
  }

  async #sweepOnce(isWhole: boolean): Promise<void> {
    for (const key of this.#othersKeys.keys()) {
      if (!this.#isMine(key)) continue;
      this.#othersKeys.settle(key, true);
      this.#offer(key, undefined, false);
    }
    const { sweepSize = Infinity } = this.controller;
    const keys = [...((await this.controller.keys?.(this.#context)) ?? [])];
    const turns = isWhole ? 1 : sweepTurns(keys.length, sweepSize);
    const start = turns === 1 || this.#nextSwept >= keys.length ? 0 : this.#nextSwept;
    const size = Math.ceil(keys.length / turns);
    this.#nextSwept = start + size;
    for (const key of keys.slice(start, start + size)) {
      if (this.#isMine(key)) this.#offer(key, undefined, true);
    }
  }
}
