// What happens to a cloud in the comparison with upstream. Each step plays ovn-controller or an operator.
import { waitFor, wire, type ReferenceCloud } from '@ovnkeeper/testbed';

export type Step = (cloud: ReferenceCloud) => Promise<unknown>;

const plug =
  (port: string, host: string): Step =>
  async ({ ports }) =>
    ports.updateBinding(port, { chassis: await ports.chassis(host), up: true });

const unplug =
  (port: string): Step =>
  ({ ports }) =>
    ports.updateBinding(port, { chassis: wire.set(), up: false });

const migrate =
  (port: string, host: string): Step =>
  async ({ ports }) =>
    ports.updateBinding(port, { additional_chassis: await ports.chassis(host) });

const setEnabled =
  (port: string, enabled: boolean): Step =>
  async ({ ports, sql }) => {
    await sql.query('UPDATE ports SET admin_state_up = ? WHERE name = ?', [enabled, port]);
    await ports.updateSwitchPort(port, { enabled });
  };

/** Runs a step after SQL that sets its scene. */
const after =
  (statement: string, step: Step): Step =>
  async (cloud) => {
    await cloud.sql.query(statement);
    await step(cloud);
  };

/**
 * Upstream takes a failover for a port that has moved, too, and waits 5 s for it to be bound. Its two handlers share
 * a thread and run in any order, so a cloud can be still for that long before the new holder is recorded.
 */
const untilHeldBy =
  (host: string, step: Step): Step =>
  async (cloud) => {
    await step(cloud);
    const { id } = await cloud.ports.get('vip');
    await waitFor(`the holder to be "${host}"`, async () => {
      const [row] = await cloud.nb.rows('Logical_Switch_Port', { name: id });
      return (row?.external_ids as Record<string, string> | undefined)?.['neutron:parent_hostname'] === host;
    });
  };

const addBlock = (port: string, entity: string): string =>
  `INSERT INTO provisioningblocks SELECT standard_attr_id, '${entity}' FROM ports WHERE name = '${port}'`;

const FLOATING_IP = '203.0.113.200';

async function learnFloatingIp({ sb }: ReferenceCloud): Promise<void> {
  const [datapath] = await sb.rows('Datapath_Binding');
  const row = { logical_port: 'lrp-x', ip: FLOATING_IP, mac: '02:00:00:00:00:99' };
  await sb.insert('MAC_Binding', { ...row, datapath: wire.uuid(datapath?._uuid ?? '') });
}

export const steps: Record<string, Step> = {
  'a port comes up': plug('bound-not-up', 'compute1'),
  'it goes down': unplug('bound-not-up'),
  'it comes up with a DHCP block': after(addBlock('bound-not-up', 'DHCP'), plug('bound-not-up', 'compute1')),
  'a port with a DHCP block goes down': after(addBlock('db2', 'DHCP'), unplug('db2')),
  'a port with a floating IP goes down': unplug('web1'),
  'it comes up without external_mac': async (cloud) => {
    const where = [['logical_port', '==', (await cloud.ports.get('web1')).id]];
    await cloud.nb.transact({ op: 'update', table: 'NAT', where, row: { external_mac: wire.set() } });
    await plug('web1', 'compute1')(cloud);
  },
  'a port is disabled': setEnabled('beta1', false),
  'it is enabled': setEnabled('beta1', true),
  'a port whose binding failed comes up': plug('binding-failed', 'compute1'),
  "a trunk's parent goes down": unplug('trunk-parent'),
  'it comes up': after("UPDATE trunks SET status = 'DOWN'", plug('trunk-parent', 'compute1')),
  'a subport goes down': unplug('subport101'),
  'the subport comes up': plug('subport101', 'compute1'),
  "a router's interface is disabled": setEnabled('second-router', false),
  'the interface is enabled': setEnabled('second-router', true),
  'a port moves to another chassis while up': plug('red0', 'compute2'),
  "a migration's target claims the port": migrate('migrating', 'compute2'),
  'the target has its flows': async ({ nb, sb }) => {
    const [global] = await nb.rows('NB_Global');
    await sb.transact({
      op: 'update',
      table: 'Chassis_Private',
      where: [],
      row: { nb_cfg: Number(global?.nb_cfg) },
    });
  },
  'the migration ends': async ({ ports }) =>
    ports.updateBinding('migrating', {
      chassis: await ports.chassis('compute2'),
      additional_chassis: wire.set(),
    }),
  'a DPDK target claims a port': migrate('web2', 'compute3'),
  'a virtual address fails over': untilHeldBy('compute2', plug('vip', 'compute2')),
  'a virtual address loses its holder': untilHeldBy('', unplug('vip')),
  'a floating IP is added': async (cloud) => {
    await learnFloatingIp(cloud);
    const { id, mac_address } = await cloud.ports.get('beta2');
    const [router] = await cloud.nb.rows('Logical_Router');
    const external_ids = wire.map({ 'neutron:fip_id': 'f', 'neutron:fip_external_mac': mac_address });
    const row = {
      type: 'dnat_and_snat',
      external_ip: FLOATING_IP,
      logical_ip: '192.0.2.9',
      logical_port: id,
      external_ids,
    };
    await cloud.nb.insert('NAT', row, { table: 'Logical_Router', uuid: router?._uuid ?? '', column: 'nat' });
  },
  'it is removed': async (cloud) => {
    await learnFloatingIp(cloud);
    const [router] = await cloud.nb.rows('Logical_Router');
    const [nat] = await cloud.nb.rows('NAT', { external_ip: FLOATING_IP });
    await cloud.nb.mutate('Logical_Router', router?._uuid ?? '', [
      'nat',
      'delete',
      wire.uuid(nat?._uuid ?? ''),
    ]);
  },
};
