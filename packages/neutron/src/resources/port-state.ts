import { rowsWhere } from '../db/bulk.js';
import type { Database } from '../db/tables/index.js';
import { fromJsonColumn, type JsonObject } from '../db/json-column.js';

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

/** Reads ports in bulk. Those that do not exist are left out. */
export async function readPorts(db: Database, ids: readonly string[]): Promise<PortState[]> {
  // One statement, so that status, binding and blocks are of one moment without a transaction.
  const query = db
    .selectFrom('ports as port')
    .innerJoin('standardattributes as attributes', 'attributes.id', 'port.standard_attr_id')
    .leftJoin('provisioningblocks as block', 'block.standard_attr_id', 'port.standard_attr_id')
    .leftJoin('ml2_port_bindings as binding', (join) =>
      join.onRef('binding.port_id', '=', 'port.id').on('binding.status', '=', 'ACTIVE'),
    )
    .leftJoin('ml2_port_binding_levels as level', (join) =>
      join.onRef('level.port_id', '=', 'port.id').onRef('level.host', '=', 'binding.host'),
    )
    .select(['port.id', 'port.network_id', 'port.mac_address', 'port.device_id', 'port.device_owner'])
    .select(['port.admin_state_up', 'port.status', 'port.standard_attr_id'])
    .select(['attributes.revision_number', 'attributes.updated_at', 'block.entity'])
    .select(['binding.host', 'binding.vif_type', 'binding.vnic_type', 'binding.profile'])
    .select(['binding.vif_details', 'level.level', 'level.driver', 'level.segment_id']);

  const ports = new Map<string, PortState>();
  for (const row of await rowsWhere(query, 'port.id', ids)) {
    const { entity, host, vif_type, vnic_type, profile, vif_details, level, driver, segment_id, ...port } =
      row;
    const earlier = ports.get(port.id);
    const blocks = new Set(earlier?.blocks);
    if (entity !== null) blocks.add(entity);
    const levels = [...(earlier?.binding?.levels ?? [])];
    if (level !== null) levels[level] = { driver, segment_id };
    const binding =
      host === null
        ? undefined
        : {
            host,
            vif_type: vif_type ?? '',
            vnic_type: vnic_type ?? '',
            profile: fromJsonColumn(profile),
            vif_details: fromJsonColumn(vif_details),
            levels: levels.filter(Boolean),
          };
    ports.set(port.id, { ...port, admin_state_up: port.admin_state_up !== 0, blocks: [...blocks], binding });
  }
  return [...ports.values()];
}

export function isBound({ binding }: PortState): boolean {
  return binding !== undefined && binding.vif_type !== 'unbound' && binding.vif_type !== 'binding_failed';
}

export function isMigrating({ binding }: PortState): boolean {
  return binding !== undefined && 'migrating_to' in binding.profile;
}
