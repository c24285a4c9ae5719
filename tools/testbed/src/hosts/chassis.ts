import { mkdir } from 'node:fs/promises';
import {
  installedSchemas,
  output,
  OvsdbServer,
  waitFor,
  type OvsdbAccess,
  type Process,
  type Sandbox,
} from '@ovnkeeper/testing';
import { NetworkNamespace } from './network-namespace.js';

export interface ChassisOptions {
  /** The system-id, which names the Chassis row. A recorded row of that name is taken over. */
  name: string;
  /** Reached by its Unix socket. */
  sb: OvsdbAccess;
  /**
   * Gives the chassis a namespace of its own, on an underlay that carries geneve and BFD to the others.
   * Without it the chassis shares the test's namespace and loopback, which only one chassis can do.
   */
  ownNamespace?: boolean;
  /** Physical networks, each mapped to a bridge `br-<physnet>` that leads nowhere. */
  physnets?: readonly string[];
  /** More `Open_vSwitch.external_ids`, such as `ovn-cms-options`, or `hostname` (the name by default). */
  externalIds?: Record<string, string>;
  /** A chroot to take the switch and ovn-controller from, for a newer ovn-northd than the machine's. */
  root?: string;
}

const UNDERLAY_BRIDGE = 'underlay';
let underlayHosts = 0;
let underlay: Promise<void> | undefined;

/** A real hypervisor or gateway: ovsdb-server, ovs-vswitchd in userspace, and ovn-controller. */
export class TestChassis {
  readonly name: string;
  readonly namespace: NetworkNamespace;
  /** The local Open_vSwitch database. */
  readonly ovs: OvsdbServer;
  vswitchd: Process | undefined;
  controller: Process | undefined;
  readonly #sandbox: Sandbox;
  readonly #runDirectory: string;
  #uplink: string | undefined;
  #root: string | undefined;

  private constructor(sandbox: Sandbox, name: string, namespace: NetworkNamespace, ovs: OvsdbServer) {
    this.name = name;
    this.namespace = namespace;
    this.ovs = ovs;
    this.#sandbox = sandbox;
    this.#runDirectory = sandbox.freshPath('chassis');
  }

  /** Resolves once the chassis is in SB and has its integration bridge. */
  static async start(sandbox: Sandbox, options: ChassisOptions): Promise<TestChassis> {
    const { name, sb, physnets = [] } = options;
    const host = ++underlayHosts;
    const namespace = options.ownNamespace
      ? await NetworkNamespace.create(`chassis${host}`)
      : NetworkNamespace.outer;
    const ovs = await OvsdbServer.start(sandbox, { schema: (options.root ?? '') + installedSchemas.vswitch });
    const chassis = new TestChassis(sandbox, name, namespace, ovs);
    chassis.#root = options.root;
    await mkdir(chassis.#runDirectory);

    const tunnelAddress = `198.51.100.${host}`;
    const externalIds = Object.entries({
      'system-id': name,
      hostname: name,
      'ovn-remote': sb.remote,
      'ovn-encap-type': 'geneve',
      'ovn-encap-ip': tunnelAddress,
      'ovn-bridge-datapath-type': 'netdev',
      'ovn-bridge-mappings': physnets.map((physnet) => `${physnet}:br-${physnet}`).join(','),
      ...options.externalIds,
    }).map(([key, value]) => `external_ids:${key}=${JSON.stringify(value)}`);
    await chassis.vsctl('--no-wait', 'init', '--', 'set', 'Open_vSwitch', '.', ...externalIds);

    chassis.vswitchd = chassis.#daemon('ovs-vswitchd', '--disable-system');
    for (const physnet of physnets) await chassis.addBridge(`br-${physnet}`);
    if (options.ownNamespace) await chassis.#joinUnderlay(`uplink${host}`, tunnelAddress);
    chassis.startController();
    await chassis.vsctl('wait-until', 'Bridge', options.externalIds?.['ovn-bridge'] ?? 'br-int');
    await waitFor(`chassis ${name} to register`, async () => {
      const encaps = await sb.rows('Encap', { chassis_name: name, ip: tunnelAddress });
      return encaps.length > 0 && (await sb.rows('Chassis_Private', { name })).length > 0;
    });
    return chassis;
  }

  vsctl(...args: string[]): Promise<string> {
    return output('ovs-vsctl', [`--db=${this.ovs.remote}`, '--timeout=120', ...args]);
  }

  async addBridge(name: string): Promise<void> {
    await this.vsctl('add-br', name, '--', 'set', 'Bridge', name, 'datapath_type=netdev');
  }

  /** Starts ovn-controller again after `controller.stop()`. SIGKILL leaves its rows in SB. */
  startController(): void {
    this.controller = this.#daemon('ovn-controller');
  }

  /** Cuts or restores the underlay link. SB stays reachable. */
  async setUplink(state: 'up' | 'down'): Promise<void> {
    if (!this.#uplink) throw new Error(`chassis ${this.name} has no namespace of its own, so no uplink`);
    await NetworkNamespace.outer.ip(`link set dev ${this.#uplink} ${state}`);
  }

  #daemon(program: string, ...args: string[]): Process {
    const env = { OVS_RUNDIR: this.#runDirectory, OVN_RUNDIR: this.#runDirectory };
    const words = [this.ovs.remote, ...args];
    const command = this.#root
      ? this.namespace.command('chroot', [this.#root, program, ...words])
      : this.namespace.command(program, words);
    return this.#sandbox.spawn(...command, { env });
  }

  async #joinUnderlay(uplink: string, address: string): Promise<void> {
    const { outer } = NetworkNamespace;
    await (underlay ??= outer.ip(`link add name ${UNDERLAY_BRIDGE} up type bridge`));
    await outer.ip(
      `link add name ${uplink} type veth peer name eth0 netns ${this.namespace.reference}`,
      `link set dev ${uplink} master ${UNDERLAY_BRIDGE} up`,
    );
    this.#uplink = uplink;
    // The userspace switch reads eth0 beside the kernel, which must leave ARP for the bridge to answer.
    await this.namespace.output('sh', '-c', 'echo 8 >/proc/sys/net/ipv4/conf/eth0/arp_ignore');
    await this.addBridge('br-underlay');
    await this.vsctl('add-port', 'br-underlay', 'eth0');
    await this.namespace.ip(
      'link set dev eth0 up',
      `address add ${address}/24 dev br-underlay`,
      'link set dev br-underlay up',
    );
  }
}
