// Watches NB while the API and a repair both write to it, and notes whatever looks like harm.
// It judges by SQL and by the API's calls, never by the projection. Who did it is for the journals to say.
import { connectDatabase, connectNorthbound, type Database, type Settings } from '@ovnkeeper/neutron';
import type { Replica } from '@ovnkeeper/ovsdb';
import type { Sandbox } from '@ovnkeeper/testbed';
import { sql, type RawBuilder } from 'kysely';
import type { Call } from './neutron-api.js';

type Row = { _uuid: string; external_ids: Record<string, string> } & Record<string, unknown>;

export interface Sighting {
  what: string;
  /** The rows involved. */
  uuids: string[];
}

const idIn = (name: unknown): string =>
  /[\da-f]{8}([-_][\da-f]{4}){3}[-_][\da-f]{12}/.exec(String(name))?.[0].replaceAll('_', '-') ?? '';
const marker = (row: Row, key: string): string => row.external_ids[`neutron:${key}`] ?? '';

interface TableWatch {
  /** Finds the resource that the row stands for. `router` is the id of the router that held it. */
  live(row: Row, router: string): RawBuilder<unknown> | undefined;
  /** Equal for rows that say the same, in a table without a unique index. */
  identity?(row: Row, router: string): unknown[];
}

const byName = (table: string, column = 'id'): TableWatch => ({
  live: (row) => sql`select 1 from ${sql.table(table)} where ${sql.ref(column)} = ${idIn(row.name)}`,
  identity: (row) => [row.name],
});

const TABLES: Record<string, TableWatch> = {
  Logical_Switch: byName('networks'),
  Logical_Router: byName('routers'),
  Logical_Router_Port: byName('routerports', 'port_id'),
  Address_Set: byName('address_groups'),
  Logical_Switch_Port: {
    live: (row) => byName(row.type === 'localnet' ? 'networksegments' : 'ports').live(row, ''),
  },
  Port_Group: {
    live: (row) => sql`select 1 from securitygroups where id = ${idIn(row.name)} union
      select 1 from portpvlan join ports on id = port_id join networkpvlan using (network_id) where pvlan and network_id = ${idIn(row.name)}
      and ${row.name} like binary concat('pvlan_', pvlan_type, '_', coalesce(concat(pvlan_community, '_'), ''), left(network_id, 8), '%')`,
  },
  ACL: {
    live: (row) => sql`select 1 from securitygrouprules where id = ${marker(row, 'security_group_rule_id')}`,
    identity: (row) => [row.priority, row.match],
  },
  DHCP_Options: {
    live: ({ external_ids: ids }) =>
      ids.port_id ? undefined : sql`select 1 from subnets where id = ${ids.subnet_id} and enable_dhcp`,
    identity: ({ external_ids: ids }) => [ids.subnet_id, ids.port_id],
  },
  DNS: {
    live: (row) => byName('networks').live({ ...row, name: row.external_ids.ls_name }, ''),
    identity: (row) => [row.external_ids.ls_name],
  },
  QoS: { live: () => undefined, identity: (row) => [row.priority, row.match] },
  Logical_Router_Static_Route: {
    live: (row, router) => sql`select 1 from routerroutes
      where router_id = ${router} and destination = ${row.ip_prefix} and nexthop = ${row.nexthop} union
      select 1 from routers join router_extra_attributes on router_id = routers.id join ipallocations on port_id = gw_port_id
      where routers.id = ${router} and subnet_id = ${marker(row, 'subnet_id')}
      and if(enable_default_route_bfd, concat('lrp-', port_id), '') = ${row.output_port ?? ''}`,
    identity: (row, router) => [router, row.ip_prefix, row.nexthop, row.output_port],
  },
  NAT: {
    live: (row, router) => sql`select 1 from floatingips
      where id = ${marker(row, 'fip_id')} and fixed_port_id = ${marker(row, 'fip_port_id')} union
      select 1 from routers join routerports on router_id = id join ipallocations using (port_id)
      where id = ${router} and enable_snat and ip_address = ${row.external_ip} and ${row.logical_ip} = '0.0.0.0/0'`,
    identity: (row) => [row.external_ip, row.logical_ip],
  },
  Load_Balancer: {
    live: (
      row,
    ) => sql`select 1 from portforwardings where floatingip_id = ${idIn(row.name)} and protocol = ${row.protocol}
      and ${Object.keys(row.vips as object)[0]?.split(':')[1] ?? 0} between external_port_start and external_port_end`,
    identity: (row) => [row.name],
  },
};

export class Witness {
  readonly deletedWhileLive: Sighting[] = [];
  readonly duplicated: Sighting[] = [];
  readonly revokedButBack: Sighting[] = [];
  readonly seen = { insert: 0, update: 0, delete: 0 };
  readonly #db: Database;
  readonly #replica: Replica;
  readonly #calls: readonly Call[];
  readonly #routerOf = new Map<string, string>();
  readonly #checks: Promise<void>[] = [];

  private constructor(db: Database, replica: Replica, calls: readonly Call[]) {
    this.#db = db;
    this.#replica = replica;
    this.#calls = calls;
    this.#noteRouters();
    replica.onUpdate((changes) => {
      this.#noteRouters();
      for (const { kind, table, row } of changes) {
        this.seen[kind]++;
        if (kind === 'insert') this.#inserted(table, row as Row);
        if (kind === 'delete') this.#checks.push(this.#deleted(table, row as Row));
      }
    });
  }

  static async start(sandbox: Sandbox, settings: Settings, calls: readonly Call[]): Promise<Witness> {
    const db = await connectDatabase(settings);
    sandbox.defer(() => db.destroy());
    const client = await connectNorthbound(settings, {});
    sandbox.defer(() => client.close());
    const replica = await client.monitor(
      Object.fromEntries(Object.keys(TABLES).map((table) => [table, true])),
    );
    return new Witness(db, replica as Replica, calls);
  }

  async finish(): Promise<void> {
    await Promise.all(this.#checks);
  }

  #rows(table: string): readonly Row[] {
    return this.#replica.rows(table) as readonly Row[];
  }

  #noteRouters(): void {
    for (const router of this.#rows('Logical_Router'))
      for (const child of [router.nat, router.static_routes].flat() as string[])
        this.#routerOf.set(child, idIn(router.name));
  }

  #identity(table: string, row: Row): string | undefined {
    return TABLES[table]?.identity?.(row, this.#routerOf.get(row._uuid) ?? '').join(' ');
  }

  #inserted(table: string, row: Row): void {
    const identity = this.#identity(table, row);
    const twins =
      identity === undefined
        ? []
        : this.#rows(table).filter((each) => this.#identity(table, each) === identity);
    if (twins.length > 1)
      this.duplicated.push({ what: `${table} ${identity}`, uuids: twins.map(({ _uuid }) => _uuid) });

    if (table !== 'ACL') return;
    // A rule is revoked by its own deletion, or by that of a group that it names.
    const names = `${marker(row, 'security_group_rule_id')} ${String(row.match).replaceAll('_', '-')}`;
    const revocation = this.#calls.find(
      ({ method, path, error }) =>
        method === 'DELETE' && !error && path.startsWith('security-group') && names.includes(idIn(path)),
    );
    if (revocation)
      this.revokedButBack.push({ what: `${String(row.match)} after ${revocation.path}`, uuids: [row._uuid] });
  }

  async #deleted(table: string, row: Row): Promise<void> {
    const identity = this.#identity(table, row);
    const hasTwin =
      identity !== undefined && this.#rows(table).some((each) => this.#identity(table, each) === identity);
    const query = hasTwin ? undefined : TABLES[table]?.live(row, this.#routerOf.get(row._uuid) ?? '');
    if ((await query?.execute(this.#db))?.rows.length)
      this.deletedWhileLive.push({ what: `${table} ${JSON.stringify(row)}`, uuids: [row._uuid] });
  }
}
