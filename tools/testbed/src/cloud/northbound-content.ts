// Compares northbound databases by what they say, whatever their rows' UUIDs.
import type { OvsdbAccess, PlainRow } from '@ovnkeeper/testing';

/** Values by `Table[label] column` or `Table[label] column:key`. A row is also listed under its label alone. */
export type Content = Map<string, string>;

const externalIds = (row: PlainRow): Record<string, string> => row.external_ids as Record<string, string>;

/** What tells rows apart, under one parent, in the tables that have no name. */
const LABELS: Record<string, (row: PlainRow) => unknown[]> = {
  ACL: (row) => [row.direction, row.priority, row.match],
  BFD: (row) => [row.logical_port, row.dst_ip],
  DHCP_Options: (row) => [externalIds(row).subnet_id, externalIds(row).port_id],
  DNS: (row) => [externalIds(row).ls_name],
  HA_Chassis: (row) => [row.chassis_name],
  Logical_Router_Policy: (row) => [row.priority, row.match],
  Logical_Router_Static_Route: (row) => [row.ip_prefix, row.nexthop, row.output_port],
  NAT: (row) => [row.type, row.external_ip, row.logical_ip],
  NB_Global: () => [],
  QoS: (row) => [row.direction, row.match],
};

/** Fields whose words are in no particular order. */
const UNORDERED =
  / (addresses|port_security|records:.*|options:virtual-parents|external_ids:neutron:(cidrs|security_group_ids|subnet_ids))$/;

export async function northboundContent(nb: Pick<OvsdbAccess, 'schema' | 'dump'>): Promise<Content> {
  const [schema, dump] = [await nb.schema(), await nb.dump()];
  const rows = new Map(
    Object.entries(dump).flatMap(([table, each]) => each.map((row) => [row._uuid, { table, row }] as const)),
  );
  const targetOf = (table: string, column: string): string | undefined => {
    const type = schema.tables[table]?.columns[column]?.type;
    return typeof type === 'object' && typeof type.key === 'object' ? type.key.refTable : undefined;
  };
  const isChildColumn = (table: string, column: string): boolean => {
    const type = schema.tables[table]?.columns[column]?.type;
    const isWeak = typeof type === 'object' && typeof type.key === 'object' && type.key.refType === 'weak';
    const target = targetOf(table, column);
    return target !== undefined && !isWeak && !schema.tables[target]?.isRoot;
  };

  const parents = new Map<unknown, string>();
  for (const { table, row } of rows.values()) {
    for (const column of Object.keys(row).filter((name) => isChildColumn(table, name))) {
      for (const child of [row[column]].flat()) parents.set(child, row._uuid);
    }
  }
  const label = (uuid: string): string => {
    const found = rows.get(uuid);
    if (!found) return uuid;
    const parent = rows.get(parents.get(uuid) ?? '')?.row.name as string | undefined;
    const own = LABELS[found.table]?.(found.row) ?? [found.row.name];
    return `${found.table}[${[parent, ...own].filter(Boolean).map(String).join(' | ')}]`;
  };

  const content: Content = new Map();
  for (const [uuid, { table, row }] of rows) {
    let name = label(uuid);
    while (content.has(name)) name += "'";
    content.set(name, 'exists');
    const put = (field: string, text: string): void => {
      const place = `${name} ${field}`;
      content.set(place, UNORDERED.test(place) ? text.split(/[ ,]/).sort().join(' ') : text);
    };
    for (const [column, value] of Object.entries(row)) {
      if (column === '_uuid' || value === undefined || value === '' || isChildColumn(table, column)) continue;
      if (targetOf(table, column)) {
        // ovsdb-server sometimes keeps a weak reference to a deleted row. Its readers skip those.
        for (const member of ([value].flat() as string[]).filter((each) => rows.has(each)))
          put(`${column} has ${label(member)}`, 'yes');
      } else if (Array.isArray(value)) {
        if (value.length > 0) put(column, value.map(String).sort().join(' '));
      } else if (typeof value === 'object') {
        for (const [key, item] of Object.entries(value as object)) put(`${column}:${key}`, String(item));
      } else {
        put(column, String(value));
      }
    }
  }
  return content;
}

/** What a rebuild cannot know, because it is random, northd's, written by events, or left by history. */
export const notDeterminedBySql = [
  /external_ids:neutron:revision_number$/,
  /^DHCP_Options.* options:server_(mac|id)$/,
  /^HA_Chassis\[/,
  /^Logical_Router\[.* options:chassis$/,
  /^ACL.* label$/,
  /^Logical_Switch_Port.* (up|tag|dynamic_addresses|external_ids:neutron:(host_id|parent_hostname))$/,
  /^(Logical_Router_Port|BFD).* (status|ipv6_prefix)(:.*)?$/,
  /^NB_Global\[\] (\w+_cfg|\w+_timestamp|external_ids:neutron:(liveness_check_at|nb_cfg_bump_at))$/,
  /^NB_Global\[\] options:(mac_prefix|max_tunid|svc_monitor_mac\w*|northd_internal_version)$/,
];

/** One line for each difference, leaving out the places that match `ignored`. */
export function contentDifferences(left: Content, right: Content, ignored: readonly RegExp[] = []): string[] {
  return [...new Set([...left.keys(), ...right.keys()])]
    .filter(
      (place) => left.get(place) !== right.get(place) && !ignored.some((pattern) => pattern.test(place)),
    )
    .sort()
    .map((place) => `${place}: ${left.get(place) ?? '(none)'} -> ${right.get(place) ?? '(none)'}`);
}
