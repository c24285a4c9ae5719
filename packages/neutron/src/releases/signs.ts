// Rows by which the northbound database tells which code has written it.
import type { Northbound } from '@ovnkeeper/ovn';
import type { Row, Where } from '@ovnkeeper/ovsdb';
import type { Entry } from '@ovnkeeper/revision-sync';
import { Address4 } from 'ip-address';
import { isSetByOperator } from '../settings/settings.js';
import type { Writer } from './releases.js';
import { emitsNeedToFrag } from './settings-of.js';

export interface Rows {
  /** As `Observed.search`. Rows that are alike in the `distinct` columns may count as one. */
  search<R>(
    table: string,
    keysOf: (row: R) => Iterable<string>,
    value: string,
    within?: readonly Where[],
    distinct?: readonly string[],
  ): Pick<Entry<R>, 'row'>[];
}

type Age = 'old' | 'new';

export interface Sign {
  /** The old form, for people. */
  readonly what: string;
  /** Whether a release writes the new form. */
  isNew(this: void, writer: Writer): boolean;
  /** A task of the maintenance worker converts it. So it shows who runs, where the others show who once ran. */
  readonly isConverted?: true;
  /** Rows in the new form are few among those that look old. */
  readonly isRare?: true;
  /** It also comes of an old OVS library, so all such signs count as one. */
  readonly isUuid?: true;
  /** No damage gives several rows this form, so they need no second sign. */
  readonly isSure?: true;
  /** What other rows must show before one counts as old. */
  readonly isBorneOut?: (row: never, rows: Rows) => boolean;
  /** Where all rows of an age are, if not anywhere in the table. */
  readonly within?: Partial<Record<Age, readonly Where[]>>;
  /** All that it reads, where many rows are alike in that, and two old rows say as much as many. */
  readonly distinct?: readonly string[];
  readonly table: string;
  ages(this: void, row: never): Age[];
}

function sign<Table extends keyof Northbound>(
  table: Table,
  facts: Omit<Sign, 'table' | 'ages'>,
  ageOf: (row: Northbound[Table]) => Age | false | undefined | '',
): Sign {
  const ages = (row: Northbound[Table]): Age[] => {
    const age = ageOf(row);
    return age ? [age] : [];
  };
  return { ...facts, table, ages };
}

type Marked = { external_ids: Readonly<Record<string, string>> };

const id = (row: Marked, key: string): string | undefined => row.external_ids[`neutron:${key}`];
const has = (row: Marked, key: string): boolean => id(row, key) !== undefined;
const newIf = (isNew: unknown): Age => (isNew ? 'new' : 'old');
const isConverted = true;

const where = (...conditions: Where): Where[] => [conditions];
const ofType = (type: string, ...more: Where): Where[] => where(['type', '==', type], ...more);
const atPriority = (priority: number): Where[] => where(['priority', '==', priority]);
const withOption = (key: string, value: string): Where[] => where(['options', 'includes', { [key]: value }]);
const either = (places: Where[]): Record<Age, Where[]> => ({ old: places, new: places });
const snatPlaces = { old: ofType('snat', ['logical_ip', '!=', '0.0.0.0/0']), new: ofType('snat') };

const snatAge = (row: Northbound['NAT']): Age | false =>
  row.type === 'snat' && newIf(row.logical_ip === '0.0.0.0/0');

function subnetsOf({ networks }: Northbound['Logical_Router_Port']): string[] {
  return networks
    .filter((network) => Address4.isValid(network))
    .map((network) => new Address4(network))
    .map((network) => network.startAddress().correctForm() + network.subnet);
}

export const signs: readonly Sign[] = [
  sign(
    'ACL',
    {
      what: 'the common drop at priority 1001',
      isNew: (w) => w.traits.groupsLogDrops,
      isConverted,
      within: { old: atPriority(1001), new: atPriority(1000) },
    },
    (row) =>
      row.match.endsWith('@neutron_pg_drop && ip') && ({ 1000: 'new', 1001: 'old' } as const)[row.priority],
  ),
  sign(
    'Logical_Switch_Port',
    {
      what: 'localnet ports without their physnet',
      isNew: (w) => w.traits.localnetPhysnetKey,
      isConverted,
      within: either(ofType('localnet')),
    },
    (row) =>
      row.type === 'localnet' &&
      row.name.startsWith('provnet-') &&
      newIf(has(row, 'provnet-physical-network')),
  ),
  sign(
    'Logical_Switch_Port',
    {
      what: 'metadata ports without an MTU',
      isNew: (w) => w.traits.localPortMtu,
      within: {
        old: ofType('localport', ['external_ids', 'includes', { 'neutron:mtu': '' }]),
        new: ofType('localport'),
      },
    },
    (row) => row.type === 'localport' && has(row, 'mtu') && newIf(id(row, 'mtu')),
  ),
  sign(
    'Logical_Switch_Port',
    {
      what: 'VLAN tags without tag_request',
      isNew: (w) => w.traits.tagRequest,
      within: {
        old: where(['tag', '!=', undefined], ['tag_request', '==', undefined]),
        new: where(['tag_request', '!=', undefined]),
      },
    },
    ({ tag, tag_request }) =>
      tag !== undefined && (tag_request === undefined ? 'old' : tag_request === tag && 'new'),
  ),
  sign(
    'Logical_Router_Port',
    {
      what: 'Gateway_Chassis lists',
      isNew: (w) => w.traits.gatewayGroups,
      within: {
        old: where(['gateway_chassis', '!=', []]),
        new: where(['ha_chassis_group', '!=', undefined]),
      },
    },
    (row) =>
      has(row, 'router_name') && (row.ha_chassis_group ? 'new' : row.gateway_chassis?.length > 0 && 'old'),
  ),
  sign(
    'NAT',
    {
      what: 'SNAT for each subnet',
      isNew: (w) => w.settings.ovn.ovn_router_indirect_snat,
      within: snatPlaces,
    },
    snatAge,
  ),
  // With the sign above, this makes two: SNAT must not widen where nothing else shows an upgrade.
  sign(
    'NAT',
    {
      what: 'SNAT that the new default would widen',
      isNew: ({ settings }) =>
        settings.ovn.ovn_router_indirect_snat &&
        !isSetByOperator(settings, 'ovn', 'ovn_router_indirect_snat'),
      within: snatPlaces,
      isBorneOut: (row: Northbound['NAT'], rows) =>
        rows.search('Logical_Router_Port', subnetsOf, row.logical_ip).length > 0,
    },
    snatAge,
  ),
  sign(
    'NAT',
    { what: 'floating IPs with random UUIDs', isNew: (w) => w.traits.floatingIpUuids, isUuid: true },
    (row) => has(row, 'fip_id') && newIf(row._uuid === id(row, 'fip_id')),
  ),

  sign(
    'Logical_Router',
    {
      what: 'neighbours that age',
      isNew: (w) => w.settings.ovn.mac_binding_age_threshold === 0,
      within: {
        old: withOption('mac_binding_age_threshold', '300'),
        new: withOption('mac_binding_age_threshold', '0'),
      },
    },
    (row) =>
      has(row, 'router_name') &&
      ({ 0: 'new', 300: 'old' } as const)[row.options.mac_binding_age_threshold ?? ''],
  ),
  sign(
    'NB_Global',
    { what: 'no BFD options', isNew: (w) => w.traits.bfdOptions, isConverted },
    ({ options }) => 'ignore_lsp_down' in options && newIf(options['bfd-mult'] ?? options['bfd-min-rx']),
  ),
  sign(
    'DHCP_Options',
    { what: 'DHCP rows without their network', isNew: (w) => w.traits.dhcpNetworkKey, isConverted },
    (row) => 'subnet_id' in row.external_ids && newIf(has(row, 'network_id')),
  ),
  sign(
    'HA_Chassis_Group',
    {
      what: "networks' groups apart from their routers",
      isNew: (w) => w.traits.networksFollowRouters,
      isSure: true,
    },
    (row) =>
      has(row, 'network_id') ? 'new' : has(row, 'availability_zone_hints') && !has(row, 'router_id') && 'old',
  ),

  sign(
    'Logical_Router_Port',
    { what: "bare ids as routers' names", isNew: (w) => w.traits.prefixedRouterName, isConverted },
    (row) => has(row, 'router_name') && newIf(id(row, 'router_name')?.startsWith('neutron-')),
  ),
  sign(
    'NAT',
    {
      what: 'floating IPs without the stateless option',
      isNew: (w) => w.traits.statelessOption,
      isConverted,
    },
    (row) => has(row, 'fip_id') && newIf(row.options.stateless),
  ),
  sign(
    'Logical_Switch',
    { what: 'switches with random UUIDs', isNew: (w) => w.traits.switchUuids, isUuid: true },
    (row) => has(row, 'network_name') && newIf(row.name === `neutron-${row._uuid}`),
  ),

  sign(
    'QoS',
    {
      what: "floating IPs' QoS at priority 2002",
      isNew: (w) => w.traits.floatingQosPriority > 2002,
      within: { old: atPriority(2002), new: atPriority(2003) },
      isConverted,
    },
    (row) => has(row, 'fip_id') && ({ 2002: 'old', 2003: 'new' } as const)[row.priority],
  ),
  sign(
    'Logical_Switch_Port',
    {
      what: 'bandwidth limits as port options',
      isNew: (w) => w.traits.portQos === 'guarantee-in-options',
      within: { old: where(['type', '!=', 'router']), new: [] },
      distinct: ['type', 'options'],
    },
    ({ type, options }) => type !== 'router' && options.qos_max_rate && !options.qos_min_rate && 'old',
  ),
  sign(
    'DNS',
    { what: 'DNS rows without ovn-owned', isNew: (w) => w.traits.dnsOwnedOption, isConverted, isRare: true },
    (row) => 'ls_name' in row.external_ids && row.options && newIf(row.options['ovn-owned']),
  ),
  sign(
    'Logical_Router_Port',
    {
      what: 'gateways without an MTU',
      isNew: emitsNeedToFrag,
      within: either(where(['external_ids', 'includes', { 'neutron:is_ext_gw': 'True' }])),
      isConverted,
      isRare: true,
    },
    (row) => id(row, 'is_ext_gw') === 'True' && newIf(row.options.gateway_mtu),
  ),

  sign(
    'Logical_Router_Static_Route',
    { what: 'unmarked routes', isNew: (w) => w.traits.routeMarker, isConverted },
    (row) => has(row, 'is_ext_gw') && newIf(has(row, 'is_static_route')),
  ),
  sign(
    'Logical_Switch',
    {
      what: 'no option for broadcast ARP',
      isNew: (w) => w.traits.broadcastArpsOption,
      isConverted,
      isRare: true,
    },
    ({ other_config: config }) =>
      'broadcast-arps-to-all-routers' in config ? 'new' : config.fdb_age_threshold && 'old',
  ),
  sign(
    'Address_Set',
    { what: 'no address sets', isNew: (w) => w.traits.addressSets, within: { old: [] } },
    (row) => has(row, 'address_group_id') && 'new',
  ),
  sign(
    'Logical_Switch',
    { what: 'switches without their type', isNew: (w) => w.traits.networkTypeKey, isConverted },
    (row) => has(row, 'network_name') && newIf(has(row, 'provnet-network-type')),
  ),

  sign(
    'Logical_Switch_Port',
    {
      what: 'ports without their VNIC type',
      isNew: (w) => w.traits.portDetailKeys,
      isConverted,
      within: {
        old: where([
          'external_ids',
          'excludes',
          { 'neutron:vnic_type': 'normal', 'neutron:port_capabilities': '' },
        ]),
      },
    },
    (row) => has(row, 'port_name') && newIf(has(row, 'vnic_type') || has(row, 'port_capabilities')),
  ),
  sign(
    'Logical_Router_Port',
    { what: 'unmarked gateway ports', isNew: (w) => w.traits.gatewayPortMarker, isConverted },
    (row) => has(row, 'router_name') && newIf(has(row, 'is_ext_gw')),
  ),
  sign(
    'Logical_Switch_Port',
    {
      what: 'an empty requested-chassis',
      isNew: (w) => !w.traits.chassisOnEveryPort,
      isSure: true,
      within: { old: withOption('requested-chassis', ''), new: [] },
    },
    (row) => row.options['requested-chassis'] === '' && 'old',
  ),
];

/** What the signs read, for a replica that is not the model's. */
export const signColumns = {
  ACL: ['match', 'priority'],
  Address_Set: ['external_ids'],
  DHCP_Options: ['external_ids'],
  DNS: ['external_ids', 'options'],
  HA_Chassis_Group: ['external_ids'],
  Logical_Router: ['external_ids', 'options'],
  Logical_Router_Port: ['external_ids', 'options', 'networks', 'gateway_chassis', 'ha_chassis_group'],
  Logical_Router_Static_Route: ['external_ids'],
  Logical_Switch: ['name', 'external_ids', 'other_config'],
  Logical_Switch_Port: ['name', 'type', 'tag', 'tag_request', 'options', 'external_ids'],
  NAT: ['type', 'logical_ip', 'options', 'external_ids'],
  NB_Global: ['options'],
  Port_Group: ['name', 'external_ids'],
  QoS: ['priority', 'external_ids'],
} as const;

/** Rows that we insert have UUIDs of version 8, and prove nothing of Python with `byPython`. */
export function countRows(
  rows: Rows,
  { table, ages, within, distinct, isBorneOut }: Sign,
  age: Age,
  byPython = false,
): number {
  const search = (places?: readonly Where[], columns?: readonly string[]): Pick<Entry<Row>, 'row'>[] =>
    // A row is listed once for each of its parents, one after the other.
    rows
      .search(table, ages as (row: Row) => Age[], age, places, columns)
      .filter(({ row }, at, all) => row !== all[at - 1]?.row);
  let found = search(within?.[age], distinct);
  // A lone row may be damage, so it must not stand for several that are alike.
  if (distinct && found.length === 1)
    found = search(found.map(({ row }) => distinct.map((column) => [column, '==', row[column]])));
  if (isBorneOut && age === 'old') return found.filter(({ row }) => isBorneOut(row as never, rows)).length;
  return byPython ? found.filter(({ row }) => row._uuid[14] !== '8').length : found.length;
}

const everyRow = (row: Marked & { name: string }): string[] =>
  has(row, 'network_name') || row.name === 'neutron_pg_drop' ? [''] : [];

/** No Neutron has started on this database, or it was lost. */
export function isBlank(rows: Rows): boolean {
  const dropGroup = where(['name', '==', 'neutron_pg_drop']);
  if (rows.search('Port_Group', everyRow, '', dropGroup).length > 0) return false;
  return ['Port_Group', 'Logical_Switch'].every((table) => rows.search(table, everyRow, '').length === 0);
}
