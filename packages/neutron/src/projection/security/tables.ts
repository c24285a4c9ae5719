// Which rows of the security tables are Neutron's, and which of their fields.
import type { nb } from '@ovnkeeper/ovn';
import { ref, type DesiredRow, type Entry, type UnitKey } from '@ovnkeeper/revision-sync';
import { externalId, idOfOvnName, unitKey } from '../../resources/names.js';
import { aclKey, allIpTraffic, priority, type AclIdentity } from './acl.js';
import { DROP_GROUP, idInName, PVLAN_DROP_GROUP } from './names.js';
import { ownTable, type ValuesOf } from '../../extension/table.js';

export const GLOBAL_ROW_KEY = 'global';
export const METER_OWNER = 'logging-plugin';

export const globalTable = ownTable('NB_Global', {
  key: () => GLOBAL_ROW_KEY,
  unit: () => 'global',
  columns: [],
  keys: {
    options: [
      'ignore_lsp_down',
      'fdb_removal_limit',
      'mac_binding_removal_limit',
      'bfd-min-rx',
      'bfd-min-tx',
      'bfd-mult',
    ],
    external_ids: [externalId.fipDistributed],
  },
  lookup: [],
});

export const meterTable = ownTable('Meter', {
  key: (row) => row.name,
  unit: (row) => (row.external_ids[externalId.deviceOwner] === METER_OWNER ? 'global' : undefined),
  columns: ['name', 'unit', 'fair'],
  keys: { external_ids: [externalId.deviceOwner] },
});

export const meterBandTable = ownTable('Meter_Band', {
  parent: { table: 'Meter', column: 'bands' },
  key: (_row, parent) => parent?.key,
  unit: (_row, parent) => parent?.unit,
  columns: ['action', 'rate', 'burst_size'],
});

export const addressSetTable = ownTable('Address_Set', {
  key: (row) => row.name,
  unit(row) {
    const marked = row.external_ids[externalId.addressGroupId];
    return marked === undefined ? undefined : unitKey('addressGroup', idInName(row.name) ?? marked);
  },
  columns: ['name', 'addresses'],
  keys: { external_ids: [externalId.addressGroupId] },
});

export const portGroupTable = ownTable('Port_Group', {
  key: (row) => row.name,
  unit: unitOfGroup,
  columns: ['name'],
  keys: { external_ids: [externalId.securityGroupId, externalId.networkId] },
});

/** Firewall groups are named like security groups, so that name alone proves nothing. */
function unitOfGroup({ name, external_ids }: nb.PortGroup): UnitKey | undefined {
  if (name === DROP_GROUP || name === PVLAN_DROP_GROUP) return 'global';
  if (/^pvlan_(isolated|promiscuous|community)/.test(name))
    return unitKey('pvlan', idInName(name) ?? external_ids[externalId.networkId] ?? name);
  const marked = external_ids[externalId.securityGroupId];
  return marked === undefined ? undefined : unitKey('securityGroup', idInName(name) ?? marked);
}

export const aclTable = ownTable('ACL', {
  parent: { table: 'Port_Group', column: 'acls' },
  key: (row, group) => group?.key && aclKey(group.key, row),
  unit: (row, group) => (group?.unit && isNeutronsAcl(row, group) ? group.unit : undefined),
  columns: ['direction', 'priority', 'match', 'action', 'log', 'name', 'severity', 'meter', 'label'],
  keys: { options: ['log-related'], external_ids: [externalId.securityGroupRuleId, externalId.networkId] },
});

/** Drop ACLs have no marker. Two of their three traits are enough, so that damage to one is repaired. */
function isNeutronsAcl(row: nb.ACL, { key: group = '', unit }: Entry): boolean {
  if (row.external_ids[externalId.securityGroupRuleId] !== undefined) return true;
  if (unit?.startsWith('pvlan:'))
    return (
      externalId.networkId in row.external_ids ||
      (row.priority >= priority.pvlanDrop && row.priority <= priority.community)
    );
  const usualMatch = allIpTraffic(group, row.priority).some(({ match }) => match === row.match);
  const traits =
    unit === 'global'
      ? [
          usualMatch,
          row.action === 'drop',
          row.priority === (group === DROP_GROUP ? priority.drop : priority.pvlanDrop),
        ]
      : [usualMatch, idOfOvnName(row.name ?? '') !== undefined, row.priority === priority.loggedDrop];
  return traits.filter(Boolean).length >= 2;
}

export const securityTables = [
  globalTable,
  meterTable,
  meterBandTable,
  addressSetTable,
  portGroupTable,
  aclTable,
];

export type AclValues = ValuesOf<typeof aclTable>;

export function aclRow(group: string, acl: AclIdentity, values: AclValues): DesiredRow {
  const { direction, priority, match } = acl;
  return aclTable.row(
    aclKey(group, acl),
    { direction, priority, match, ...values },
    { parent: ref('Port_Group', group) },
  );
}

export function portGroupRow(
  name: string,
  ids: ValuesOf<typeof portGroupTable>['external_ids'] = {},
): DesiredRow {
  return portGroupTable.row(name, { name, external_ids: ids });
}
