import { pollUntil } from '@ovnkeeper/work-queue';
import { existsSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { mkdir, rm, writeFile } from 'node:fs/promises';
import { resolve } from 'node:path';
import { haproxyConfig, isEquivalent, type HaproxyInput } from './haproxy-config.js';
import type { NetworkPlan } from './local-network.js';
import { namespaceName } from './names.js';
import type { Programs } from './programs.js';
import type { MetadataAgentSettings } from './settings.js';

const START_OR_STOP_MS = 5000;

export type HaproxyAccess = Pick<HaproxyInput, 'account' | 'socket'>;

/** One haproxy daemon for each network. They outlive the agent, which knows them by their files. */
export class Haproxies {
  readonly #settings: MetadataAgentSettings;
  readonly #access: HaproxyAccess;
  readonly #programs: Programs;
  readonly #configDirectory: string;

  constructor(settings: MetadataAgentSettings, access: HaproxyAccess, programs: Programs) {
    this.#settings = settings;
    this.#access = access;
    this.#programs = programs;
    this.#configDirectory = resolve(settings.DEFAULT.state_path, 'ovn-metadata-proxy');
  }

  /** Makes the directories, and throws now for settings that no network could be started with. */
  async prepare(): Promise<void> {
    this.#config({ id: 'any', ipv6: false });
    for (const directory of [this.#configDirectory, this.#settings.DEFAULT.external_pids]) {
      await mkdir(directory, { recursive: true, mode: 0o755 });
    }
  }

  /** The networks that have a configuration file. */
  configured(): string[] {
    const files = existsSync(this.#configDirectory) ? readdirSync(this.#configDirectory) : [];
    return files.flatMap((file) => /^(.+)\.conf$/.exec(file)?.[1] ?? []);
  }

  /** A pid file alone proves nothing: after a crash, the number may be another process's. */
  isRunning(networkId: string): boolean {
    return this.#serves(Number.parseInt(readIfPresent(this.#pidFile(networkId))), networkId);
  }

  isCurrent(network: NetworkPlan): boolean {
    const file = this.#configFile(network.id);
    if (!this.isRunning(network.id) || !isEquivalent(readIfPresent(file), this.#config(network)))
      return false;
    // A configuration that is newer than the process was written for a start that failed.
    return statSync(file).mtimeMs <= statSync(this.#pidFile(network.id)).mtimeMs;
  }

  async start(network: NetworkPlan): Promise<void> {
    await this.#launch(network, []);
  }

  /** Any haproxy that already serves the network hands over, and finishes the requests that it has. */
  async restart(network: NetworkPlan): Promise<void> {
    const pids = this.#processes(network.id);
    await this.#launch(network, pids.length > 0 ? ['-sf', ...pids.map(String)] : []);
  }

  async stop(networkId: string): Promise<void> {
    const pids = this.#processes(networkId);
    const remaining = (): number[] => pids.filter((pid) => this.#serves(pid, networkId));
    for (const signal of ['SIGTERM', 'SIGKILL'] as const) {
      for (const pid of remaining()) signalIfAlive(pid, signal);
      if (await pollUntil(() => remaining().length === 0, START_OR_STOP_MS)) return;
    }
    throw new Error(`haproxy does not end (pid ${remaining().join(', ')})`);
  }

  async removeFiles(networkId: string): Promise<void> {
    await rm(this.#pidFile(networkId), { force: true });
    await rm(this.#configFile(networkId), { force: true });
  }

  async #launch(network: NetworkPlan, flags: readonly string[]): Promise<void> {
    const file = this.#configFile(network.id);
    await this.prepare();
    await rm(file, { force: true });
    await writeFile(file, this.#config(network), { mode: 0o644 });
    await this.#programs.runIn(namespaceName(network.id), 'haproxy', ['-f', file, ...flags]);
    if (!(await pollUntil(() => this.isCurrent(network), START_OR_STOP_MS)))
      throw new Error('haproxy ended as soon as it started');
  }

  /** Every haproxy of the network, also one that has lost its pid file or is still handing over. */
  #processes(networkId: string): number[] {
    return readdirSync('/proc')
      .map(Number)
      .filter((pid) => this.#serves(pid, networkId));
  }

  #serves(pid: number, networkId: string): boolean {
    // The name comes first, because reading the command line of a hung process can block.
    if (!(pid > 0) || !readIfPresent(`/proc/${pid}/comm`).startsWith('haproxy')) return false;
    const args = readIfPresent(`/proc/${pid}/cmdline`).split('\0');
    return args.some((arg) => resolve(arg) === this.#configFile(networkId));
  }

  #config(network: { id: string; ipv6: boolean }): string {
    const pidFile = this.#pidFile(network.id);
    return haproxyConfig({ network, settings: this.#settings, ...this.#access, pidFile });
  }

  #configFile(networkId: string): string {
    return resolve(this.#configDirectory, `${networkId}.conf`);
  }

  #pidFile(networkId: string): string {
    return resolve(this.#settings.DEFAULT.external_pids, `${networkId}.pid.haproxy`);
  }
}

function readIfPresent(file: string): string {
  try {
    return readFileSync(file, 'utf8');
  } catch {
    return '';
  }
}

function signalIfAlive(pid: number, signal: NodeJS.Signals): void {
  try {
    process.kill(pid, signal);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'ESRCH') throw error;
  }
}
