import type { TestChassis } from './chassis.js';
import { NetworkNamespace } from './network-namespace.js';

export interface VmOptions {
  /** The logical switch port, which is Neutron's port id. */
  port: string;
  mac: string;
  /** With prefix lengths, such as `192.0.2.5/24`. */
  addresses?: readonly string[];
  /** As `ip route add` takes them, such as `default via 192.0.2.1`. There is no DHCP client. */
  routes?: readonly string[];
  bridge?: string;
  /** The instance's id, with which Nova labels the interface. */
  instance?: string;
}

let vms = 0;

/** A network namespace that stands in for a virtual machine, with one interface, `eth0`. */
export class TestVm {
  readonly namespace: NetworkNamespace;
  /** The interface's name on the chassis. */
  readonly tap: string;
  readonly #chassis: TestChassis;

  private constructor(chassis: TestChassis, namespace: NetworkNamespace) {
    this.namespace = namespace;
    this.tap = `${namespace.name}-tap`;
    this.#chassis = chassis;
  }

  /**
   * Plugs a new machine in, as Nova does; wait for the port's `up` yourself. To migrate, plug the same
   * port into a second chassis and unplug the first machine.
   */
  static async plug(chassis: TestChassis, options: VmOptions): Promise<TestVm> {
    const { port, mac, addresses = [], routes = [], bridge = 'br-int' } = options;
    const vm = new TestVm(chassis, await NetworkNamespace.create(`vm${++vms}`));
    await chassis.namespace.ip(
      `link add name ${vm.tap} up type veth peer name eth0 address ${mac} netns ${vm.namespace.reference}`,
    );
    // The userspace switch does not finish offloaded checksums, so TCP would never connect.
    await vm.namespace.output(
      'sh',
      '-c',
      'echo 0 >/proc/sys/net/ipv6/conf/eth0/accept_dad && ethtool -K eth0 tx off',
    );
    await vm.namespace.ip(
      'link set dev eth0 up',
      ...addresses.map((address) => `address add ${address} dev eth0`),
      ...routes.map((route) => `route add ${route}`),
    );
    const identity = [`external_ids:iface-id=${port}`, `external_ids:attached-mac="${mac}"`];
    if (options.instance) identity.push(`external_ids:vm-uuid=${options.instance}`);
    await chassis.vsctl('add-port', bridge, vm.tap, '--', 'set', 'Interface', vm.tap, ...identity);
    return vm;
  }

  async unplug(): Promise<void> {
    await this.#chassis.vsctl('del-port', this.tap);
    await NetworkNamespace.outer.ip(`netns delete ${this.namespace.name}`);
  }

  /** Whether one ping is answered within a second. */
  async pings(address: string): Promise<boolean> {
    return (await this.namespace.run('ping', '-c1', '-W1', address)).status === 0;
  }

  /** One HTTP request from inside the machine. Throws if there is no answer. */
  async fetch(url: string, ...curlArgs: string[]): Promise<{ status: number; body: string }> {
    const flags = ['-q', '-sSg', '--noproxy', '*', '--connect-timeout', '2', '--max-time', '60'];
    const text = await this.namespace.output('curl', ...flags, '-w', '%{http_code}', ...curlArgs, url);
    return { status: Number(text.slice(-3)), body: text.slice(0, -3) };
  }
}
