import type { TestChassis } from './chassis.js';
import { NetworkNamespace } from './network-namespace.js';

/** The gateway of the `basic` cloud's external subnet. */
export const BEYOND = '203.0.113.1';

/** Joins the gateways' provider bridges, and puts the external subnet's own gateway there. */
export async function buildProviderNetwork(gateways: readonly TestChassis[]): Promise<void> {
  const { outer } = NetworkNamespace;
  const beyond = await NetworkNamespace.create('beyond');
  await outer.ip('link add name provider up type bridge');
  for (const [index, namespace] of [beyond, ...gateways.map((chassis) => chassis.namespace)].entries()) {
    await outer.ip(
      `link add name provider${index} type veth peer name eth1 netns ${namespace.reference}`,
      `link set dev provider${index} master provider up`,
    );
    await namespace.ip('link set dev eth1 up');
  }
  await beyond.ip(`address add ${BEYOND}/24 dev eth1`);
  for (const chassis of gateways) await chassis.vsctl('add-port', 'br-physnet1', 'eth1');
}
