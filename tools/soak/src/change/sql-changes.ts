// What one project's users do. Each change reads the present state, so one that failed leaves nothing to track.
import type { Dice } from '@ovnkeeper/interop';
import type { NeutronTables } from './neutron-tables.js';
import type { GuestPort } from './source.js';

export interface Project {
  id: string;
  networkId: string;
  subnetId: string;
  routerId: string;
}

type SqlChange = (tables: NeutronTables, project: Project, dice: Dice) => Promise<unknown>;

interface PortPlan {
  name: string;
  address: string;
  /** Without a host the port is unbound. */
  host?: string;
  /** By default a new instance. */
  owner?: { device_owner: string; device_id: string };
  secured?: boolean;
}

/** Something is deleted for each thing that is made beyond these, so the cloud keeps its size. */
const MOST_RULES = 20;
const MOST_ROUTES = 5;
const OWN_RULE_PORTS = [20_000, 20_999] as const;

export async function createPort(
  tables: NeutronTables,
  { id: project_id, networkId: network_id, subnetId: subnet_id }: Omit<Project, 'routerId'>,
  dice: Dice,
  {
    name,
    address,
    host = '',
    secured = false,
    owner = { device_owner: 'compute:nova', device_id: dice.uuid() },
  }: PortPlan,
): Promise<GuestPort> {
  const mac_address = ['fa:16:3f', dice.hex(2), dice.hex(2), dice.hex(2)].join(':');
  const state = { admin_state_up: true, status: 'DOWN', ip_allocation: 'immediate' };
  const fields = { project_id, network_id, name, mac_address, ...state, ...owner };
  const port_id = await tables.create('ports', fields, 'ports');
  await tables.insert('ipallocations', { port_id, network_id, subnet_id, ip_address: address });
  await tables.insert('portsecuritybindings', { port_id, port_security_enabled: secured });
  await tables.insert('ml2_port_bindings', { port_id, host, vif_type: host ? 'ovs' : 'unbound' });
  if (host) {
    await tables.query(
      "INSERT INTO ml2_port_binding_levels SELECT ?, ?, 0, 'ovn', id FROM networksegments WHERE network_id = ?",
      port_id,
      host,
      network_id,
    );
    await tables.query(
      "INSERT INTO provisioningblocks SELECT standard_attr_id, 'L2' FROM ports WHERE id = ?",
      port_id,
    );
  }
  return { id: port_id, networkId: network_id, mac: mac_address, instanceId: owner.device_id };
}

export async function createServer(tables: NeutronTables, project: Project, dice: Dice): Promise<void> {
  const used = await idsOf(
    tables,
    'SELECT ip_address AS id FROM ipallocations WHERE subnet_id = ?',
    project.subnetId,
  );
  const free = Array.from({ length: 200 }, (_, index) => `10.1.0.${index + 20}`).filter(
    (each) => !used.includes(each),
  );
  const plan = { address: dice.pick(free), host: dice.pick(['compute1', 'compute2']), secured: true };
  const { id } = await createPort(tables, project, dice, { ...plan, name: `soak ${dice.name()}` });
  await chooseGroups(tables, project, dice, id);
}

async function idsOf(tables: NeutronTables, query: string, ...values: unknown[]): Promise<string[]> {
  return (await tables.query<{ id: string }>(query, ...values)).map(({ id }) => id);
}

function ownPorts(tables: NeutronTables, condition = 'TRUE'): Promise<string[]> {
  return idsOf(
    tables,
    `SELECT id FROM ports WHERE name LIKE 'soak%' AND ${condition} ORDER BY standard_attr_id`,
  );
}

function portsWithoutFloatingIp(tables: NeutronTables): Promise<string[]> {
  return ownPorts(tables, 'NOT EXISTS (SELECT 1 FROM floatingips WHERE fixed_port_id = ports.id)');
}

function groupsOf(tables: NeutronTables, project: Project): Promise<string[]> {
  return idsOf(tables, 'SELECT id FROM securitygroups WHERE project_id = ? ORDER BY id', project.id);
}

async function chooseGroups(
  tables: NeutronTables,
  project: Project,
  dice: Dice,
  port_id: string,
): Promise<void> {
  await tables.query('DELETE FROM securitygroupportbindings WHERE port_id = ?', port_id);
  for (const security_group_id of dice.some(await groupsOf(tables, project), 2)) {
    await tables.insert('securitygroupportbindings', { port_id, security_group_id });
  }
}

export const SQL_CHANGES: Record<string, SqlChange> = {
  async 'replace a port'(tables, project, dice) {
    await tables.delete('ports', 'id', dice.pick(await portsWithoutFloatingIp(tables)));
    await createServer(tables, project, dice);
  },

  async 'rename a port'(tables, _project, dice) {
    await tables.revise('ports', dice.pick(await ownPorts(tables)), { name: `soak ${dice.name()}` });
  },

  async 'disable or enable a port'(tables, _project, dice) {
    await tables.revise('ports', dice.pick(await ownPorts(tables)), { admin_state_up: dice.chance(70) });
  },

  async "change a port's groups"(tables, project, dice) {
    const port = dice.pick(await ownPorts(tables));
    await tables.revise('ports', port);
    await chooseGroups(tables, project, dice, port);
  },

  async 'replace a rule'(tables, project, dice) {
    const query =
      'SELECT id FROM securitygrouprules WHERE port_range_min BETWEEN ? AND ? ORDER BY standard_attr_id';
    const rules = await idsOf(tables, query, ...OWN_RULE_PORTS);
    if (rules.length >= MOST_RULES) await tables.delete('securitygrouprules', 'id', dice.pick(rules));
    const groups = await groupsOf(tables, project);
    const port = dice.between(...OWN_RULE_PORTS);
    const rule = {
      project_id: project.id,
      security_group_id: dice.pick(groups),
      remote_group_id: dice.pick([null, ...groups]),
      direction: dice.pick(['ingress', 'egress']),
      ethertype: 'IPv4',
      protocol: 'tcp',
      port_range_min: port,
      port_range_max: port,
    };
    await tables.create('securitygrouprules', rule, 'security_group_rules');
  },

  async "change a router's routes"(tables, { routerId: router_id }, dice) {
    await tables.revise('routers', router_id);
    await tables.query(
      "DELETE FROM routerroutes WHERE router_id = ? AND destination LIKE '172.29.%'",
      router_id,
    );
    for (const third of dice.some([...Array(20).keys()], MOST_ROUTES)) {
      await tables.insert('routerroutes', {
        router_id,
        destination: `172.29.${third}.0/24`,
        nexthop: '10.1.0.254',
      });
    }
  },

  async "change a subnet's resolver"(tables, { subnetId: subnet_id }, dice) {
    await tables.revise('subnets', subnet_id);
    await tables.query('DELETE FROM dnsnameservers WHERE subnet_id = ?', subnet_id);
    await tables.insert('dnsnameservers', {
      subnet_id,
      address: `192.0.2.${dice.between(1, 250)}`,
      order: 0,
    });
  },

  async 'move a floating IP'(tables, { routerId }, dice) {
    const query = 'SELECT id FROM floatingips WHERE router_id = ? AND fixed_port_id IS NOT NULL ORDER BY id';
    const floatingIp = dice.pick(await idsOf(tables, query, routerId));
    const port = dice.pick(await portsWithoutFloatingIp(tables));
    const [address] = await idsOf(
      tables,
      'SELECT ip_address AS id FROM ipallocations WHERE port_id = ?',
      port,
    );
    await tables.revise('floatingips', floatingIp, { fixed_port_id: port, fixed_ip_address: address });
  },
};
