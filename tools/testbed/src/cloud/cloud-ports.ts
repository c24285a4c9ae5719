import { randomUUID } from 'node:crypto';
import { waitFor, wire, type MariaDb, type OvsdbAccess, type PlainRow } from '@ovnkeeper/testing';

export interface SqlPort {
  id: string;
  name: string;
  status: string;
  device_id: string;
  mac_address: string;
  revision: number;
  /** The revision that is recorded as having reached OVN. */
  carried: number;
  /** Joined by commas, in order. */
  blocks: string;
  host: string;
  vif_type: string;
  vif_details: string;
}

const PORTS = `
  SELECT p.id, p.name, p.status, p.device_id, p.mac_address, s.revision_number AS revision, r.revision_number AS carried,
    b.host, b.vif_type, b.vif_details,
    (SELECT COALESCE(GROUP_CONCAT(entity ORDER BY entity), '') FROM provisioningblocks k WHERE k.standard_attr_id = s.id) AS blocks
  FROM ports p JOIN standardattributes s ON s.id = p.standard_attr_id
  JOIN ml2_port_bindings b ON b.port_id = p.id AND b.status = 'ACTIVE'
  LEFT JOIN ovn_revision_numbers r ON r.resource_uuid = p.id AND r.resource_type = 'ports'`;

interface Databases {
  sql: Pick<MariaDb, 'query'>;
  nb: OvsdbAccess;
  sb: OvsdbAccess;
}

/** Reads a cloud's ports, and plays the parts of ovn-northd and ovn-controller for them. */
export class CloudPorts {
  readonly #cloud: Databases;

  constructor(cloud: Databases) {
    this.#cloud = cloud;
  }

  /** `condition` is SQL on `ports p` and `ml2_port_bindings b`. */
  where(condition: string, ...values: unknown[]): Promise<SqlPort[]> {
    return this.#cloud.sql.query<SqlPort>(`${PORTS} WHERE ${condition} ORDER BY p.id`, values);
  }

  /** A port by its name or id, as everywhere in this class. */
  async get(port: string): Promise<SqlPort> {
    const [row] = await this.where('? IN (p.id, p.name)', port);
    if (!row) throw new Error(`there is no port ${port}`);
    return row;
  }

  untilStatus(port: string, status: string): Promise<SqlPort> {
    return waitFor(`${port} to be ${status}`, async () => {
      const row = await this.get(port);
      return row.status === status && row;
    });
  }

  async switchPort(port: string): Promise<PlainRow> {
    return only(await this.#cloud.nb.rows('Logical_Switch_Port', { name: (await this.get(port)).id }), port);
  }

  async updateSwitchPort(port: string, columns: Record<string, unknown>): Promise<void> {
    await this.#cloud.nb.update('Logical_Switch_Port', (await this.switchPort(port))._uuid, columns);
  }

  /** `Port_Binding` columns. */
  async updateBinding(port: string, columns: Record<string, unknown>): Promise<void> {
    const where = [['logical_port', '==', (await this.get(port)).id]];
    await this.#cloud.sb.transact({ op: 'update', table: 'Port_Binding', where, row: columns });
  }

  /** A reference to the chassis, for `updateBinding`. */
  async chassis(hostname: string): Promise<unknown> {
    return wire.uuid(only(await this.#cloud.sb.rows('Chassis', { hostname }), hostname)._uuid);
  }

  /** Adds bound, DOWN copies of a server's port, with no addresses. Returns the switch ports' UUIDs by port id. */
  async copy(port: string, count: number): Promise<Map<string, string>> {
    const { sql, nb } = this.#cloud;
    const original = await this.get(port);
    const ids = Array.from({ length: count }, () => randomUUID());
    await sql.query(
      `CREATE TEMPORARY TABLE copies (id CHAR(36), n INT) COLLATE utf8mb3_general_ci; INSERT INTO copies VALUES ?;
      SET @original = ?, @base = (SELECT MAX(id) + 1 FROM standardattributes), @old = NOW() - INTERVAL 1 DAY;
      INSERT INTO standardattributes SELECT @base + n, 'ports', @old, @old, '', 1 FROM copies;
      INSERT INTO ports SELECT project_id, c.id, CONCAT('copy', n), network_id,
        CONCAT('02:00:00:00:', LOWER(INSERT(LPAD(HEX(@base + n), 4, '0'), 3, 0, ':'))), 1, 'DOWN', UUID(), device_owner, @base + n, 'none'
        FROM ports p JOIN copies c WHERE p.id = @original COLLATE utf8mb4_bin;
      INSERT INTO ml2_port_bindings SELECT c.id, host, vif_type, vnic_type, profile, vif_details, status
        FROM ml2_port_bindings JOIN copies c WHERE port_id = @original COLLATE utf8mb4_bin;
      INSERT INTO provisioningblocks SELECT @base + n, 'L2' FROM copies;
      INSERT INTO ovn_revision_numbers SELECT @base + n, id, 'ports', 1, @old, @old FROM copies`,
      [ids.map((id, n) => [id, n]), original.id],
    );

    const uuids = new Map(ids.map((id) => [id, randomUUID()]));
    const external_ids = wire.map({ 'neutron:port_name': 'copy', 'neutron:revision_number': '1' });
    const inserts = [...uuids].map(([name, uuid]) => ({
      op: 'insert',
      table: 'Logical_Switch_Port',
      uuid,
      row: { name, up: false, external_ids },
    }));
    await nb.transact(...inserts, {
      op: 'mutate',
      table: 'Logical_Switch',
      where: [['ports', 'includes', wire.uuid((await this.switchPort(port))._uuid)]],
      mutations: [['ports', 'insert', wire.set(...[...uuids.values()].map(wire.uuid))]],
    });
    return uuids;
  }
}

/** The operations that set `up` on these switch ports. */
export function setUp(uuids: Iterable<string>, up: boolean): object[] {
  return [...uuids].map((uuid) => ({
    op: 'update',
    table: 'Logical_Switch_Port',
    where: wire.whereUuid(uuid),
    row: { up },
  }));
}

function only(rows: PlainRow[], name: string): PlainRow {
  const [row] = rows;
  if (!row || rows.length > 1) throw new Error(`OVN has ${rows.length} rows for ${name}`);
  return row;
}
