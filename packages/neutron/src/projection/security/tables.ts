// Which rows of the security tables are Neutron's, and which of their fields.
import type { nb } from '@ovnkeeper/ovn';
import type { Entry, TableRule, UnitKey } from '@ovnkeeper/revision-sync';
import { externalId, idOfOvnName, unitKey } from '../../resources/names.js';
import { aclKey, allIpTraffic, priority } from './acl.js';
import { GLOBAL_ROW_KEY } from './global.js';
import { METER_OWNER } from './logging.js';
import { DROP_GROUP, idInName, PVLAN_DROP_GROUP } from './names.js';

const global: TableRule<nb.NBGlobal> = {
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
};

const meter: TableRule<nb.Meter> = {
  key: (row) => row.name,
  unit: (row) => (row.external_ids[externalId.deviceOwner] === METER_OWNER ? 'global' : undefined),
  columns: ['name', 'unit', 'fair'],
  keys: { external_ids: [externalId.deviceOwner] },
};

const meterBand: TableRule<nb.MeterBand> = {
  parent: { table: 'Meter', column: 'bands' },
  key: (_row, parent) => parent?.key,
  unit: (_row, parent) => parent?.unit,
  columns: ['action', 'rate', 'burst_size'],
};

const addressSet: TableRule<nb.AddressSet> = {
  key: (row) => row.name,
  unit(row) {
    const marked = row.external_ids[externalId.addressGroupId];
    return marked === undefined ? undefined : unitKey('addressGroup', idInName(row.name) ?? marked);
  },
  columns: ['name', 'addresses'],
  keys: { external_ids: [externalId.addressGroupId] },
};

const portGroup: TableRule<nb.PortGroup> = {
  key: (row) => row.name,
  unit: unitOfGroup,
  columns: ['name'],
  keys: { external_ids: [externalId.securityGroupId, externalId.networkId] },
};

/** Firewall groups are named like security groups, so that name alone proves nothing. */
function unitOfGroup({ name, external_ids }: nb.PortGroup): UnitKey | undefined {
  if (name === DROP_GROUP || name === PVLAN_DROP_GROUP) return 'global';
  if (/^pvlan_(isolated|promiscuous|community)/.test(name))
    return unitKey('pvlan', idInName(name) ?? external_ids[externalId.networkId] ?? name);
  const marked = external_ids[externalId.securityGroupId];
  return marked === undefined ? undefined : unitKey('securityGroup', idInName(name) ?? marked);
}

const acl: TableRule<nb.ACL> = {
  parent: { table: 'Port_Group', column: 'acls' },
  key: (row, group) => group?.key && aclKey(group.key, row),
  unit: (row, group) => (group?.unit && isNeutronsAcl(row, group) ? group.unit : undefined),
  columns: ['direction', 'priority', 'match', 'action', 'log', 'name', 'severity', 'meter', 'label'],
  keys: { options: ['log-related'], external_ids: [externalId.securityGroupRuleId, externalId.networkId] },
};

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

export const securityTables = {
  NB_Global: global,
  Meter: meter,
  Meter_Band: meterBand,
  Address_Set: addressSet,
  Port_Group: portGroup,
  ACL: acl,
};
