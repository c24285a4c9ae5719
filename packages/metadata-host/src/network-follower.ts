import { isDeepStrictEqual } from 'node:util';
import type { Logger } from '@ovnkeeper/service';
import { Wakeup } from '@ovnkeeper/work-queue';
import { describeNetwork, type LocalNetwork } from './local-network.js';
import { isUsableId } from './names.js';
import {
  conditionsFor,
  localDatapaths,
  type Conditions,
  type LocalDatapath,
  type SouthboundReplica,
} from './southbound.js';
import type { Vswitch } from './vswitch.js';

export type LocalNetworks = ReadonlyMap<string, LocalNetwork>;

export interface FollowerOptions {
  southbound: SouthboundReplica;
  vswitch: Vswitch;
  logger: Logger;
  /** Called with the whole picture after each change, and never with a partial one. */
  publish: (networks: LocalNetworks) => Promise<void>;
}

/** How long a restarted ovn-controller gets to claim its ports again. */
const RECLAIM_MS = 30_000;

/**
 * Keeps the monitor's conditions in step with the local networks, and publishes those networks.
 * While the database is away or does not know this chassis, nothing is published: the last picture stands.
 */
export class NetworkFollower {
  readonly #options: FollowerOptions;
  #conditions: Conditions = {};
  #searched = new Set<string>();
  #published: { chassis: string; networks: LocalNetworks } | undefined;
  /** The networks of an earlier Chassis row that the present one has not claimed yet. */
  #unclaimed = new Map<string, LocalNetwork>();
  #reclaimDeadline = 0;
  #complaints = new Set<string>();

  constructor(options: FollowerOptions) {
    this.#options = options;
  }

  async run(signal: AbortSignal): Promise<void> {
    const { southbound, vswitch } = this.#options;
    const wakeup = new Wakeup();
    for (const table of ['Chassis', 'Datapath_Binding', 'Port_Binding'] as const) {
      southbound.onChange(table, () => wakeup.ring());
    }
    southbound.onReadyChange(() => wakeup.ring());
    vswitch.onSettingsChange(() => wakeup.ring());

    while (!signal.aborted) {
      await this.#follow(signal);
      const reclaimMs = this.#reclaimDeadline - performance.now();
      await wakeup.wait(signal, this.#unclaimed.size > 0 && reclaimMs > 0 ? reclaimMs : Infinity);
    }
  }

  /** Each round's rows may call for more: chassis, then ports, then datapaths and metadata ports. */
  async #follow(signal: AbortSignal): Promise<void> {
    const { southbound, vswitch } = this.#options;
    while (southbound.ready) {
      const name = vswitch.chassisName;
      if (name === undefined) return this.#complain(['Open vSwitch has no external_ids:system-id']);
      const chassis = southbound.rows('Chassis').find((row) => row.name === name)?._uuid;
      const datapaths = chassis ? localDatapaths(southbound, chassis) : [];
      const conditions = conditionsFor({ name, uuid: chassis }, datapaths, this.#searched);
      if (isDeepStrictEqual(conditions, this.#conditions)) {
        if (!chassis) return this.#complain([`ovn-controller has not registered the chassis ${name}`]);
        return this.#publish(chassis, datapaths);
      }
      await southbound.setConditions(conditions, { signal, timeoutMs: Infinity });
      this.#conditions = conditions;
      this.#searched = new Set(datapaths.filter((each) => !each.metadataPort).map((each) => each.uuid));
    }
  }

  async #publish(chassis: string, datapaths: readonly LocalDatapath[]): Promise<void> {
    const claimed = this.#describe(datapaths);
    if (this.#published && this.#published.chassis !== chassis) {
      this.#unclaimed = new Map(this.#published.networks);
      this.#reclaimDeadline = performance.now() + RECLAIM_MS;
    }
    if (performance.now() >= this.#reclaimDeadline) this.#unclaimed.clear();
    for (const id of claimed.keys()) this.#unclaimed.delete(id);

    this.#published = { chassis, networks: new Map([...this.#unclaimed, ...claimed]) };
    await this.#options.publish(this.#published.networks);
  }

  #describe(datapaths: readonly LocalDatapath[]): LocalNetworks {
    const networks = new Map<string, LocalNetwork>();
    const problems: string[] = [];
    for (const datapath of datapaths) {
      const { uuid, networkId = '', bindings, metadataPort } = datapath;
      if (!isUsableId(networkId)) {
        problems.push(`the name of datapath ${uuid} is not a network id`);
      } else if (datapaths.some((other) => other !== datapath && other.networkId === networkId)) {
        problems.push(`several logical switches are named for network ${networkId}`);
      } else {
        if (!metadataPort) problems.push(`network ${networkId} has no metadata port`);
        networks.set(networkId, describeNetwork(networkId, bindings, metadataPort));
      }
    }
    this.#complain(problems);
    return networks;
  }

  /** Logs each problem once for as long as it lasts. */
  #complain(problems: readonly string[]): void {
    const present = new Set(problems);
    for (const problem of present) {
      if (!this.#complaints.has(problem)) this.#options.logger.warn({ problem }, 'waiting for OVN');
    }
    this.#complaints = present;
  }
}
