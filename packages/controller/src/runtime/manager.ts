import { checkIsOvnCloud, type Settings } from '@ovnkeeper/neutron';
import { ConfigError } from '@ovnkeeper/oslo-config';
import type { Logger } from '@ovnkeeper/ovsdb';
import type { Report, UnitKey } from '@ovnkeeper/revision-sync';
import type { Checks, Metric, Reply } from '@ovnkeeper/service';
import { endsWithin, Wakeup } from '@ovnkeeper/work-queue';
import { setMaxListeners } from 'node:events';
import type { Context } from '../context.js';
import type { Controller } from '../controller.js';
import { PORT_STATUS } from '../roles/events/port-status.js';
import { Connections } from './connections.js';
import { sharesKeys } from './runner.js';
import { ManagerSession } from './session.js';

const CLOSE_MS = 3000;
const DATABASES = ['sql', 'northbound', 'southbound'] as const;

export interface ManagerOptions {
  settings: Settings;
  logger: Logger;
  /** Logs every write in place of making it. No lock is taken and no ring is joined. */
  dryRun?: boolean | undefined;
  /**
   * The servers of a group share their keys, so all must run the same `ring` controllers.
   * By default the group is named after those controllers.
   */
  ringGroup?: string | undefined;
}

/**
 * Connects to Neutron's database and to OVN, and runs controllers.
 *
 * @example
 * await new Manager({ settings, logger }).add(...roles.events(settings), myController).run(signal);
 */
export class Manager {
  readonly #options: ManagerOptions;
  readonly #controllers: Controller[] = [];
  readonly #connections: Connections;
  readonly #connected = new Wakeup();
  readonly #ended = new AbortController();
  #state: 'new' | 'running' = 'new';
  #session: ManagerSession | undefined;

  constructor(options: ManagerOptions) {
    const { ring_heartbeat_interval, ring_node_timeout } = options.settings.ovnkeeper;
    if (ring_node_timeout <= ring_heartbeat_interval) {
      throw new ConfigError('[ovnkeeper] ring_node_timeout must be greater than ring_heartbeat_interval');
    }
    this.#options = options;
    this.#connections = new Connections(options.settings, options.logger, options.dryRun ?? false);
    setMaxListeners(0, this.#ended.signal);
  }

  add(...controllers: Controller[]): this {
    if (this.#state !== 'new') throw new Error('add controllers before the manager runs');
    for (const controller of controllers) {
      if (this.#controllers.some(({ name }) => name === controller.name)) {
        throw new Error(`there is already a controller named ${controller.name}`);
      }
      this.#controllers.push(controller);
    }
    return this;
  }

  /**
   * Works until the signal aborts, then leaves the ring, flushes and disconnects. It waits for a
   * database that is down, and rejects only for what waiting cannot mend, such as a wrong password.
   */
  async run(signal: AbortSignal): Promise<void> {
    if (this.#state !== 'new') throw new Error('a manager runs once');
    this.#state = 'running';
    const controllers = this.#controllers;
    try {
      checkIsOvnCloud(this.#options.settings);
      this.#session = new ManagerSession(await this.#connections.open(controllers, signal), {
        controllers,
        ringGroup: this.#ringGroup(),
        handlesEvents: controllers.some(({ name }) => name === PORT_STATUS),
        lastProblem: this.#connections.lastProblem,
      });
      this.#connected.ring();
      await this.#session.run(signal);
    } catch (error) {
      if (!signal.aborted) throw error;
    } finally {
      this.#ended.abort();
      await endsWithin(CLOSE_MS, this.#connections.close());
    }
  }

  /** Resolves once the replicas are loaded. Rejects if `run` has ended. */
  async context(): Promise<Context> {
    if (!this.#session) await this.#connected.wait(this.#ended.signal);
    if (!this.#session || this.#ended.signal.aborted) throw new Error('the manager has stopped');
    return this.#session.context;
  }

  /** Writes resources to OVN. Call it after committing them to SQL, in place of Neutron's callbacks. */
  async reconcile(keys: readonly UnitKey[]): Promise<Report> {
    return (await this.context()).sync.reconcile(keys);
  }

  /** By name, why each part is not ready; undefined for a part that is. */
  checks(): Checks {
    return this.#session?.checks() ?? { ...this.#connections.lastProblem };
  }

  metrics(): Metric[] {
    const checks = this.checks();
    return [
      {
        name: 'ovnkeeper_database_ready',
        help: 'Whether SQL answers, and whether each OVN replica is following its server.',
        type: 'gauge',
        value: DATABASES.map((database) => ({
          labels: { database },
          value: Number(checks[database] === undefined),
        })),
      },
      ...(this.#session?.metrics() ?? []),
    ];
  }

  /** Offers a GET to the controllers. Undefined if none knows the path. */
  async http(url: URL): Promise<Reply | undefined> {
    for (const controller of this.#controllers) {
      if (!controller.http) continue;
      if (!this.#session) return { status: 503, body: { error: 'the server is still connecting' } };
      const reply = await controller.http(url, this.#session.context);
      if (reply) return reply;
    }
    return undefined;
  }

  #ringGroup(): string | undefined {
    const sharing = this.#controllers.filter(sharesKeys);
    if (sharing.length === 0) return undefined;
    const names = sharing.map(({ name }) => name).sort();
    return this.#options.ringGroup ?? `ovnkeeper:${names.join(',')}`.slice(0, 256);
  }
}
