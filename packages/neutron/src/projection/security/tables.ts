// Which rows of the security tables are Neutron's, and which of their fields.
import type { nb } from '@ovnkeeper/ovn';
import { ref, type DesiredRow, type Entry, type UnitKey } from '@ovnkeeper/revision-sync';
import { externalId, idOfOvnName, unitKey } from '../../resources/names.js';
import { aclKey, allIpTraffic, priority, type AclIdentity } from './acl.js';
import { addressSetName, DROP_GROUP, idInName, portGroupName, PVLAN_DROP_GROUP } from './names.js';
import { ownTable, type ValuesOf } from '../../extension/table.js';
import { byKind, EVERY_ROW, marked, named, underParent } from '../../extension/places.js';

export const GLOBAL_ROW_KEY = 'global';
export const METER_OWNER = 'logging-plugin';

export const globalTable = ownTable('NB_Global', {
  key: () => GLOBAL_ROW_KEY,
  unit: () => 'global',
  placesOfKey: () => [EVERY_ROW],
  placesOfUnit: byKind({ global: () => [EVERY_ROW] }),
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
  placesOfKey: named,
  placesOfUnit: byKind({ global: () => [marked(externalId.deviceOwner, METER_OWNER)] }),
  columns: ['name', 'unit', 'fair'],
  keys: { external_ids: [externalId.deviceOwner] },
});

export const meterBandTable = ownTable('Meter_Band', {
  parent: { table: 'Meter', column: 'bands' },
  key: (_row, parent) => parent?.key,
  unit: (_row, parent) => parent?.unit,
  ...underParent,
  placesOfKey: (parentKey) => [{ parentKey }],
  columns: ['action', 'rate', 'burst_size'],
});

const isSpelledId = (id: string): boolean => idInName(`_${id.replaceAll('-', '_')}`) === id;
const groupNamesOf = (id: string): string[] => (isSpelledId(id) ? [portGroupName(id)] : []);
const setNamesOf = (id: string): string[] =>
  isSpelledId(id) ? [addressSetName(id, 'ip4'), addressSetName(id, 'ip6')] : [];

/** The resource that has this very name. It counts before the marker, which may be damaged. */
function ownerOf(name: string, namesOf: (id: string) => string[]): string | undefined {
  const id = idInName(name);
  return id && namesOf(id).includes(name) ? id : undefined;
}

export const addressSetTable = ownTable('Address_Set', {
  key: (row) => row.name,
  unit(row) {
    const mark = row.external_ids[externalId.addressGroupId];
    return mark === undefined ? undefined : unitKey('addressGroup', ownerOf(row.name, setNamesOf) ?? mark);
  },
  placesOfKey: named,
  placesOfUnit: byKind({
    addressGroup: (id) => [...named(...setNamesOf(id)), marked(externalId.addressGroupId, id)],
  }),
  columns: ['name', 'addresses'],
  keys: { external_ids: [externalId.addressGroupId] },
});

export const portGroupTable = ownTable('Port_Group', {
  key: (row) => row.name,
  unit: unitOfGroup,
  placesOfKey: named,
  placesOfUnit: byKind({
    global: () => named(DROP_GROUP, PVLAN_DROP_GROUP),
    pvlan: () => [EVERY_ROW],
    securityGroup: (id) => [...named(...groupNamesOf(id)), marked(externalId.securityGroupId, id)],
  }),
  longLists: ['ports'],
  columns: ['name'],
  keys: { external_ids: [externalId.securityGroupId, externalId.networkId] },
});

/** Firewall groups are named like security groups, so that name alone proves nothing. */
function unitOfGroup({ name, external_ids }: nb.PortGroup): UnitKey | undefined {
  if (name === DROP_GROUP || name === PVLAN_DROP_GROUP) return 'global';
  if (/^pvlan_(isolated|promiscuous|community)/.test(name))
    return unitKey('pvlan', idInName(name) ?? external_ids[externalId.networkId] ?? name);
  const mark = external_ids[externalId.securityGroupId];
  return mark === undefined ? undefined : unitKey('securityGroup', ownerOf(name, groupNamesOf) ?? mark);
}

export const aclTable = ownTable('ACL', {
  parent: { table: 'Port_Group', column: 'acls' },
  key: (row, group) => group?.key && aclKey(group.key, row),
  unit: (row, group) => (group?.unit && isNeutronsAcl(row, group) ? group.unit : undefined),
  ...underParent,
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
