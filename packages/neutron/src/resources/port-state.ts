import { groupBy, rowsWhere } from '../db/bulk.js';
import type { Database } from '../db/tables/index.js';
import { fromJsonColumn, type JsonObject } from '../db/json-column.js';
import { chooseBinding } from './active-binding.js';

export interface PortBinding {
  readonly host: string;
  readonly vif_type: string;
  readonly vnic_type: string;
  readonly profile: JsonObject;
  readonly vif_details: JsonObject;
  /** From level 0 down. */
  readonly levels: readonly { readonly driver: string | null; readonly segment_id: string | null }[];
}

/** What decides a port's status, and who must hear of a change. */
export interface PortState {
  readonly id: string;
  readonly network_id: string;
  readonly mac_address: string;
  readonly device_id: string;
  readonly device_owner: string;
  readonly admin_state_up: boolean;
  readonly status: string;
  readonly standard_attr_id: number;
  readonly revision_number: number;
  readonly updated_at: Date | null;
  /** The entities, such as `L2`, that have still to wire the port. */
  readonly blocks: readonly string[];
  /** The ACTIVE binding. */
  readonly binding: PortBinding | undefined;
}

/** Reads ports in bulk. Those that do not exist are left out. Of two ACTIVE bindings, that on `presentHostOf` counts. */
export async function readPorts(
  db: Database,
  ids: readonly string[],
  presentHostOf?: (id: string) => string | undefined,
): Promise<PortState[]> {
  // One statement, so that status, binding and blocks are of one moment without a transaction.
  const query = db
    .selectFrom('ports as port')
    .innerJoin('standardattributes as attributes', 'attributes.id', 'port.standard_attr_id')
    .leftJoin('provisioningblocks as block', 'block.standard_attr_id', 'port.standard_attr_id')
    .leftJoin('ml2_port_bindings as binding', (join) =>
      join.onRef('binding.port_id', '=', 'port.id').on('binding.status', '=', 'ACTIVE'),
    )
    // No foreign key ties the two tables' hosts together, so they may differ in collation and are compared below.
    .leftJoin('ml2_port_binding_levels as level', 'level.port_id', 'port.id')
    .select(['port.id', 'port.network_id', 'port.mac_address', 'port.device_id', 'port.device_owner'])
    .select(['port.admin_state_up', 'port.status', 'port.standard_attr_id'])
    .select(['attributes.revision_number', 'attributes.updated_at', 'block.entity'])
    .select(['binding.host', 'binding.vif_type', 'binding.vnic_type', 'binding.profile'])
    .select([
      'binding.vif_details',
      'level.host as levelHost',
      'level.level',
      'level.driver',
      'level.segment_id',
    ]);

  return [...groupBy(await rowsWhere(query, 'port.id', ids), (row) => row.id)].flatMap(([id, rows]) => {
    const active = rows.filter((row): row is typeof row & { host: string } => row.host !== null);
    const chosen = chooseBinding(active, presentHostOf?.(id));
    const levels: PortBinding['levels'][number][] = [];
    for (const { levelHost, level, driver, segment_id } of rows)
      if (level !== null && levelHost?.toLowerCase() === chosen?.host.toLowerCase())
        levels[level] = { driver, segment_id };
    return rows.slice(0, 1).map((row) => ({
      id,
      network_id: row.network_id,
      mac_address: row.mac_address,
      device_id: row.device_id,
      device_owner: row.device_owner,
      admin_state_up: row.admin_state_up !== 0,
      status: row.status,
      standard_attr_id: row.standard_attr_id,
      revision_number: row.revision_number,
      updated_at: row.updated_at,
      blocks: [...new Set(rows.flatMap(({ entity }) => entity ?? []))],
      binding: chosen && {
        host: chosen.host,
        vif_type: chosen.vif_type ?? '',
        vnic_type: chosen.vnic_type ?? '',
        profile: fromJsonColumn(chosen.profile),
        vif_details: fromJsonColumn(chosen.vif_details),
        levels: levels.filter(Boolean),
      },
    }));
  });
}

export function isBound({ binding }: PortState): boolean {
  return binding !== undefined && binding.vif_type !== 'unbound' && binding.vif_type !== 'binding_failed';
}

export function isMigrating({ binding }: PortState): boolean {
  return binding !== undefined && 'migrating_to' in binding.profile;
}
