import { oneOf, type Desired, type DesiredRow } from '@ovnkeeper/revision-sync';
import { groupBy, revisionColumns, rowsWhere, type Selection } from '../../db/bulk.js';
import { nothing, type Source, type Units } from '../../extension/extension.js';
import { externalId, unitKey } from '../../resources/names.js';
import { aclOfRule, type Rule } from './acl-match.js';
import { aclKey, aclRow, portGroupRow, type AclIdentity } from './acl.js';
import { loadLogsOfGroups } from '../../resources/logs.js';
import { logColumns, loggedDropRows, logsOf, meterName, type Log, type LogFacts } from './logging.js';
import { portGroupName } from './names.js';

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
  /** Ports that must join it. Known only in a scoped run, and only while the group is missing. */
  waitingPortIds: readonly string[];
}

export async function loadSecurityGroups(ids: Selection, source: Source): Promise<Units> {
  const { sql, observed } = source;
  const groupQuery = sql
    .selectFrom('securitygroups')
    .innerJoin('standardattributes', 'standardattributes.id', 'standard_attr_id')
    .select(['securitygroups.id', 'name', 'stateful', ...revisionColumns]);
  const ruleQuery = sql
    .selectFrom('securitygrouprules')
    .leftJoin('ovn_revision_numbers', (join) =>
      join.onRef('resource_uuid', '=', 'id').on('resource_type', '=', 'security_group_rules'),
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
  const groups = new Map((await rowsWhere(groupQuery, 'securitygroups.id', ids)).map((row) => [row.id, row]));
  const rules = groupBy(await rowsWhere(ruleQuery, 'security_group_id', ids), (rule) => rule.groupId);
  const logsOfGroup = await loadLogsOfGroups(sql, ids);
  const missing =
    ids === 'all'
      ? []
      : ids.filter((id) => groups.has(id) && !observed.find('Port_Group', portGroupName(id)));
  const bindings = await rowsWhere(
    sql.selectFrom('securitygroupportbindings').selectAll(),
    'security_group_id',
    missing,
  );
  const waiting = groupBy(bindings, (binding) => binding.security_group_id);

  return {
    ids: () => groups.keys(),
    project(id) {
      const row = groups.get(id);
      if (!row) return nothing;
      const group = {
        id,
        name: row.name ?? '',
        stateful: Boolean(row.stateful),
        changedAt: row.changedAt,
        rules: rules.get(id) ?? [],
        logs: logsOfGroup(id),
        waitingPortIds: waiting.get(id)?.map((binding) => binding.port_id) ?? [],
      };
      return projectSecurityGroup(group, source);
    },
  };
}

export function projectSecurityGroup(group: SecurityGroup, facts: LogFacts): Desired {
  const name = portGroupName(group.id);
  return {
    name: group.name,
    changedAt: group.logs.reduce((latest, log) => Math.max(latest, log.changedAt), group.changedAt),
    rows: [
      portGroupRow(name, { [externalId.securityGroupId]: group.id }),
      ...allowRows(name, group, facts),
      ...loggedDropRows(name, group.logs, group.stateful, facts),
    ],
    related: () => group.waitingPortIds.map((id) => unitKey('port', id)),
  };
}

function allowRows(name: string, group: SecurityGroup, facts: LogFacts): DesiredRow[] {
  const action = group.stateful ? 'allow-related' : 'allow-stateless';
  const logs = logsOf(group.logs, 'ACCEPT');
  const meter = meterName(facts.settings, group.stateful);
  const exists = facts.observed.find('Port_Group', name) !== undefined;
  return sharedAcls(name, group.rules).map(({ acl, rules }) => {
    const ruleIds = rules.map((rule) => rule.id).sort();
    const row = aclRow(name, acl, {
      action,
      external_ids: { [externalId.securityGroupRuleId]: ruleIds.length > 1 ? oneOf(...ruleIds) : ruleIds[0] },
      ...logColumns(aclKey(name, acl), logs, meter, facts),
    });
    // The API revokes a rule in OVN, then drops its revision row, and only then deletes it.
    const mayBeRevoked = exists && rules.every((rule) => rule.trackedRevision === null);
    return mayBeRevoked ? { ...row, doubtful: true } : row;
  });
}

/** Rules that differ only in spelling, such as a prefix's host bits, share one ACL. */
function sharedAcls(name: string, rules: readonly StoredRule[]): { acl: AclIdentity; rules: StoredRule[] }[] {
  const byMatch = new Map<string, { acl: AclIdentity; rules: StoredRule[] }>();
  for (const rule of rules) {
    try {
      const acl = aclOfRule(name, rule);
      const shared = byMatch.get(acl.match);
      if (shared) shared.rules.push(rule);
      else byMatch.set(acl.match, { acl, rules: [rule] });
    } catch (cause) {
      throw new Error(`rule ${rule.id}: ${(cause as Error).message}`, { cause });
    }
  }
  return [...byMatch.values()];
}
