// The southbound writes of the chassis that have no ovn-controller.
import type { Dice } from '@ovnkeeper/interop';
import { CloudPorts, wire } from '@ovnkeeper/testbed';
import { HYPERVISOR } from '../rig/agent.js';
import type { SoakCloud } from '../rig/cloud.js';

const MOST_FLIPS = 24;
const GATEWAY = 'enable-chassis-as-gw';
/** Stands in for `GATEWAY` while a chassis is out of service. */
const RESTING = 'resting-gateway';

/** Claims or releases a few instances' ports on their own hosts, and returns how many. */
export async function flipPorts(cloud: SoakCloud, dice: Dice): Promise<number> {
  const ports = await new CloudPorts(cloud).where(
    "p.device_owner LIKE 'compute:%' AND b.vif_type = 'ovs' AND b.profile NOT LIKE '%migrating_to%' AND b.host <> ?",
    HYPERVISOR,
  );
  const chassis = new Map(
    (await cloud.sb.rows('Chassis')).map((row) => [row.hostname, wire.uuid(row._uuid)]),
  );
  const operations = dice.some(ports, MOST_FLIPS).map(({ id, host }) => {
    const up = dice.chance(50);
    const row = { up, chassis: up ? chassis.get(host) : wire.set() };
    const where = [
      ['logical_port', '==', id],
      ['chassis', '!=', row.chassis],
    ];
    return { op: 'update', table: 'Port_Binding', where, row };
  });
  const results = await cloud.sb.transact(...operations);
  return results.filter(({ count }) => count).length;
}

/** Takes one gateway chassis out of service, and puts the last one back. */
export async function rotateGateways({ sb }: SoakCloud, dice: Dice): Promise<void> {
  const gateways = (await sb.rows('Chassis'))
    .map((row) => ({ row, options: String(row.other_config['ovn-cms-options']).replace(RESTING, GATEWAY) }))
    .filter(({ options }) => options.includes(GATEWAY));
  const resting = dice.pick(gateways);
  for (const gateway of gateways) {
    const options = gateway === resting ? gateway.options.replace(GATEWAY, RESTING) : gateway.options;
    await sb.setKey('Chassis', gateway.row._uuid, 'other_config', 'ovn-cms-options', options);
  }
}
