import { groupBy, revisionColumns, rowsWhere, type Selection } from '../db/bulk.js';
import type { Database } from '../db/tables/index.js';
import { loadLogsOfGroups, type Log } from './logs.js';
import type { Resource } from './records.js';
import { sameText } from '../db/same-text.js';

export interface Rule {
  direction: 'ingress' | 'egress' | null;
  ethertype: string | null;
  /** A name or a number. */
  protocol: string | null;
  /** For ICMP, the type and the code. */
  portMin: number | null;
  portMax: number | null;
  remotePrefix: string | null;
  remoteGroupId: string | null;
  remoteAddressGroupId: string | null;
}

export interface StoredRule extends Rule {
  id: string;
  /** Null when `ovn_revision_numbers` has no row for it. */
  trackedRevision: number | null;
}

export interface SecurityGroup {
  id: string;
  name: string;
  stateful: boolean;
  changedAt: number;
  rules: readonly StoredRule[];
  logs: readonly Log[];
}

export interface AddressGroup extends Resource {
  name: string | null;
  addresses: readonly string[];
}

export async function loadSecurityGroupRecords(
  sql: Database,
  ids: Selection,
): Promise<Map<string, SecurityGroup>> {
  const groupQuery = sql
    .selectFrom('securitygroups')
    .innerJoin('standardattributes', 'standardattributes.id', 'standard_attr_id')
    .select(['securitygroups.id', 'name', 'stateful', ...revisionColumns]);
  const ruleQuery = sql
    .selectFrom('securitygrouprules')
    .leftJoin('ovn_revision_numbers', (join) =>
      join.on(sameText('resource_uuid', 'id')).on('resource_type', '=', 'security_group_rules'),
    )
    .select([
      'id',
      'security_group_id as groupId',
      'direction',
      'ethertype',
      'protocol',
      'port_range_min as portMin',
      'port_range_max as portMax',
      'remote_ip_prefix as remotePrefix',
      'remote_group_id as remoteGroupId',
      'remote_address_group_id as remoteAddressGroupId',
      'revision_number as trackedRevision',
    ]);
  const groups = await rowsWhere(groupQuery, 'securitygroups.id', ids);
  const rules = groupBy(await rowsWhere(ruleQuery, 'security_group_id', ids), (rule) => rule.groupId);
  const logsOfGroup = await loadLogsOfGroups(sql, ids);
  return new Map(
    groups.map(({ id, name, stateful, changedAt }) => [
      id,
      {
        id,
        name: name ?? '',
        stateful: Boolean(stateful),
        changedAt,
        rules: rules.get(id) ?? [],
        logs: logsOfGroup(id),
      },
    ]),
  );
}

export async function loadGroupMembers(
  sql: Database,
  ids: Selection,
): Promise<Map<string, { port_id: string }[]>> {
  const query = sql.selectFrom('securitygroupportbindings').selectAll();
  return groupBy(await rowsWhere(query, 'security_group_id', ids), (row) => row.security_group_id);
}

export async function loadAddressGroupRecords(
  sql: Database,
  ids: Selection,
): Promise<Map<string, AddressGroup>> {
  const query = sql
    .selectFrom('address_groups')
    .innerJoin('standardattributes', 'standardattributes.id', 'standard_attr_id')
    .select(['address_groups.id', 'name', ...revisionColumns]);
  const groups = await rowsWhere(query, 'address_groups.id', ids);
  const entries = await rowsWhere(
    sql.selectFrom('address_associations').selectAll(),
    'address_group_id',
    ids,
  );
  const entriesOf = groupBy(entries, (entry) => entry.address_group_id);
  return new Map(
    groups.map((group) => [
      group.id,
      { ...group, addresses: entriesOf.get(group.id)?.map(({ address }) => address) ?? [] },
    ]),
  );
}
