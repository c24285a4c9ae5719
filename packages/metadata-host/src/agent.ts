import { AnswerCounts } from '@ovnkeeper/metadata-proxy';
import type { Environment } from '@ovnkeeper/oslo-config';
import { southbound as southboundDatabase, vswitch as vswitchDatabase } from '@ovnkeeper/ovn';
import { connect, describeWriter, type ConnectOptions } from '@ovnkeeper/ovsdb';
import type { Checks, Logger, Metric } from '@ovnkeeper/service';
import { isRateLimited } from './haproxy-config.js';
import { Haproxies } from './haproxy.js';
import { LocalInstances } from './local-instances.js';
import { Namespaces } from './namespaces.js';
import { NetworkFollower, type LocalNetworks } from './network-follower.js';
import { Programs } from './programs.js';
import { Provisioner } from './provisioner.js';
import { InProcessProxy, type Proxy } from './proxy.js';
import { Registration } from './registration.js';
import {
  flavourOf,
  southboundConnection,
  vswitchConnection,
  type Flavour,
  type MetadataAgentSettings,
} from './settings.js';
import { UnprivilegedProxy } from './unprivileged-proxy.js';
import { monitorSouthbound } from './southbound.js';
import { checksOf, metricsOf, type Parts } from './status.js';
import { TaskGroup } from './task-group.js';
import { Vswitch } from './vswitch.js';

export interface MetadataAgentOptions {
  settings: MetadataAgentSettings;
  logger: Logger;
  /** Programs are looked for in its `PATH`, then in `sbin`. `REQUESTS_CA_BUNDLE` stands in for `auth_ca_cert`. */
  env?: Environment | undefined;
  /** Called once, when the agent knows its instances and answers requests. */
  onReady?: (() => void) | undefined;
  /**
   * A module that calls `serveForAgent`, as the user and group of its argument. With it, requests are read by a process of their own.
   * @internal
   */
  proxyModule?: URL | undefined;
}

/** Serves Nova's metadata to the instances of this hypervisor, in place of Neutron's agent. */
export class MetadataAgent {
  readonly #options: MetadataAgentOptions;
  readonly #flavour: Flavour;
  readonly #connections: { vswitch: ConnectOptions; southbound: ConnectOptions };
  readonly #proxy: Proxy;
  readonly #requests = new AnswerCounts();
  readonly #parts: Parts;

  /** Throws for settings that cannot work. It touches nothing on the host. */
  constructor(options: MetadataAgentOptions) {
    const { settings, logger, env = {}, proxyModule } = options;
    this.#options = options;
    this.#flavour = flavourOf(settings);
    this.#connections = { vswitch: vswitchConnection(settings), southbound: southboundConnection(settings) };
    const proxyOptions = { settings, logger, env, counts: this.#requests };
    this.#proxy = proxyModule
      ? new UnprivilegedProxy(proxyOptions, proxyModule)
      : new InProcessProxy(proxyOptions);
    this.#parts = { proxy: this.#proxy };
    const limits = settings.metadata_rate_limiting;
    if (limits.rate_limit_enabled && !isRateLimited(limits)) {
      logger.warn({ ip_versions: limits.ip_versions }, 'rate limiting is off: name exactly one IP version');
    }
  }

  /** For each part, why it is not ready, or undefined. */
  checks(): Checks {
    return checksOf(this.#parts);
  }

  metrics(): Metric[] {
    return metricsOf(this.#parts, this.#requests);
  }

  /**
   * The same, with the answers that another process has not reported yet.
   * @internal
   */
  async currentMetrics(): Promise<Metric[]> {
    await this.#proxy.collectCounts?.();
    return this.metrics();
  }

  /** Works until `signal` aborts, and leaves the namespaces and haproxy running. An agent runs once. */
  async run(signal: AbortSignal): Promise<void> {
    try {
      await this.#work(signal);
    } catch (error) {
      if (!signal.aborted) throw error;
    } finally {
      await this.#proxy.close();
    }
  }

  async #work(stopped: AbortSignal): Promise<void> {
    const { settings, logger, env, onReady } = this.#options;
    const general = settings.DEFAULT;
    const programs = new Programs(env?.PATH);
    const { haproxy, listen } = await this.#proxy.prepare(programs);
    const haproxies = new Haproxies(settings, haproxy, programs);
    await haproxies.prepare();

    const tasks = new TaskGroup(stopped);
    const { signal } = tasks;
    const retrying = { retry: true, signal, logger };
    await using vswitchClient = await connect(vswitchDatabase, {
      comment: describeWriter({ job: 'networks' }),
      ...this.#connections.vswitch,
      ...retrying,
    });
    const vswitch = (this.#parts.vswitch = await Vswitch.monitor(vswitchClient, signal));
    await using client = await connect(southboundDatabase, {
      comment: describeWriter({ job: 'registration' }),
      ...this.#connections.southbound,
      ...retrying,
    });
    const southbound = (this.#parts.southbound = await monitorSouthbound(client, signal));

    const instances = new LocalInstances(vswitch, (ports) => this.#proxy.setPorts(ports));
    const namespaces = new Namespaces(programs);
    const supervision = settings.agent;
    const provisioner = new Provisioner({ namespaces, haproxies, vswitch, supervision, logger, signal });
    const agentDownSeconds = general.agent_down_time;
    const registration = new Registration({
      southbound,
      vswitch,
      flavour: this.#flavour,
      agentDownSeconds,
      logger,
    });
    Object.assign(this.#parts, { provisioner, registration });

    let hasListened = false;
    // An early listener would answer 404, which guests take as final; haproxy retries a closed socket.
    // Holding the socket also shows that no other agent is at work, so the host is changed only after.
    const publish = async (networks: LocalNetworks): Promise<void> => {
      instances.setPorts([...networks.values()].flatMap(({ ports }) => ports));
      if (!hasListened) {
        await listen();
        hasListened = true;
        tasks.add(provisioner.run());
        tasks.add(registration.run(signal));
        onReady?.();
      }
      provisioner.setPlans([...networks.values()].flatMap(({ plan }) => plan ?? []));
    };
    tasks.add(new NetworkFollower({ southbound, vswitch, logger, publish }).run(signal));
    await tasks.finished();
  }
}
