import type { nb } from '@ovnkeeper/ovn';
import { oneOf, type Desired, type DesiredRow, type UnitKey } from '@ovnkeeper/revision-sync';
import { latestChange } from '../../resources/records.js';
import { hasAddressSets } from './address-group.js';
import type { Selection } from '../../db/bulk.js';
import { nothing, type Source, type Units } from '../../extension/extension.js';
import { externalId, unitKey } from '../../resources/names.js';
import { aclOfRule } from './acl-match.js';
import { aclRow, portGroupRow } from './tables.js';
import { aclKey, type AclIdentity } from './acl.js';
import {
  loadGroupMembers,
  loadSecurityGroupRecords,
  type SecurityGroup,
  type StoredRule,
} from '../../resources/security-groups.js';
import { logColumns, loggedDropRows, logsOf, type LogFacts } from './logging.js';
import { portGroupName } from './names.js';

export async function loadSecurityGroups(ids: Selection, source: Source): Promise<Units> {
  const { sql, observed } = source;
  const groups = await loadSecurityGroupRecords(sql, ids);
  const missing =
    ids === 'all'
      ? []
      : ids.filter((id) => groups.has(id) && !observed.find('Port_Group', portGroupName(id)));
  const waiting = await loadGroupMembers(sql, missing);
  return {
    ids: () => groups.keys(),
    project(id) {
      const group = groups.get(id);
      if (!group) return nothing;
      // The ports of a group that is made again must join it.
      const related = (): UnitKey[] => waiting.get(id)?.map(({ port_id }) => unitKey('port', port_id)) ?? [];
      return { ...projectSecurityGroup(group, source), related };
    },
  };
}

export function projectSecurityGroup(group: SecurityGroup, facts: LogFacts): Desired {
  const name = portGroupName(group.id);
  return {
    name: group.name,
    changedAt: latestChange([group, ...group.logs]),
    rows: [
      portGroupRow(name, { [externalId.securityGroupId]: group.id }),
      ...allowRows(name, group, facts),
      ...loggedDropRows(name, group.logs, group.stateful, facts),
    ],
    warnings: group.rules
      .filter((rule) => ignoresAddressGroup(name, rule, facts))
      .map(
        ({ id }) => `rule ${id} matches any address: the release that wrote it does not apply address groups`,
      ),
  };
}

function anyAddress(rule: StoredRule): StoredRule {
  return { ...rule, remoteAddressGroupId: null };
}

/** Code that ignores a rule's address group finds its ACL by the match, and could not revoke a narrower one. */
function ignoresAddressGroup(name: string, rule: StoredRule, facts: LogFacts): boolean {
  if (!rule.remoteAddressGroupId || facts.releases.writers.every(({ traits }) => traits.addressSets))
    return false;
  const present = facts.observed.find<nb.ACL>('ACL', aclKey(name, aclOfRule(name, anyAddress(rule))));
  return (
    present?.row.external_ids[externalId.securityGroupRuleId] === rule.id ||
    !hasAddressSets(rule.remoteAddressGroupId, facts)
  );
}

function allowRows(name: string, group: SecurityGroup, facts: LogFacts): DesiredRow[] {
  const action = group.stateful ? 'allow-related' : 'allow-stateless';
  const logs = logsOf(group.logs, 'ACCEPT');
  const exists = facts.observed.find('Port_Group', name) !== undefined;
  return sharedAcls(
    name,
    group.rules.map((rule) => (ignoresAddressGroup(name, rule, facts) ? anyAddress(rule) : rule)),
  ).map(({ acl, rules }) => {
    const ruleIds = rules.map((rule) => rule.id).sort();
    const row = aclRow(name, acl, {
      action,
      external_ids: { [externalId.securityGroupRuleId]: ruleIds.length > 1 ? oneOf(...ruleIds) : ruleIds[0] },
      ...logColumns(aclKey(name, acl), logs, group.stateful, facts),
    });
    // `delete_security_group_rule` removes the ACL and the revision row before the rule is deleted.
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
