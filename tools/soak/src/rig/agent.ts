import type { Dice } from '@ovnkeeper/interop';
import { AgentHost, CuttingProxy, MetadataNova, TestChassis, type Sandbox } from '@ovnkeeper/testbed';
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import type { SoakCloud } from './cloud.js';
import { Daemon } from './daemon.js';

/** The one host with a real ovn-controller. The others are rows in SB. */
export const HYPERVISOR = 'hypervisor';

const NAMESPACE_PREFIX = 'ovnmeta-';

/** The metadata agent and the hypervisor that it runs on. */
export class Agent {
  readonly chassis: TestChassis;
  readonly nova: MetadataNova;
  /** To SB. */
  readonly link: CuttingProxy;
  readonly daemon: Daemon;
  readonly #host: AgentHost;

  private constructor(sandbox: Sandbox, parts: Pick<Agent, 'chassis' | 'nova' | 'link'>, logs: string) {
    this.chassis = parts.chassis;
    this.nova = parts.nova;
    this.link = parts.link;
    this.#host = new AgentHost(sandbox, {
      sb: this.link.remote,
      ovs: this.chassis.ovs.remote,
      nova: this.nova,
    });
    const settings = { 'DEFAULT.log_file': join(logs, 'agent.log') };
    this.daemon = new Daemon('agent', sandbox.directory, (env) =>
      this.#host.spawnAgent(settings, ['env', ...Object.entries(env).map((pair) => pair.join('='))]),
    );
  }

  static async start(sandbox: Sandbox, { southbound }: SoakCloud, logs: string): Promise<Agent> {
    const parts = {
      chassis: await TestChassis.start(sandbox, { name: HYPERVISOR, sb: southbound }),
      nova: await MetadataNova.start(sandbox),
      link: await CuttingProxy.start(sandbox, southbound.remote),
    };
    return new Agent(sandbox, parts, logs);
  }

  /** The networks that have a namespace. */
  get networkIds(): string[] {
    return readdirSync('/run/netns')
      .filter((name) => name.startsWith(NAMESPACE_PREFIX))
      .map((name) => name.slice(NAMESPACE_PREFIX.length));
  }

  killProxy(dice: Dice): void {
    const pids = this.networkIds.flatMap((id) => this.#host.haproxyPid(id) ?? []);
    if (pids.length > 0) process.kill(dice.pick(pids), 'SIGKILL');
  }
}
