import { randomUUID } from 'node:crypto';
import { chmodSync, existsSync, mkdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { isIPv6 } from 'node:net';
import { TestChassis } from './chassis.js';
import { bin } from '@ovnkeeper/checkout';
import { startOvnCentral, waitFor, type OvnCentral, type Process, type Sandbox } from '@ovnkeeper/testing';
import { toIni, type Overrides } from '../cloud/cloud.js';
import { MetadataNova } from '../stubs/metadata-nova.js';
import { NetworkNamespace } from './network-namespace.js';
import { TestVm } from './vm.js';

export const METADATA_URLS = { 4: 'http://169.254.169.254', 6: 'http://[fe80::a9fe:a9fe%25eth0]' };

/** The files, settings and processes of one hypervisor's metadata agent, ours or Neutron's. */
export class AgentHost {
  readonly statePath: string;
  readonly #sandbox: Sandbox;
  readonly #settings: Overrides;

  constructor(sandbox: Sandbox, peers: { sb: string; ovs: string; nova: { port: number } }) {
    this.#sandbox = sandbox;
    this.statePath = sandbox.freshPath('state');
    mkdirSync(this.statePath);
    // haproxy may run as another user.
    chmodSync(sandbox.directory, 0o755);
    this.#settings = {
      'DEFAULT.state_path': this.statePath,
      'DEFAULT.agent_down_time': 9,
      'DEFAULT.nova_metadata_host': '127.0.0.1',
      'DEFAULT.nova_metadata_port': peers.nova.port,
      'DEFAULT.metadata_proxy_shared_secret': MetadataNova.secret,
      'ovn.ovn_sb_connection': peers.sb,
      'ovs.ovsdb_connection': peers.ovs,
    };
  }

  get socket(): string {
    return `${this.statePath}/metadata_proxy`;
  }

  configArgs(overrides: Overrides = {}): string[] {
    const file = `${this.#sandbox.freshPath('agent')}.ini`;
    writeFileSync(file, toIni({ ...this.#settings, ...overrides }));
    // Naming a directory keeps the machine's own neutron.conf.d from being read.
    const emptyDirectory = this.#sandbox.freshPath('conf.d');
    mkdirSync(emptyDirectory);
    return ['--config-file', file, '--config-dir', emptyDirectory];
  }

  /** Starts ovnkeeper-metadata-agent, under a wrapper such as `setpriv` if one is given. */
  spawnAgent(overrides: Overrides = {}, wrapper: readonly string[] = []): Process {
    const [program, ...args] = [...wrapper, process.execPath, bin('ovnkeeper-metadata-agent')];
    return this.#sandbox.spawn(
      ...NetworkNamespace.outer.command(program, [...args, ...this.configArgs(overrides)]),
    );
  }

  async startAgent(overrides: Overrides = {}, wrapper: readonly string[] = []): Promise<Process> {
    const agent = this.spawnAgent(overrides, wrapper);
    await waitFor('the agent to be ready', () => agent.stderr.includes('] ready') || !agent.running);
    if (!agent.running) throw new Error(`the agent ended: ${agent.stderr}`);
    return agent;
  }

  pidFile(networkId: string): string {
    return `${this.statePath}/external/pids/${networkId}.pid.haproxy`;
  }

  configFile(networkId: string): string {
    return `${this.statePath}/ovn-metadata-proxy/${networkId}.conf`;
  }

  /** The network's haproxy, if it is running. */
  haproxyPid(networkId: string): number | undefined {
    try {
      const pid = Number(readFileSync(this.pidFile(networkId), 'utf8'));
      return readFileSync(`/proc/${pid}/cmdline`, 'utf8').includes(networkId) ? pid : undefined;
    } catch {
      return undefined;
    }
  }
}

export interface RigPort {
  id: string;
  mac: string;
  cidrs: readonly string[];
}

export interface RigNetwork {
  id: string;
  metadataPort: RigPort;
  namespace: NetworkNamespace;
  /** The veth's end on the bridge. */
  tap: string;
}

export interface RigInstance {
  id: string;
  port: RigPort;
  vm: TestVm;
  /** Asks for metadata until there is an answer of 200, and returns its body: the id that Nova was given. */
  served(version?: 4 | 6): Promise<string>;
}

let macs = 0;

/** Real OVN, one chassis and a stub Nova, with networks and ports labelled as Neutron labels them. */
export class MetadataRig {
  readonly central: OvnCentral;
  readonly chassis: TestChassis;
  readonly nova: MetadataNova;
  readonly host: AgentHost;

  private constructor(sandbox: Sandbox, central: OvnCentral, chassis: TestChassis, nova: MetadataNova) {
    this.central = central;
    this.chassis = chassis;
    this.nova = nova;
    this.host = new AgentHost(sandbox, { sb: central.sb.remote, ovs: chassis.ovs.remote, nova });
  }

  static async start(sandbox: Sandbox, chassisName = 'hv1'): Promise<MetadataRig> {
    const central = await startOvnCentral(sandbox);
    const chassis = await TestChassis.start(sandbox, { name: chassisName, sb: central.sb });
    return new MetadataRig(sandbox, central, chassis, await MetadataNova.start(sandbox));
  }

  /** `cidrs` are the metadata port's addresses. */
  async addNetwork(cidrs: readonly string[], id: string = randomUUID()): Promise<RigNetwork> {
    await this.central.nbctl('ls-add', `neutron-${id}`);
    return {
      id,
      metadataPort: await this.addMetadataPort(id, cidrs),
      namespace: new NetworkNamespace(`ovnmeta-${id}`),
      tap: `tap${id.slice(0, 10)}0`,
    };
  }

  addMetadataPort(networkId: string, cidrs: readonly string[]): Promise<RigPort> {
    const labels = { device_id: `ovnmeta-${networkId}`, device_owner: 'network:distributed', mtu: '1442' };
    return this.addPort(networkId, cidrs, labels, 'localport');
  }

  async addPort(
    networkId: string,
    cidrs: readonly string[],
    labels: Record<string, string>,
    type = '',
  ): Promise<RigPort> {
    const id = randomUUID();
    const mac = `fa:16:3e:${(++macs)
      .toString(16)
      .padStart(6, '0')
      .replace(/(..)(..)/, '$1:$2:')}`;
    const addresses = JSON.stringify([mac, ...cidrs.map(withoutPrefix)].join(' '));
    const all = {
      cidrs: cidrs.join(' '),
      network_name: `neutron-${networkId}`,
      project_id: 'project',
      ...labels,
    };
    await this.central.nbctl(
      'lsp-add',
      `neutron-${networkId}`,
      id,
      '--',
      'set',
      'Logical_Switch_Port',
      id,
      `type="${type}"`,
      `addresses=${addresses}`,
      `port_security=${type === '' ? addresses : '[]'}`,
      ...Object.entries(all).map(([key, value]) => `external_ids:"neutron:${key}"=${JSON.stringify(value)}`),
    );
    return { id, mac, cidrs };
  }

  /** A port and its VM, with the route to the metadata address that DHCP would give. */
  async boot(network: RigNetwork, cidrs: readonly string[]): Promise<RigInstance> {
    const id = randomUUID();
    const port = await this.addPort(network.id, cidrs, { device_id: id, device_owner: 'compute:nova' });
    const hasIpv4 = cidrs.some((cidr) => !isIPv6(withoutPrefix(cidr)));
    const routes = hasIpv4
      ? [`169.254.169.254/32 via ${withoutPrefix(network.metadataPort.cidrs[0] ?? '')}`]
      : [];
    const vm = await TestVm.plug(this.chassis, {
      port: port.id,
      mac: port.mac,
      addresses: cidrs,
      routes,
      instance: id,
    });
    return { id, port, vm, served: (version = 4) => servedMetadata(vm, version) };
  }

  /** What of a network is on the host. The numbers change when a part is made anew. */
  async partsOf({ id, tap, namespace }: RigNetwork): Promise<Record<string, unknown>> {
    const namespaceFile = `/run/netns/${namespace.name}`;
    const link = await NetworkNamespace.outer.run('ip', '-oneline', 'link', 'show', 'dev', tap);
    const parts = {
      namespace: existsSync(namespaceFile) && statSync(namespaceFile).ino,
      veth: link.status === 0 && Number.parseInt(link.stdout),
      ovsPort: (await this.chassis.ovs.rows('Port', { name: tap }))[0]?._uuid,
      haproxy: this.host.haproxyPid(id),
      pidFile: existsSync(this.host.pidFile(id)),
      configFile: existsSync(this.host.configFile(id)),
    };
    return Object.fromEntries(Object.entries(parts).filter(([, part]) => part));
  }
}

export async function servedMetadata(vm: TestVm, version: 4 | 6): Promise<string> {
  const { body } = await waitFor(`metadata over IPv${version}`, async () => {
    const answer = await vm.fetch(`${METADATA_URLS[version]}/latest/meta-data/instance-id`);
    if (answer.status !== 200) throw new Error(`status ${answer.status}: ${answer.body}`);
    return answer;
  });
  return body;
}

function withoutPrefix(cidr: string): string {
  return cidr.replace(/\/.*/, '');
}
