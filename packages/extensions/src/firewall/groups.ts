// Firewall groups, as the plugin's tables have them.
import { groupBy, revisionColumns, rowsWhere, type Database, type Selection } from '@ovnkeeper/neutron';
import { checkVersion } from '../plugin.js';

type Text = string | null;
type Count = number | null;

type Tables = {
  firewall_groups_v2: {
    id: string;
    name: Text;
    status: Text;
    ingress_firewall_policy_id: Text;
    egress_firewall_policy_id: Text;
    standard_attr_id: number;
  };
  default_firewall_groups: { firewall_group_id: string };
  firewall_group_port_associations_v2: { firewall_group_id: string; port_id: string };
  firewall_policy_rule_associations_v2: {
    firewall_policy_id: string;
    firewall_rule_id: string;
    position: Count;
  };
  firewall_rules_v2: {
    id: string;
    protocol: Text;
    ip_version: Count;
    source_ip_address: Text;
    destination_ip_address: Text;
    source_port_range_min: Count;
    source_port_range_max: Count;
    destination_port_range_min: Count;
    destination_port_range_max: Count;
    action: Text;
    enabled: Count;
  };
};

/** The heads of its migrations from 2025.1 to 2026.2. */
const VERSIONS = ['1007f519ea46', '2a0d33e9ef63'];

export interface FirewallRule {
  id: string;
  /** Of the router interface's switch port: `from-lport` leaves the router, and has the ingress policy. */
  direction: 'from-lport' | 'to-lport';
  /** Its place in the policy, from 0. Disabled rules count. */
  position: number;
  action: 'allow' | 'deny' | 'reject';
  ipVersion: number;
  protocol?: string | undefined;
  source?: string | undefined;
  destination?: string | undefined;
  sourcePorts?: readonly [min: number, max: number] | undefined;
  destinationPorts?: readonly [min: number, max: number] | undefined;
}

export interface Group {
  id: string;
  name: string;
  /** The enabled ones, in order. They are stateless. The first that matches decides, and without one a packet is dropped. */
  rules: FirewallRule[];
  status: string;
  isDefault: boolean;
  portIds: string[];
  changedAt: number;
}

export async function readMembers(
  db: Database,
  by: 'port_id' | 'firewall_group_id',
  ids: Selection,
): Promise<Tables['firewall_group_port_associations_v2'][]> {
  await checkVersion(db, 'alembic_version_fwaas', VERSIONS);
  const members = db.withTables<Tables>().selectFrom('firewall_group_port_associations_v2');
  return rowsWhere(members.select(['firewall_group_id', 'port_id']), by, ids);
}

export async function readGroups(db: Database, ids: Selection): Promise<Map<string, Group>> {
  const members = groupBy(await readMembers(db, 'firewall_group_id', ids), (row) => row.firewall_group_id);
  const query = db
    .withTables<Tables>()
    .selectFrom('firewall_groups_v2 as groups')
    .innerJoin('standardattributes', 'standardattributes.id', 'standard_attr_id')
    .leftJoin('default_firewall_groups', 'firewall_group_id', 'groups.id')
    .select(['groups.id', 'name', 'status', 'firewall_group_id as default_id', ...revisionColumns])
    .select(['ingress_firewall_policy_id as ingress', 'egress_firewall_policy_id as egress']);
  const rows = await rowsWhere(query, 'groups.id', ids);
  const rulesOf = await readPolicies(
    db,
    rows.flatMap(({ ingress, egress }) => [ingress, egress].filter((id) => id !== null)),
  );
  return new Map(
    rows.map(({ id, name, status, default_id, changedAt, ingress, egress }): [string, Group] => [
      id,
      {
        id,
        name: name ?? '',
        status: status ?? '',
        isDefault: default_id !== null,
        portIds: members.get(id)?.map((row) => row.port_id) ?? [],
        changedAt,
        // `acl_direction`: ingress is into the network.
        rules: [...rulesOf(ingress, 'from-lport'), ...rulesOf(egress, 'to-lport')],
      },
    ]),
  );
}

async function readPolicies(
  db: Database,
  ids: Selection,
): Promise<(policyId: Text, direction: FirewallRule['direction']) => FirewallRule[]> {
  const query = db
    .withTables<Tables>()
    .selectFrom('firewall_policy_rule_associations_v2')
    .innerJoin('firewall_rules_v2', 'id', 'firewall_rule_id')
    .select(['firewall_policy_id', 'id', 'enabled', 'action', 'protocol', 'ip_version'])
    .select(['source_ip_address', 'source_port_range_min', 'source_port_range_max'])
    .select(['destination_ip_address', 'destination_port_range_min', 'destination_port_range_max'])
    .orderBy('position')
    .orderBy('id');
  const policies = groupBy(
    await rowsWhere(query, 'firewall_policy_id', ids),
    (row) => row.firewall_policy_id,
  );
  return (policyId, direction) =>
    (policies.get(policyId ?? '') ?? []).flatMap((row, position) =>
      row.enabled
        ? {
            id: row.id,
            direction,
            position,
            action: row.action as FirewallRule['action'],
            ipVersion: row.ip_version ?? 0,
            protocol: row.protocol ?? undefined,
            source: row.source_ip_address || undefined,
            destination: row.destination_ip_address || undefined,
            sourcePorts: range(row.source_port_range_min, row.source_port_range_max),
            destinationPorts: range(row.destination_port_range_min, row.destination_port_range_max),
          }
        : [],
    );
}

/** `get_port_range_from_min_max_ports`: a range that starts at 0 is no range. */
function range(min: Count, max: Count): FirewallRule['sourcePorts'] {
  return min ? [min, max ?? min] : undefined;
}
