// Upstream's one-shot tasks, each as the part of a plan that it would have written.
// They run in every sync mode, so they must not add up to a repair.
import { externalId, type Release, type Settings } from '@ovnkeeper/neutron';
import type { Change, UnitKey } from '@ovnkeeper/revision-sync';

export interface Circumstances {
  settings: Settings;
  unit: UnitKey;
  /** Every change that the unit needs. */
  siblings: readonly Change[];
  isBareMetal(unit: UnitKey): boolean;
}

type Task = (change: Change, circumstances: Circumstances) => boolean;

function fields(table: string, ...names: string[]): Task {
  return (change) => change.table === table && change.kind === 'update' && names.includes(change.field);
}

function either(...tasks: Task[]): Task {
  return (change, circumstances) => tasks.some((task) => task(change, circumstances));
}

const id = (key: string): string => `external_ids:${key}`;
const textOf = (change: Change, column: string): string => {
  const value = 'row' in change ? change.row[column] : undefined;
  return typeof value === 'string' ? value : '';
};
const ruleOf = (change: Change): unknown =>
  'row' in change &&
  (change.row.external_ids as Record<string, string> | undefined)?.[externalId.securityGroupRuleId];
const addsAddressGroupRule = (change: Change): boolean =>
  change.table === 'ACL' && change.kind === 'insert' && textOf(change, 'match').includes('$ag_');

/** A limit moves between these and a QoS row, so writing only one side would lift it. */
const qosOptions = fields(
  'Logical_Switch_Port',
  'options:qos_min_rate',
  'options:qos_max_rate',
  'options:qos_burst',
);

const startUp: Record<string, Task> = {
  // What each of upstream's processes does as it starts. The log columns are not its business.
  create_neutron_pg_drop: (change, { unit }) =>
    unit === 'global' &&
    (change.table === 'ACL' || change.table === 'Port_Group') &&
    change.kind === 'insert',
  // Upstream's start-up sync writes these two even in mode log.
  start_up_qos_and_stateless_nat: (change, circumstances) =>
    circumstances.settings.ovn.neutron_sync_mode !== 'off' &&
    (change.table === 'QoS' ||
      qosOptions(change, circumstances) ||
      fields('NAT', 'options:stateless')(change, circumstances)),
};

export function tasksOf(release: Release): Task[] {
  return [...Object.values(startUp), ...release.tasks.flatMap((name) => tasks[name] ?? [])];
}

/** Each release's file says which of them it has. */
export const tasks: Readonly<Record<string, Task>> = {
  update_lrouter_ports_ext_ids_name_prefix: fields('Logical_Router_Port', id(externalId.routerName)),
  check_global_dhcp_opts: (change, circumstances) => {
    const { ovn_dhcp4_global_options: v4, ovn_dhcp6_global_options: v6 } = circumstances.settings.ovn;
    const names = Object.keys({ ...v4, ...v6 }).map((name) => `options:${name}`);
    return fields('DHCP_Options', ...names)(change, circumstances);
  },
  check_for_igmp_snoop_support: fields(
    'Logical_Switch',
    'other_config:mcast_snoop',
    'other_config:mcast_flood_unregistered',
  ),
  check_localnet_port_has_learn_fdb: fields('Logical_Switch_Port', 'options:localnet_learn_fdb'),
  add_provnet_ext_id_to_localnet_ports: fields('Logical_Switch_Port', id(externalId.physicalNetwork)),
  check_redirect_type_router_gateway_ports: fields('Logical_Router_Port', 'options:redirect-type'),
  check_provider_distributed_ports: fields('Logical_Router_Port', 'options:reside-on-redirect-chassis'),
  check_fdb_aging_settings: fields('Logical_Switch', 'other_config:fdb_age_threshold'),
  update_mac_aging_settings: fields('Logical_Router', 'options:mac_binding_age_threshold'),
  check_baremetal_ports_dhcp_options: (change, circumstances) =>
    circumstances.isBareMetal(circumstances.unit) &&
    (change.table === 'DHCP_Options' ||
      fields('Logical_Switch_Port', 'dhcpv4_options', 'dhcpv6_options')(change, circumstances)),
  check_router_default_route_empty_dst_ip: (change) =>
    change.table === 'Logical_Router_Static_Route' &&
    change.kind === 'delete' &&
    textOf(change, 'nexthop') === '',
  check_fair_meter_consistency: ({ table }) => table === 'Meter' || table === 'Meter_Band',
  // Also set_fip_distributed_flag, update_ha_failover, and the limits that the two ageing tasks set.
  configure_nb_global: ({ table }) => table === 'NB_Global',
  set_network_type_and_physnet: fields(
    'Logical_Switch',
    id(externalId.networkType),
    id(externalId.physicalNetwork),
  ),
  check_network_broadcast_arps_to_all_routers: fields(
    'Logical_Switch',
    'other_config:broadcast-arps-to-all-routers',
  ),
  set_ovn_owned_dns_option: fields('DNS', 'options:ovn-owned'),
  remove_stale_dns_records: (change) =>
    change.table === 'DNS' &&
    (change.kind === 'delete' ||
      (change.kind === 'update' && change.field.startsWith('records:') && change.to === null)),
  check_dhcp_options_consistency: fields('DHCP_Options', id(externalId.networkId)),
  update_security_group_with_address_group: either(
    (change) => (change.table === 'Address_Set' && change.kind === 'insert') || addsAddressGroupRule(change),
    (change, { siblings }) =>
      change.table === 'ACL' &&
      change.kind === 'delete' &&
      siblings.some((other) => addsAddressGroupRule(other) && ruleOf(other) === ruleOf(change)),
  ),
  check_pvlan_plugin_status: (change, { unit }) =>
    unit.startsWith('pvlan:') || ('holder' in change && change.holder.key.startsWith('pvlan_')),

  // Those that 2026.2 no longer has.
  check_for_mcast_flood_reports: fields(
    'Logical_Switch_Port',
    'options:mcast_flood_reports',
    'options:mcast_flood',
  ),
  check_router_mac_binding_options: fields(
    'Logical_Router',
    'options:always_learn_from_arp_request',
    'options:dynamic_neigh_routers',
  ),
  update_logical_router_with_gateway_network_id: fields('Logical_Router', id('neutron:gw_network_id')),
  update_port_virtual_type: (change, circumstances) =>
    circumstances.siblings.some(
      (other) => other.kind === 'update' && other.field === 'type' && other.to === 'virtual',
    ) &&
    fields(
      'Logical_Switch_Port',
      'type',
      'options:virtual-ip',
      'options:virtual-parents',
    )(change, circumstances),
  check_port_has_address_scope: fields(
    'Logical_Switch_Port',
    id(externalId.addressScope4),
    id(externalId.addressScope6),
  ),
  add_gw_port_info_to_logical_router_port: fields('Logical_Router_Port', id(externalId.isExternalGateway)),
  add_vnic_type_and_pb_capabilities_to_lsp: fields(
    'Logical_Switch_Port',
    id(externalId.vnicType),
    id(externalId.portCapabilities),
  ),
  update_nat_floating_ip_with_gateway_port_reference: fields('NAT', 'gateway_port'),
  update_router_static_routes: fields('Logical_Router_Static_Route', id(externalId.isStaticRoute)),
  update_qos_fip_rule_priority: fields('QoS', 'priority'),
};
