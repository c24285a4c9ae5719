// A firewall group as a port group with ACLs.
import {
  adopting,
  byKind,
  marked,
  named,
  ownTable,
  portGroupName,
  underParent,
  type OwnedTable,
} from '@ovnkeeper/neutron';
import type { nb } from '@ovnkeeper/ovn';
import { ref, type Desired, type DesiredRow, type Observed } from '@ovnkeeper/revision-sync';
import type { FirewallRule, Group } from './groups.js';
import { hasUnmatchedProtocol, matchOf, normalizeMatch, type Matched } from './match.js';

const GROUP_ID = 'neutron:firewall_group_id';
const RULE_ID = 'neutron:firewall_rule_id';
const DEFAULT_RULE = 'default_rule';
const FIRST_PRIORITY = 2000;
const DEFAULT_PRIORITY = 1001;
const DIRECTIONS = ['from-lport', 'to-lport'] as const;
const ACTIONS = { allow: 'allow-stateless', deny: 'drop', reject: 'reject' } as const;

const portGroups = ownTable('Port_Group', {
  key: (row) => row.name,
  unit: ({ external_ids: { [GROUP_ID]: id } }) => (id ? `firewall:${id}` : undefined),
  placesOfKey: named,
  placesOfUnit: byKind({ firewall: (id) => [marked(GROUP_ID, id)] }),
  columns: ['name'],
  keys: { external_ids: [GROUP_ID] },
});

const acls = ownTable('ACL', {
  parent: { table: 'Port_Group', column: 'acls' },
  key: ({ direction, match, external_ids: { [RULE_ID]: id } }, group) =>
    id && group?.key && aclKey(group.key, { id, direction, ipVersion: /\bip6\b/.test(match) ? 6 : 4 }),
  unit: (row, group) =>
    row.external_ids[RULE_ID] && group?.unit?.startsWith('firewall:') ? group.unit : undefined,
  ...underParent,
  columns: ['direction', 'priority', 'match', 'action', 'log', 'name', 'severity'],
  keys: { external_ids: [RULE_ID] },
  normalize: { match: normalizeMatch },
});

export const firewallTables: OwnedTable[] = [portGroups, acls];

function aclKey(group: string, { id, direction, ipVersion }: Matched): string {
  return `${group} ${direction} ${id === DEFAULT_RULE ? `${id} ip${ipVersion}` : id}`;
}

export function projectGroup(group: Group, observed: Observed): Desired {
  const { id, rules, portIds, status, changedAt } = group;
  const name = portGroupName(id);
  if (!observed.find('Port_Group', name)) {
    // `_ensure_default_firewall_group` does not call the driver.
    if (group.isDefault && portIds.length === 0) return { name: group.name, rows: [] };
    // A driver that needs an agent leaves it pending for ever. Enforcing it could cut off traffic that has always passed.
    if (portIds.length > 0 && status !== 'ACTIVE')
      throw new Error(
        `it has ports but filters nothing, and is ${status}: OVN's driver has not applied it, so it is not created`,
      );
  }

  const rows = [portGroups.row(name, { name, external_ids: { [GROUP_ID]: id } })];
  for (const direction of DIRECTIONS) {
    const ordered = rules.filter((rule) => rule.direction === direction);
    const priorities = prioritiesOf(name, ordered, observed);
    for (const ipVersion of [4, 6]) {
      const rule = { id: DEFAULT_RULE, direction, ipVersion, action: 'deny' } as const;
      rows.push(aclRow(name, rule, DEFAULT_PRIORITY, observed));
    }
    rows.push(...ordered.map((rule, at) => aclRow(name, rule, priorities[at] ?? 0, observed)));
  }
  return {
    name: group.name,
    rows,
    changedAt,
    related: () => portIds.map((portId) => `port:${portId}` as const),
    warnings: [...new Set(rules.flatMap(warningsOn))],
  };
}

/** `remove_rule_postcommit` leaves a gap among the priorities, so those that give the right order stay. */
function prioritiesOf(group: string, rules: readonly FirewallRule[], observed: Observed): number[] {
  const fresh = rules.map(({ position }) => FIRST_PRIORITY - position);
  const present = rules.map((rule) =>
    Number(observed.find<nb.ACL>('ACL', aclKey(group, rule))?.row.priority),
  );
  const areInOrder = present.every(
    (priority, at) => priority <= (fresh[at] ?? 0) && priority > (present[at + 1] ?? DEFAULT_PRIORITY),
  );
  return areInOrder ? present : fresh;
}

function aclRow(
  group: string,
  rule: Matched & Pick<FirewallRule, 'action'>,
  priority: number,
  observed: Observed,
): DesiredRow {
  const { id, direction } = rule;
  const [match, action] = [matchOf(group, rule), ACTIONS[rule.action]];
  if (!action) throw new Error(`its rule ${id} has no action`);
  const row = acls.row(
    aclKey(group, rule),
    { direction, priority, match, action, log: false, external_ids: { [RULE_ID]: id } },
    { parent: ref('Port_Group', group) },
  );
  return adopting(row, observed, () =>
    observed.search('ACL', identityOf, `${direction} ${priority} ${match}`, [{ parentKey: group }]),
  );
}

const identityOf = ({ direction, priority, match }: nb.ACL): string[] => [
  `${direction} ${priority} ${match}`,
];

function warningsOn(rule: FirewallRule): string[] {
  if (FIRST_PRIORITY - rule.position <= DEFAULT_PRIORITY)
    return [
      `a policy's rules after the ${FIRST_PRIORITY - DEFAULT_PRIORITY}th do not outrank the default drop`,
    ];
  return hasUnmatchedProtocol(rule)
    ? [`its rule ${rule.id} is for protocol ${rule.protocol}, but the plugin applies it to all of IP`]
    : [];
}
