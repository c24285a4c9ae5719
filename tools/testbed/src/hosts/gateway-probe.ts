import { wire, type OvsdbAccess, type PlainRow } from '@ovnkeeper/testing';

export interface ChassisSetup {
  /** `ovn-cms-options`. Default: a gateway without zones. */
  options?: string;
  /** Default: physnet1. */
  physnets?: readonly string[];
}

export interface SeenGroup {
  uuid: string;
  ids: Record<string, string>;
  /** Host names, best first. A chassis that was never seen in SB goes by its own name. */
  hosts: string[];
  priorities: number[];
  /** The names of the ports that refer to it. */
  ports: string[];
}

/** Reads and changes HA chassis groups and chassis by the names that people use: of routers, networks and hosts. */
export class GatewayProbe {
  readonly #nb: OvsdbAccess;
  readonly #sb: OvsdbAccess;
  /** By chassis name. Removed chassis are remembered. */
  readonly #hostnames = new Map<string, string>();

  constructor({ nb, sb }: { nb: OvsdbAccess; sb: OvsdbAccess }) {
    this.#nb = nb;
    this.#sb = sb;
  }

  /** By the name of its router or network; any other group by its own name. */
  async groups(): Promise<Record<string, SeenGroup>> {
    await this.#learnChassis();
    const tables = await this.#nb.dump();
    const rowsOf = (...names: string[]): PlainRow[] => names.flatMap((name) => tables[name] ?? []);
    const members = new Map(rowsOf('HA_Chassis').map((row) => [row._uuid, row]));
    const labels = new Map(rowsOf('Logical_Router', 'Logical_Switch').map((row) => [row.name, labelOf(row)]));
    const ports = rowsOf('Logical_Router_Port', 'Logical_Switch_Port').filter(
      (port) => port.ha_chassis_group,
    );
    const groups: Record<string, SeenGroup> = {};
    for (const group of rowsOf('HA_Chassis_Group')) {
      const rows = (group.ha_chassis as string[]).flatMap((uuid) => members.get(uuid) ?? []);
      rows.sort((left, right) => right.priority - left.priority);
      groups[labels.get(group.name) ?? String(group.name)] = {
        uuid: group._uuid,
        ids: group.external_ids,
        hosts: rows.map((row) => this.#hostnames.get(row.chassis_name) ?? String(row.chassis_name)),
        priorities: rows.map((row) => Number(row.priority)),
        ports: ports
          .filter((port) => port.ha_chassis_group === group._uuid)
          .map((port) => String(port.name))
          .sort(),
      };
    }
    return groups;
  }

  /** Each `Gateway_Chassis` list as `host=priority`, best first, by `router/external network`. */
  async lists(): Promise<Record<string, string>> {
    await this.#learnChassis();
    const tables = await this.#nb.dump();
    const members = new Map(tables.Gateway_Chassis?.map((row) => [row._uuid, row]));
    const labels = new Map(tables.Logical_Switch?.map((row) => [row.name, labelOf(row)]));
    const lists: Record<string, string> = {};
    for (const port of tables.Logical_Router_Port ?? []) {
      const rows = (port.gateway_chassis as string[]).flatMap((uuid) => members.get(uuid) ?? []);
      const router = tables.Logical_Router?.find(({ ports }) => (ports as string[]).includes(port._uuid));
      if (!router || rows.length === 0) continue;
      const network = labels.get((port.external_ids as Record<string, string>)['neutron:network_name']);
      lists[`${labelOf(router)}/${network}`] = rows
        .sort((left, right) => right.priority - left.priority)
        .map((row) => `${this.#hostnames.get(row.chassis_name) ?? row.chassis_name}=${row.priority}`)
        .join(' ');
    }
    return lists;
  }

  async group(label: string): Promise<SeenGroup> {
    return (await this.groups())[label] ?? missing(`group of ${label}`);
  }

  async router(label: string): Promise<PlainRow> {
    return (
      (await this.#nb.rows('Logical_Router')).find((row) => labelOf(row) === label) ??
      missing(`router ${label}`)
    );
  }

  /** The host that a router is pinned to. */
  async pin(label: string): Promise<string | undefined> {
    await this.#learnChassis();
    const { chassis } = (await this.router(label)).options as Record<string, string | undefined>;
    return chassis && (this.#hostnames.get(chassis) ?? chassis);
  }

  /** Replaces a group's members. Keys are host names, or names of chassis that do not exist. */
  async setMembers(label: string, priorities: Record<string, number>): Promise<void> {
    const { uuid } = await this.group(label);
    await this.#replaceMembers('HA_Chassis', priorities, {
      table: 'HA_Chassis_Group',
      uuid,
      column: 'ha_chassis',
    });
  }

  /** Replaces the members of each list that a router has. */
  async setList(label: string, priorities: Record<string, number>): Promise<void> {
    const ports = (await this.router(label)).ports as string[];
    for (const { _uuid: uuid, gateway_chassis } of await this.#nb.rows('Logical_Router_Port')) {
      if (!ports.includes(uuid) || (gateway_chassis as string[]).length === 0) continue;
      await this.#replaceMembers('Gateway_Chassis', priorities, {
        table: 'Logical_Router_Port',
        uuid,
        column: 'gateway_chassis',
      });
    }
  }

  /** Turns a router's group into the Gateway_Chassis rows that Neutron wrote before it used groups. */
  async makeLegacy(label: string, priorities: Record<string, number>): Promise<void> {
    const group = await this.group(label);
    for (const name of group.ports) {
      const [{ _uuid: uuid } = missing(name)] = await this.#nb.rows('Logical_Router_Port', { name });
      await this.#nb.update('Logical_Router_Port', uuid, { ha_chassis_group: wire.set() });
      await this.#replaceMembers('Gateway_Chassis', priorities, {
        table: 'Logical_Router_Port',
        uuid,
        column: 'gateway_chassis',
      });
    }
    await this.#nb.transact({ op: 'delete', table: 'HA_Chassis_Group', where: wire.whereUuid(group.uuid) });
  }

  async chassis(hostname: string): Promise<PlainRow> {
    await this.#learnChassis();
    return (await this.#sb.rows('Chassis', { hostname }))[0] ?? missing(`chassis on ${hostname}`);
  }

  /** Registers a chassis as ovn-controller would. One that was removed comes back under its old name. */
  async addChassis(hostname: string, setup: ChassisSetup = {}): Promise<void> {
    const name = this.#chassisName(hostname);
    const taken = new Set((await this.#sb.rows('Encap')).map((row) => String(row.ip)));
    let host = 1;
    while (taken.has(`192.0.2.${host}`)) host++;
    const [global] = await this.#nb.rows('NB_Global');
    const answered = { nb_cfg: global?.nb_cfg ?? 0, nb_cfg_timestamp: Date.now() };
    const encap = { type: 'geneve', ip: `192.0.2.${host}`, chassis_name: name };
    const row = {
      name,
      hostname,
      encaps: ['named-uuid', 'encap'],
      other_config: wire.map(otherConfig(setup)),
    };
    await this.#sb.transact(
      { op: 'insert', table: 'Encap', row: encap, 'uuid-name': 'encap' },
      { op: 'insert', table: 'Chassis', row, 'uuid-name': 'chassis' },
      {
        op: 'insert',
        table: 'Chassis_Private',
        row: { name, ...answered, chassis: ['named-uuid', 'chassis'] },
      },
    );
  }

  async changeChassis(hostname: string, setup: ChassisSetup): Promise<void> {
    await this.#sb.update('Chassis', (await this.chassis(hostname))._uuid, {
      other_config: wire.map(otherConfig(setup)),
    });
  }

  /** As a clean exit of ovn-controller does. Without host names, every chassis goes. */
  async removeChassis(...hostnames: string[]): Promise<void> {
    await this.#learnChassis();
    const wheres =
      hostnames.length === 0 ? [[]] : hostnames.map((host) => [['name', '==', this.#chassisName(host)]]);
    await this.#sb.transact(
      ...wheres.flatMap((where) =>
        ['Chassis_Private', 'Chassis'].map((table) => ({ op: 'delete', table, where })),
      ),
    );
  }

  /** Claims a port binding, as the host's ovn-controller would. */
  async claim(logicalPort: string, hostname: string): Promise<void> {
    const row = { chassis: wire.uuid((await this.chassis(hostname))._uuid) };
    await this.#sb.transact({
      op: 'update',
      table: 'Port_Binding',
      where: [['logical_port', '==', logicalPort]],
      row,
    });
  }

  async #replaceMembers(
    table: string,
    priorities: Record<string, number>,
    holder: { table: string; uuid: string; column: string },
  ): Promise<void> {
    const inserts = Object.entries(priorities).map(([host, priority], index) => ({
      op: 'insert',
      table,
      row: {
        chassis_name: this.#chassisName(host),
        priority,
        ...(table === 'Gateway_Chassis' && { name: `${holder.uuid} by hand ${index}` }),
      },
      'uuid-name': `member${index}`,
    }));
    const members = wire.set(...inserts.map((insert) => ['named-uuid', insert['uuid-name']]));
    const where = wire.whereUuid(holder.uuid);
    await this.#nb.transact(...inserts, {
      op: 'update',
      table: holder.table,
      where,
      row: { [holder.column]: members },
    });
  }

  #chassisName(hostname: string): string {
    return [...this.#hostnames].find(([, host]) => host === hostname)?.[0] ?? hostname;
  }

  async #learnChassis(): Promise<void> {
    for (const row of await this.#sb.rows('Chassis')) this.#hostnames.set(row.name, row.hostname);
  }
}

function labelOf(row: PlainRow): string | undefined {
  const ids = row.external_ids as Record<string, string | undefined>;
  return ids['neutron:router_name'] ?? ids['neutron:network_name'];
}

function otherConfig({
  options = 'enable-chassis-as-gw',
  physnets = ['physnet1'],
}: ChassisSetup): Record<string, string> {
  return {
    'datapath-type': 'system',
    'ovn-cms-options': options,
    'ovn-bridge-mappings': physnets.map((physnet) => `${physnet}:br-${physnet}`).join(','),
  };
}

function missing(what: string): never {
  throw new Error(`there is no ${what}`);
}
