import type { Vswitch as VswitchTables } from '@ovnkeeper/ovn';
import { findRow, type Client, type Index, type Monitored, type Replica } from '@ovnkeeper/ovsdb';

const TABLES = {
  Open_vSwitch: ['external_ids'],
  Bridge: ['name', 'ports', 'datapath_type'],
  Port: ['name'],
  // There is a tunnel for every other chassis in the cloud.
  Interface: { columns: ['name', 'external_ids'], anyOf: [['type', '!=', 'geneve']] },
} as const;

type Tables = Monitored<VswitchTables, typeof TABLES>;

/** The local Open vSwitch: what it says about this chassis, and the ports on its integration bridge. */
export class Vswitch {
  readonly #replica: Replica<Tables, VswitchTables>;
  readonly #byLogicalPort: Index<Tables['Interface']>;

  private constructor(replica: Replica<Tables, VswitchTables>) {
    this.#replica = replica;
    this.#byLogicalPort = replica.index('Interface', ({ external_ids }) => [external_ids['iface-id'] ?? '']);
  }

  static async monitor(client: Client<VswitchTables>, signal: AbortSignal): Promise<Vswitch> {
    return new Vswitch(await client.monitor(TABLES, { signal }));
  }

  get ready(): boolean {
    return this.#replica.ready;
  }

  get chassisName(): string | undefined {
    return this.#setting('system-id');
  }

  get bridgeName(): string {
    return this.#setting('ovn-bridge') ?? 'br-int';
  }

  /** Whether packets are switched in userspace, as with DPDK. */
  get isUserspace(): boolean {
    return this.#bridge?.datapath_type === 'netdev';
  }

  /** Called when the chassis' name or its integration bridge is no longer the same. */
  onSettingsChange(listener: () => void): void {
    const read = (): string =>
      [this.chassisName, this.bridgeName, this.#bridge?._uuid, this.isUserspace].join();
    let last = read();
    this.#replica.onUpdate(() => {
      const previous = last;
      last = read();
      if (last !== previous) listener();
    });
  }

  onUpdate(listener: () => void): void {
    this.#replica.onUpdate(listener);
  }

  /** Whether a logical port's interface bears the instance's id, under os-vif's key or libvirt's. */
  isAttached(logicalPort: string, instanceId: string): boolean {
    return this.#byLogicalPort
      .get(logicalPort)
      .some(({ external_ids: labels }) => (labels['vm-uuid'] ?? labels['vm-id']) === instanceId);
  }

  isPlugged(device: string, logicalPort: string): boolean {
    const port = findRow(this.#replica, 'Port', { name: device });
    const iface = findRow(this.#replica, 'Interface', { name: device });
    const onBridge = port !== undefined && this.#bridge?.ports.includes(port._uuid) === true;
    return onBridge && iface?.external_ids['iface-id'] === logicalPort;
  }

  /** Puts a device on the integration bridge, and on no other, as the given logical port. */
  async plug(device: string, logicalPort: string, signal: AbortSignal): Promise<void> {
    if (this.isPlugged(device, logicalPort)) return;
    const bridge = this.#bridge;
    if (!bridge) throw new Error(`the integration bridge ${this.bridgeName} does not exist`);
    // A new row, because ovn-controller marks an interface with the state of its former binding.
    await this.unplug(device, signal);
    const transaction = this.#replica.client.transaction();
    transaction.expect('Bridge', bridge._uuid);
    const iface = transaction.insert('Interface', {
      name: device,
      external_ids: { 'iface-id': logicalPort },
    });
    const port = transaction.insert('Port', { name: device, interfaces: [iface] });
    transaction.addTo('Bridge', bridge._uuid, 'ports', [port]);
    await transaction.commit({ signal });
  }

  async unplug(device: string, signal: AbortSignal): Promise<void> {
    await this.#replica.whenReady({ signal });
    const port = findRow(this.#replica, 'Port', { name: device });
    if (!port) return;
    const transaction = this.#replica.client.transaction();
    transaction.removeFrom('Bridge', [['ports', 'includes', [port._uuid]]], 'ports', [port._uuid]);
    await transaction.commit({ signal });
  }

  get #bridge(): Tables['Bridge'] | undefined {
    return this.#replica.rows('Bridge').find(({ name }) => name === this.bridgeName);
  }

  #setting(key: string): string | undefined {
    return this.#replica.rows('Open_vSwitch')[0]?.external_ids[key] || undefined;
  }
}
