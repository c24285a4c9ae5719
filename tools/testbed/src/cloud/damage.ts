// Every way to damage what Neutron owns. The list is written out here, apart from the product's own.
import { wire, type PlainRow, type Schema } from '@ovnkeeper/testing';

const ids = (keys: string): string[] => keys.split(' ').map((key) => `external_ids:neutron:${key}`);
const under = (column: string, keys: string): string[] => keys.split(' ').map((key) => `${column}:${key}`);

/** `column:*` stands for a map that is owned whole. */
const OWNED: Record<string, string[]> = {
  NB_Global: [
    ...under(
      'options',
      'ignore_lsp_down fdb_removal_limit mac_binding_removal_limit bfd-min-rx bfd-min-tx bfd-mult',
    ),
    ...ids('fip-distributed'),
  ],
  Logical_Switch: [
    'name',
    ...ids('network_name mtu availability_zone_hints provnet-network-type provnet-physical-network'),
    ...under(
      'other_config',
      'mcast_snoop mcast_flood_unregistered vlan-passthru fdb_age_threshold broadcast-arps-to-all-routers',
    ),
  ],
  Logical_Switch_Port: [
    ...'name type addresses port_security enabled parent_name tag_request dhcpv4_options dhcpv6_options'.split(
      ' ',
    ),
    ...ids(
      'port_name device_id project_id cidrs device_owner subnet_pool_addr_scope4 subnet_pool_addr_scope6',
    ),
    ...ids(
      'network_name security_group_ids vnic_type port_capabilities mtu port_segment_id port_fip provnet-physical-network',
    ),
    ...under(
      'options',
      'requested-chassis activation-strategy virtual-ip virtual-parents qos_max_rate qos_burst qos_min_rate',
    ),
    ...under(
      'options',
      'router-port nat-addresses exclude-lb-vips-from-garp network_name mcast_flood mcast_flood_reports',
    ),
    ...under('options', 'localnet_learn_fdb ethtype'),
  ],
  DHCP_Options: ['cidr', 'options:*', 'external_ids:subnet_id', 'external_ids:port_id', ...ids('network_id')],
  DNS: ['records:*', 'options:ovn-owned', 'external_ids:ls_name'],
  QoS: [
    'priority',
    'direction',
    'match',
    'bandwidth:rate',
    'bandwidth:burst',
    'action:dscp',
    ...ids('port_id fip_id router_id'),
  ],
  Port_Group: ['name', ...ids('security_group_id network_id')],
  ACL: [
    ...'direction priority match action log name severity meter options:log-related'.split(' '),
    ...ids('security_group_rule_id network_id'),
  ],
  Address_Set: ['name', 'addresses', ...ids('address_group_id')],
  Meter: ['name', 'unit', 'fair', ...ids('device_owner')],
  Meter_Band: ['rate', 'burst_size'],
  Logical_Router: [
    'name',
    'enabled',
    ...ids('router_name availability_zone_hints'),
    ...under('options', 'always_learn_from_arp_request dynamic_neigh_routers mac_binding_age_threshold'),
  ],
  Logical_Router_Port: [
    ...'name mac networks ha_chassis_group'.split(' '),
    ...under('ipv6_ra_configs', 'address_mode send_periodic mtu route_info'),
    ...under('options', 'reside-on-redirect-chassis gateway_mtu redirect-type'),
    ...ids('subnet_ids network_name is_ext_gw router_name'),
  ],
  Logical_Router_Static_Route: [
    ...'ip_prefix nexthop output_port bfd'.split(' '),
    ...ids('is_static_route is_ext_gw subnet_id'),
  ],
  BFD: ['logical_port', 'dst_ip'],
  NAT: [
    ...'type logical_ip external_ip logical_port external_mac gateway_port options:stateless'.split(' '),
    ...ids('fip_id fip_port_id router_name fip_external_mac fip_network_id'),
  ],
  Load_Balancer: ['name', 'vips:*', 'protocol', ...ids('device_owner fip_id router_name')],
};

/** Sets of references from which a member can be taken: children and memberships. */
const MEMBER_COLUMNS: Record<string, string[]> = {
  Logical_Switch: ['ports', 'qos_rules', 'dns_records', 'load_balancer'],
  Port_Group: ['acls', 'ports'],
  Logical_Router: ['ports', 'static_routes', 'nat', 'load_balancer'],
};

/** A random value is right for these. */
const RANDOM_KEYS = ['server_mac', 'server_id', 'dns_server'];

export interface Damage {
  /** Damages of one kind differ only in their row. */
  kind: string;
  table: string;
  row: PlainRow;
  operation: object;
}

/** A row that is deleted, or no longer has its key, is made again. */
export const REPLACES_ROW =
  / (is deleted|loses one of .*|(name|direction|priority|match|type|logical_ip|external_ip|ip_prefix|nexthop|output_port|bfd|logical_port|dst_ip|protocol) is .*|external_ids:.*(_id|ls_name|is_\w+|_name|device_owner) is .*)$/;

/** Nothing is left to say that such a row was ours, so it stays. */
export function disowns({ kind, table, row }: Damage): boolean {
  const isMarkedByNameAlone = /^(neutron_pg_drop|pvlan_|provnet-)/.test(row.name ?? '');
  return (
    (isMarkedByNameAlone && kind.endsWith('name is changed')) ||
    kind.startsWith('DNS external_ids:ls_name is removed') ||
    (table === 'Logical_Router_Static_Route' &&
      !Object.keys(row.external_ids).some((key) => key.startsWith('neutron:'))) ||
    // An unmarked extra route with another's key does the job, and is left to that owner.
    (kind.includes('is_static_route') && !('neutron:is_ext_gw' in row.external_ids))
  );
}

/** A parent and its child are not both robbed of their keys at once. */
export const FAMILIES: Record<string, string> = {
  Logical_Switch_Port: 'Logical_Switch',
  ACL: 'Port_Group',
  Meter_Band: 'Meter',
  Logical_Router_Port: 'Logical_Router',
  Logical_Router_Static_Route: 'Logical_Router',
  BFD: 'Logical_Router',
  NAT: 'Logical_Router',
};

export function possibleDamages(schema: Schema, dump: Record<string, PlainRow[]>): Damage[] {
  return Object.entries(OWNED).flatMap(([table, fields]) =>
    (dump[table] ?? []).flatMap((row) => {
      const target = { table, where: wire.whereUuid(row._uuid) };
      const operations: [string, object][] = [
        ...fields.flatMap((field) => fieldDamages(schema.tables[table]!, row, field)),
        ...(MEMBER_COLUMNS[table] ?? []).flatMap((column) =>
          (row[column] as string[]).map((member): [string, object] => [
            `loses one of ${column}`,
            mutate([column, 'delete', wire.uuid(member)]),
          ]),
        ),
        ...(schema.tables[table]?.isRoot && table !== 'NB_Global'
          ? [['is deleted', { op: 'delete' }] as [string, object]]
          : []),
      ];
      return operations.map(([what, operation]) => ({
        kind: `${table} ${what}`,
        table,
        row,
        operation: { ...target, ...operation },
      }));
    }),
  );
}

const mutate = (...mutations: unknown[][]): object => ({ op: 'mutate', mutations });

function fieldDamages(table: Schema['tables'][string], row: PlainRow, field: string): [string, object][] {
  const [column = '', key] = field.split(/:(.*)/);
  const present = row[column];
  const type = table.columns[column]?.type;
  if (type === undefined) return [];

  if (key !== undefined) {
    const keys = key === '*' ? Object.keys(present).filter((each) => !RANDOM_KEYS.includes(each)) : [key];
    const without = (name: string): unknown[] => [column, 'delete', wire.set(name)];
    const put = (name: string, value: unknown): object =>
      mutate(without(name), [column, 'insert', wire.map({ [name]: value })]);
    const damages = keys
      .filter((name) => name in present)
      .flatMap((name): [string, object][] => [
        [`${field} is changed`, put(name, other((present as Record<string, unknown>)[name]))],
        [`${field} is removed`, mutate(without(name))],
      ]);
    return key === '*' ? [...damages, [`${field} gains a key`, put('damaged', 'damaged')]] : damages;
  }

  const put = (value: unknown): object => ({ op: 'update', row: { [column]: value } });
  const base =
    typeof type === 'string' || typeof type.key === 'string'
      ? undefined
      : (type.key as { refTable?: string; enum?: unknown });
  const isEmpty = present === undefined || (present as unknown[]).length === 0;
  const canBeEmpty = typeof type === 'object' && type.min === 0;
  const cleared: [string, object][] =
    canBeEmpty && !isEmpty ? [[`${field} is cleared`, put(wire.set())]] : [];
  if (base?.refTable) return cleared;
  if (base?.enum) {
    const choice = [base.enum].flat(2).find((each) => each !== 'set' && each !== present);
    return [...cleared, [`${field} is changed`, put(choice)]];
  }
  if (Array.isArray(present))
    return [...cleared, [`${field} gains a member`, mutate([column, 'insert', 'damaged'])]];
  if (present !== undefined) return [...cleared, [`${field} is changed`, put(other(present))]];
  const atom = typeof type === 'string' ? type : typeof type.key === 'string' ? type.key : type.key.type;
  return [[`${field} is set`, put({ integer: 7, boolean: false }[atom] ?? 'damaged')]];
}

function other(value: unknown): unknown {
  if (typeof value === 'boolean') return !value;
  return typeof value === 'number' ? value + 1 : `${String(value)}-damaged`;
}
