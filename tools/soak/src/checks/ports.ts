import { CloudPorts, type SqlPort } from '@ovnkeeper/testbed';
import type { SoakCloud } from '../rig/cloud.js';
import type { Check } from './check.js';

/** Neutron holds the status of a migrating port, whatever OVN says. */
const OF_INSTANCES =
  "p.device_owner LIKE 'compute:%' AND b.vif_type IN ('ovs', 'vhostuser') AND b.profile NOT LIKE '%migrating_to%'";

function instancePorts(cloud: SoakCloud, condition = 'TRUE'): Promise<SqlPort[]> {
  return new CloudPorts(cloud).where(`${OF_INSTANCES} AND ${condition}`);
}

async function anyInstancePort(cloud: SoakCloud, condition: string): Promise<SqlPort> {
  const [port] = await instancePorts(cloud, condition);
  if (!port) throw new Error(`no instance has a port with ${condition}`);
  return port;
}

/** An instance's port is ACTIVE exactly if it is enabled and its host has claimed it. The audit judges other ports. */
export function portStatus(cloud: SoakCloud): Check {
  return {
    name: 'status',
    async find() {
      const hostnames = new Map((await cloud.sb.rows('Chassis')).map((row) => [row._uuid, row.hostname]));
      const bindings = (await cloud.sb.rows('Port_Binding')).filter((row) => row.up);
      const holders = new Map(bindings.map((row) => [row.logical_port, hostnames.get(row.chassis)]));
      const enabled = new Set((await instancePorts(cloud, 'p.admin_state_up')).map(({ id }) => id));
      return (await instancePorts(cloud)).flatMap(({ id, host, status }) => {
        const holder = holders.get(id);
        // A port that has been bound anew, and is still up on its old host, may have either status.
        if (holder !== undefined && holder !== host) return [];
        const wanted = holder && enabled.has(id) ? 'ACTIVE' : 'DOWN';
        return status === wanted ? [] : [`port ${id} is ${status}, and should be ${wanted}`];
      });
    },
    async sabotage() {
      const { id } = await anyInstancePort(cloud, "p.status = 'ACTIVE'");
      await cloud.sql.query("UPDATE ports SET status = 'DOWN' WHERE id = ?", [id]);
      return [id];
    },
  };
}

/** The last thing that Nova heard of each port is its status. Call it before any server starts. */
export async function novaEvents(cloud: SoakCloud): Promise<Check> {
  const atStart = (await instancePorts(cloud)).map(
    ({ device_id, id, status }) => [`${device_id} ${id}`, status] as const,
  );
  return {
    name: 'nova',
    async find() {
      const believed = new Map(atStart);
      for (const { name, server_uuid, tag } of cloud.nova.events) {
        const status = { 'network-vif-plugged': 'ACTIVE', 'network-vif-unplugged': 'DOWN' }[name];
        if (status) believed.set(`${server_uuid} ${tag}`, status);
      }
      const owed = await cloud.sql.query<{ id: string }>(
        "SELECT node_uuid AS id FROM ovn_hash_ring WHERE group_name LIKE 'nova-outbox%'",
      );
      const untrue = (await instancePorts(cloud)).flatMap(({ id, device_id, status }) => {
        const belief = believed.get(`${device_id} ${id}`) ?? 'DOWN';
        return belief === status ? [] : [`port ${id} is ${status}, and Nova believes ${belief}`];
      });
      return [...untrue, ...owed.map(({ id }) => `port ${id} is still in the outbox`)];
    },
    async sabotage() {
      const { id, device_id } = await anyInstancePort(cloud, "p.status = 'ACTIVE'");
      cloud.nova.events.push({ name: 'network-vif-unplugged', server_uuid: device_id, tag: id });
      return [id];
    },
  };
}
