import { existsSync, readdirSync, readFileSync, statfsSync } from 'node:fs';
import { innerCommands, newLink, outerCommands, type Link } from './link-commands.js';
import type { NetworkPlan } from './local-network.js';
import { isUsableId, NAMESPACE_PREFIX, namespaceName, vethNames } from './names.js';
import type { Programs } from './programs.js';

const DIRECTORY = '/var/run/netns';
const NSFS_MAGIC = 0x6e736673;
const IPV6_SWITCH = '/proc/sys/net/ipv6/conf/default/disable_ipv6';

/** What exists of a network's namespace and veth pair. */
export interface Wiring {
  networkId: string;
  /** A crash can leave the file without its mount. */
  namespace: 'mounted' | 'file only' | 'absent';
  inner: Link | undefined;
  outer: Link | undefined;
  /** Both ends are there, and are each other's. */
  intact: boolean;
  /** Device names hold only ten characters of an id, so something else may have this network's. */
  nameTakenBy: string | undefined;
}

/** The metadata namespaces of this host, each with a veth pair that leads to the host's own. */
export class Namespaces {
  readonly hostHasIpv6 = existsSync(IPV6_SWITCH) && readFileSync(IPV6_SWITCH, 'utf8').trim() === '0';
  readonly #programs: Programs;

  constructor(programs: Programs) {
    this.#programs = programs;
  }

  /** The ids in the names of the namespaces that have our prefix. */
  list(): string[] {
    return (existsSync(DIRECTORY) ? readdirSync(DIRECTORY) : [])
      .filter((name) => name.startsWith(NAMESPACE_PREFIX))
      .map((name) => name.slice(NAMESPACE_PREFIX.length))
      .filter(isUsableId);
  }

  /** The networks whose namespace or veth is gone. It runs no program, so it can be asked often. */
  missingAmong(networkIds: readonly string[]): string[] {
    const devices = hostDevices();
    return networkIds.filter((id) => !devices.has(vethNames(id).outer) || namespaceState(id) !== 'mounted');
  }

  async inspect(networkId: string): Promise<Wiring> {
    const [inner, outer] = await Promise.all([this.#innerLink(networkId), this.#outerLink(networkId)]);
    const intact =
      !!inner && !!outer && inner.link_index === outer.ifindex && outer.link_index === inner.ifindex;
    const nameTakenBy = outer && !intact ? await this.#otherOwner(networkId, outer) : undefined;
    return { networkId, namespace: namespaceState(networkId), inner, outer, intact, nameTakenBy };
  }

  /** Builds the namespace and the pair from nothing. */
  async create(network: NetworkPlan): Promise<void> {
    const namespace = namespaceName(network.id);
    const { inner, outer } = vethNames(network.id);
    await this.#batch([
      `netns add ${namespace}`,
      `link add name ${outer} type veth peer name ${inner} netns ${namespace}`,
      ...outerCommands(newLink(outer), network),
    ]);
    await this.#batch(
      [
        'link set dev lo up',
        ...(this.hostHasIpv6 ? [`link set dev ${inner} addrgenmode none`] : []),
        ...innerCommands(newLink(inner), network),
      ],
      namespace,
    );
  }

  /** Changes only what differs. */
  async align({ inner, outer }: Wiring, network: NetworkPlan): Promise<void> {
    if (outer) await this.#batch(outerCommands(outer, network));
    if (inner) await this.#batch(innerCommands(inner, network), namespaceName(network.id));
  }

  /** A userspace switch does not finish offloaded checksums, over IPv4 or IPv6, nor split large segments. */
  async disableOffload(networkId: string): Promise<void> {
    const args = ['--offload', vethNames(networkId).inner, 'tx', 'off'];
    await this.#programs.runIn(namespaceName(networkId), 'ethtool', args);
  }

  /** Removes whatever `inspect` found, but never a device that is another's. */
  async remove({ networkId, namespace, outer, nameTakenBy }: Wiring): Promise<void> {
    await this.#batch([
      ...(outer && !nameTakenBy ? [`link delete dev ${outer.ifname}`] : []),
      ...(namespace === 'absent' ? [] : [`netns delete ${namespaceName(networkId)}`]),
    ]);
  }

  async #innerLink(networkId: string): Promise<Link | undefined> {
    if (namespaceState(networkId) !== 'mounted') return undefined;
    return this.#show([
      '-netns',
      namespaceName(networkId),
      'address',
      'show',
      'dev',
      vethNames(networkId).inner,
    ]);
  }

  async #outerLink(networkId: string): Promise<Link | undefined> {
    const { outer } = vethNames(networkId);
    return hostDevices().has(outer) ? this.#show(['-details', 'link', 'show', 'dev', outer]) : undefined;
  }

  async #otherOwner(networkId: string, outer: Link): Promise<string | undefined> {
    if (outer.linkinfo?.info_kind !== 'veth') return 'a device that is no veth';
    const namesakes = this.list().filter((id) => id !== networkId && vethNames(id).outer === outer.ifname);
    for (const id of namesakes) {
      if (await this.#innerLink(id)) return `network ${id}`;
    }
    return undefined;
  }

  async #show(args: readonly string[]): Promise<Link | undefined> {
    try {
      return (JSON.parse(await this.#programs.run('ip', ['-json', ...args])) as Link[])[0];
    } catch (error) {
      if ((error as Error).message.includes('does not exist')) return undefined;
      throw error;
    }
  }

  async #batch(commands: readonly string[], namespace?: string): Promise<void> {
    if (commands.length === 0) return;
    const args = [...(namespace ? ['-netns', namespace] : []), '-batch', '-'];
    try {
      await this.#programs.run('ip', args, `${commands.join('\n')}\n`);
    } catch (cause) {
      const line = Number(/Command failed -:(\d+)/.exec((cause as Error).message)?.[1]);
      throw new Error(`could not run "ip ${commands[line - 1] ?? '-batch'}"`, { cause });
    }
  }
}

function hostDevices(): Set<string> {
  return new Set(readFileSync('/proc/net/dev', 'utf8').match(/[^\s:]+(?=:)/g));
}

function namespaceState(networkId: string): Wiring['namespace'] {
  const file = `${DIRECTORY}/${namespaceName(networkId)}`;
  if (!existsSync(file)) return 'absent';
  return statfsSync(file).type === NSFS_MAGIC ? 'mounted' : 'file only';
}
