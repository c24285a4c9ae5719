import { setInterval as every } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { isUuid } from '@ovnkeeper/ovsdb';
import type { Logger } from '@ovnkeeper/service';
import { backoffMs, WorkQueue } from '@ovnkeeper/work-queue';
import type { Haproxies } from './haproxy.js';
import type { NetworkPlan } from './local-network.js';
import { isUsableId, vethNames } from './names.js';
import type { Namespaces, Wiring } from './namespaces.js';
import type { MetadataAgentSettings } from './settings.js';
import type { Vswitch } from './vswitch.js';

export interface ProvisionerOptions {
  namespaces: Namespaces;
  haproxies: Haproxies;
  vswitch: Vswitch;
  supervision: MetadataAgentSettings['agent'];
  logger: Logger;
  signal: AbortSignal;
}

const NETWORKS_AT_ONCE = 16;
const FIRST_RETRY_MS = 1000;
const CHECK_SECONDS = 5;
/** Finds what no event tells of, such as an address that someone removed. */
const SWEEP_MS = 300_000;
const MIN_IPV6_MTU = 1280;

/** Makes the host match the plans: each network is looked at as it is, and only what differs is changed. */
export class Provisioner {
  readonly #options: ProvisionerOptions;
  readonly #queue: WorkQueue;
  /** Undefined until the first plans come. Until then, nothing is known to be a leftover. */
  #plans: ReadonlyMap<string, NetworkPlan> | undefined;
  readonly #serving = new Set<string>();

  constructor(options: ProvisionerOptions) {
    this.#options = options;
    this.#queue = new WorkQueue({
      batchSize: 1,
      concurrency: NETWORKS_AT_ONCE,
      firstRetryMs: FIRST_RETRY_MS,
      onError: (error, [network = '']) => {
        if (options.signal.aborted) return;
        const retryInMs = backoffMs(this.#queue.failuresOf(network), FIRST_RETRY_MS);
        this.#serving.delete(network);
        options.logger.error({ network, error, retryInMs }, 'could not set up or remove a network');
      },
    });
  }

  get counts(): { serving: number; pending: number; failing: number } {
    const { failing } = this.#queue.stats;
    const pending = [...(this.#plans?.keys() ?? [])].filter(
      (id) => !this.#serving.has(id) && this.#queue.failuresOf(id) === 0,
    );
    return { serving: this.#serving.size, pending: pending.length, failing };
  }

  setPlans(plans: readonly NetworkPlan[]): void {
    const previous = this.#plans;
    this.#plans = new Map(plans.map((plan) => [plan.id, this.#withinHostLimits(plan)]));
    if (!previous) return this.#sweep();
    for (const id of new Set([...this.#plans.keys(), ...previous.keys()])) {
      if (!isDeepStrictEqual(this.#plans.get(id), previous.get(id))) this.#queue.add(id);
    }
  }

  /** Stopping leaves every namespace and haproxy in place. */
  async run(): Promise<void> {
    const { vswitch, supervision, signal } = this.#options;
    vswitch.onSettingsChange(() => this.#sweep());
    vswitch.onUpdate(() => {
      for (const { id, portId } of this.#settled()) {
        if (!vswitch.isPlugged(vethNames(id).outer, portId)) this.#queue.add(id);
      }
    });
    const stopped = new AbortController();
    const working = this.#queue.run(([id = '']) => {
      const plan = this.#plans?.get(id);
      return plan ? this.#provision(plan) : this.#remove(id);
    }, stopped.signal);
    const sweeper = setInterval(() => this.#sweep(), SWEEP_MS);
    const { check_child_processes_interval: seconds } = supervision;
    try {
      for await (const _ of every(Math.min(seconds || Infinity, CHECK_SECONDS) * 1000, undefined, {
        signal,
      })) {
        if (seconds > 0) this.#check();
      }
    } finally {
      clearInterval(sweeper);
      stopped.abort();
      await working;
    }
  }

  #check(): void {
    const { namespaces, haproxies, supervision, logger } = this.#options;
    for (const id of namespaces.missingAmong(this.#settled().map(({ id }) => id))) {
      logger.warn({ network: id }, 'a namespace or veth has gone');
      this.#queue.add(id);
    }
    for (const { id } of this.#settled().filter(({ id }) => !haproxies.isRunning(id))) {
      if (supervision.check_child_processes_action === 'exit') {
        throw new Error(`the haproxy of network ${id} has died, and check_child_processes_action is exit`);
      }
      logger.warn({ network: id }, 'haproxy has died');
      this.#queue.add(id);
    }
  }

  #settled(): NetworkPlan[] {
    return [...(this.#plans?.values() ?? [])].filter(({ id }) => !this.#queue.has(id));
  }

  /** A namespace is ours if it is named for a UUID, as Neutron's are, or has a configuration file here. */
  #sweep(): void {
    if (!this.#plans) return;
    const { namespaces, haproxies } = this.#options;
    const existing = [...namespaces.list().filter(isUuid), ...haproxies.configured()];
    for (const id of new Set([...this.#plans.keys(), ...existing.filter(isUsableId)])) this.#queue.add(id);
  }

  #withinHostLimits(plan: NetworkPlan): NetworkPlan {
    const possible = this.#options.namespaces.hostHasIpv6 && (plan.mtu ?? MIN_IPV6_MTU) >= MIN_IPV6_MTU;
    return { ...plan, ipv6: plan.ipv6 && possible };
  }

  async #provision(plan: NetworkPlan): Promise<void> {
    const { namespaces, haproxies, vswitch, logger, signal } = this.#options;
    const { outer } = vethNames(plan.id);
    const wiring = await namespaces.inspect(plan.id);
    // Sharing the device would lead this network's guests to the other network's haproxy.
    if (wiring.nameTakenBy) throw new Error(`the device name ${outer} is taken by ${wiring.nameTakenBy}`);

    if (wiring.intact) {
      await namespaces.align(wiring, plan);
      if (!haproxies.isCurrent(plan)) await haproxies.restart(plan);
    } else {
      await this.#dismantle(wiring);
      await namespaces.create(plan);
      await haproxies.start(plan);
    }
    if (vswitch.isUserspace) await namespaces.disableOffload(plan.id);
    await vswitch.plug(outer, plan.portId, signal);

    if (!this.#serving.has(plan.id))
      logger.info({ network: plan.id, adopted: wiring.intact }, 'serving a network');
    this.#serving.add(plan.id);
  }

  async #remove(networkId: string): Promise<void> {
    const { namespaces, haproxies, logger } = this.#options;
    this.#serving.delete(networkId);
    await this.#dismantle(await namespaces.inspect(networkId));
    // The files go last: after a crash or a reboot, they tell the next run what is left to remove.
    await haproxies.removeFiles(networkId);
    logger.info({ network: networkId }, 'removed a network');
  }

  async #dismantle(wiring: Wiring): Promise<void> {
    const { namespaces, haproxies, vswitch, signal } = this.#options;
    const { networkId, namespace, outer, nameTakenBy } = wiring;
    if (!nameTakenBy) await vswitch.unplug(vethNames(networkId).outer, signal);
    await namespaces.remove(wiring);
    // Looking for processes reads all of /proc, which a new network is spared.
    if (namespace !== 'absent' || outer || haproxies.isRunning(networkId)) await haproxies.stop(networkId);
  }
}
