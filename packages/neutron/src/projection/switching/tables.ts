// Which rows of the switching tables are Neutron's, and which of their fields.
import {
  externalId,
  idOfOvnName,
  localnetPortName,
  ovnName,
  sortedBy,
  sortedWords,
  unitKey,
} from '../../resources/names.js';
import { braced, dhcpKey, unbraced } from './dhcp-syntax.js';
import { normalizeAddressEntry } from './port-addresses.js';
import { ownTable, type ValuesOf } from '../../extension/table.js';
import type { nb } from '@ovnkeeper/ovn';
import type { Observed } from '@ovnkeeper/revision-sync';
import { byKind, marked, named } from '../../extension/places.js';

export const switchTable = ownTable('Logical_Switch', {
  key: (row) => row.name,
  unit(row) {
    const id = idOfOvnName(row.name);
    return id && externalId.networkName in row.external_ids ? unitKey('network', id) : undefined;
  },
  placesOfKey: named,
  placesOfUnit: byKind({ network: (id) => named(ovnName(id)) }),
  longLists: ['ports', 'qos_rules'],
  columns: ['name'],
  keys: {
    external_ids: [
      externalId.networkName,
      externalId.mtu,
      externalId.zoneHints,
      externalId.networkType,
      externalId.physicalNetwork,
    ],
    other_config: [
      'mcast_snoop',
      'mcast_flood_unregistered',
      'vlan-passthru',
      'fdb_age_threshold',
      'broadcast-arps-to-all-routers',
    ],
  },
  normalize: {
    'other_config:broadcast-arps-to-all-routers': (text) => text.toLowerCase(),
    [`external_ids:${externalId.zoneHints}`]: sortedBy(','),
  },
  lookup: ['name'],
});

/** `create_port` and `update_port` disagree on whether a router's port has these, and OVN does not read them there. */
export const instanceKeys = [
  'requested-chassis',
  'activation-strategy',
  'virtual-ip',
  'virtual-parents',
  'vtep-physical-switch',
  'vtep-logical-switch',
  'vif-plug-type',
  'vif-plug-mtu-request',
  'vif-plug:representor:pf-mac',
  'vif-plug:representor:vf-num',
  'qos_max_rate',
  'qos_burst',
  'qos_min_rate',
] as const;
const routerKeys = ['router-port', 'nat-addresses', 'exclude-lb-vips-from-garp'] as const;
const localnetKeys = [
  'network_name',
  'mcast_flood',
  'mcast_flood_reports',
  'localnet_learn_fdb',
  'ethtype',
] as const;

export const switchPortTable = ownTable('Logical_Switch_Port', {
  parent: { table: 'Logical_Switch', column: 'ports' },
  key: (row) => row.name,
  unit(row, parent) {
    if (externalId.portName in row.external_ids) return unitKey('port', row.name);
    return row.name.startsWith(localnetPortName('')) ? parent?.unit : undefined;
  },
  placesOfKey: named,
  placesOfUnit: (unit) => [...byKind({ port: named })(unit), { parentUnit: unit }],
  columns: [
    'name',
    'type',
    'addresses',
    'port_security',
    'enabled',
    'parent_name',
    'tag',
    'tag_request',
    'dhcpv4_options',
    'dhcpv6_options',
    'ha_chassis_group',
  ],
  keys: {
    options: [...instanceKeys, ...routerKeys, ...localnetKeys],
    external_ids: [
      externalId.portName,
      externalId.deviceId,
      externalId.deviceOwner,
      externalId.projectId,
      externalId.networkName,
      externalId.cidrs,
      externalId.addressScope4,
      externalId.addressScope6,
      externalId.securityGroupIds,
      externalId.vnicType,
      externalId.portCapabilities,
      externalId.mtu,
      externalId.portSegmentId,
      externalId.portFip,
      externalId.physicalNetwork,
    ],
  },
  reads: ['up'],
  normalize: {
    addresses: normalizeAddressEntry,
    port_security: normalizeAddressEntry,
    [`external_ids:${externalId.cidrs}`]: sortedWords,
    [`external_ids:${externalId.securityGroupIds}`]: sortedWords,
  },
});

export type SwitchPortValues = ValuesOf<typeof switchPortTable>;

export const dhcpTable = ownTable('DHCP_Options', {
  key: ({ external_ids: { subnet_id, port_id } }) => (subnet_id ? dhcpKey(subnet_id, port_id) : undefined),
  unit({ external_ids: { subnet_id, port_id, [externalId.networkId]: networkId } }) {
    // A row of ours that no longer names its subnet is of no use, and the network wants none.
    if (!subnet_id) return networkId ? unitKey('network', networkId) : undefined;
    return port_id ? unitKey('port', port_id) : unitKey('subnet', subnet_id);
  },
  placesOfKey(key) {
    const [subnetId = '', portId] = key.split(' for port ');
    return [portId ? marked('port_id', portId) : marked('subnet_id', subnetId)];
  },
  placesOfUnit: byKind({
    network: (id) => [marked(externalId.networkId, id)],
    subnet: (id) => [marked('subnet_id', id)],
    port: (id) => [marked('port_id', id)],
  }),
  columns: ['cidr', 'options'],
  keys: { external_ids: ['subnet_id', 'port_id', externalId.networkId, externalId.revision] },
  normalize: {
    'options:classless_static_route': (text) => (text.startsWith('{') ? braced(unbraced(text).sort()) : text),
  },
  lookup: ['external_ids:subnet_id', 'external_ids:port_id'],
});

export const dnsTable = ownTable('DNS', {
  key: (row) => row.external_ids.ls_name,
  unit(row) {
    const id = idOfOvnName(row.external_ids.ls_name ?? '');
    return id ? unitKey('dns', id) : undefined;
  },
  placesOfKey: (name) => [marked('ls_name', name)],
  placesOfUnit: byKind({ dns: (id) => [marked('ls_name', ovnName(id))] }),
  columns: ['records'],
  keys: { options: ['ovn-owned'], external_ids: ['ls_name'] },
  normalize: { 'records:*': sortedWords },
  lookup: ['external_ids:ls_name'],
});

export function switchPortOf(
  portId: string,
  { observed }: { observed: Observed },
): nb.LogicalSwitchPort | undefined {
  return observed.find<nb.LogicalSwitchPort>('Logical_Switch_Port', portId)?.row;
}
