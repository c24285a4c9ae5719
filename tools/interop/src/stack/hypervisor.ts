import { AgentHost, METADATA_URLS, TestChassis, TestVm, upstreamJail } from '@ovnkeeper/testbed';
import type { Resource } from '../api/neutron-api.js';
import type { FixedIp } from '../api/tenant.js';
import { COMPUTE_HOST, type Nova } from './nova.js';
import { until, type Stack } from './stack.js';

export interface Instance {
  id: string;
  port: Resource;
  address: string;
}

export interface RunningInstance extends Instance {
  vm: TestVm;
}

/** Nova's compute host, with a real switch and ovn-controller. Its instances are network namespaces. */
export class Hypervisor {
  readonly agentHost: AgentHost;
  readonly #stack: Stack;
  readonly #nova: Nova;
  readonly #chassis: TestChassis;

  private constructor(stack: Stack, nova: Nova, chassis: TestChassis) {
    this.#stack = stack;
    this.#nova = nova;
    this.#chassis = chassis;
    const peers = { sb: stack.neutron.sb.remote, ovs: chassis.ovs.remote, nova: { port: nova.metadataPort } };
    this.agentHost = new AgentHost(stack.sandbox, peers);
  }

  static async start(stack: Stack, nova: Nova, cmsOptions = ''): Promise<Hypervisor> {
    const chassis = await TestChassis.start(stack.sandbox, {
      // Neutron's metadata agent derives its id from a name that is a UUID.
      name: '5d0c8f0e-7c55-4f6b-9a52-3e1b6a7d2c41',
      sb: stack.neutron.sb,
      physnets: ['physnet1'],
      externalIds: { hostname: COMPUTE_HOST, 'ovn-cms-options': cmsOptions },
      root: await upstreamJail(stack.sandbox),
    });
    await until(
      'Neutron to see the chassis',
      async () => (await stack.api.list('agents', `host=${COMPUTE_HOST}`)).length,
    );
    return new Hypervisor(stack, nova, chassis);
  }

  /** Has Nova build an instance, up to where it waits for the port. */
  async create(name: string, portFields: object): Promise<Instance> {
    const port = await this.#stack.api.create('ports', { name, ...portFields });
    const [{ ip_address: address }] = port.fixed_ips as [FixedIp];
    return { id: await this.#nova.create(name, port.id), port, address };
  }

  /** Does libvirt's part, and DHCP's. The subnet is a /24, with its gateway at .1 and metadata at .2. */
  async plug(instance: Instance): Promise<RunningInstance> {
    const { id, port, address } = instance;
    const neighbour = (host: number): string => address.replace(/\d+$/, String(host));
    const vm = await TestVm.plug(this.#chassis, {
      instance: id,
      port: port.id,
      mac: port.mac_address,
      addresses: [`${address}/24`],
      routes: [`default via ${neighbour(1)}`, `169.254.169.254/32 via ${neighbour(2)}`],
    });
    return { ...instance, vm };
  }

  /** Throws unless the instance becomes ACTIVE. */
  async boot(name: string, portFields: object): Promise<RunningInstance> {
    const instance = await this.plug(await this.create(name, portFields));
    const status = await this.#nova.built(instance.id);
    if (status !== 'ACTIVE') throw new Error(`${name} is in status ${status}`);
    return instance;
  }
}

/** What the instance reads at a path of the metadata service, once that answers. */
export async function metadataOf({ vm }: RunningInstance, path: string): Promise<string> {
  return until(`metadata at ${path}`, async () => {
    const { status, body } = await vm.fetch(METADATA_URLS[4] + path);
    if (status !== 200) throw new Error(`status ${status}: ${body}`);
    return body;
  });
}
