import { hostname } from 'node:os';
import { inGroup } from '@ovnkeeper/oslo-config';

export const coreOptions = inGroup('DEFAULT', {
  host: {
    type: 'string',
    default: hostname(),
    sampleDefault: 'controller.example',
    help: "This server's name in the hash ring and on the message bus.",
  },
  state_path: {
    type: 'string',
    default: '/var/lib/neutron',
    flags: ['state_path'],
    help: 'Where Neutron keeps its state; other options may say $state_path.',
  },
  core_plugin: { type: 'string', help: "Neutron's core plugin: ml2, or its class path." },
  service_plugins: { type: 'list', default: [], help: "Neutron's service plugins, by alias or class path." },
  ipam_driver: { type: 'string', default: 'internal', help: 'The driver that allocates IP addresses.' },
  base_mac: {
    type: 'string',
    default: 'fa:16:3e:00:00:00',
    help: 'The prefix of generated MAC addresses: three octets, or four if the fourth is not 00.',
  },
  dns_domain: { type: 'string', default: 'openstacklocal', help: "The domain of ports' DNS names." },
  dhcp_lease_duration: {
    type: 'integer',
    default: 86400,
    min: -1,
    help: "Seconds that a DHCP agent's lease lasts; -1 is for ever.",
  },
  global_physnet_mtu: { type: 'integer', default: 1500, help: 'The MTU of the physical network.' },
  default_availability_zones: {
    type: 'list',
    default: [],
    help: 'The zones of networks and routers that have no hints of their own.',
  },
  vlan_transparent: { type: 'boolean', help: 'Whether networks may be VLAN-transparent.' },
  vlan_qinq: { type: 'boolean', help: 'Whether networks may use QinQ.' },
  enable_snat_by_default: { type: 'boolean', default: true, help: 'Whether a new router gateway does SNAT.' },
  enable_default_route_ecmp: {
    type: 'boolean',
    default: false,
    help: 'Whether new routers spread their default route over all gateways.',
  },
  enable_default_route_bfd: {
    type: 'boolean',
    default: false,
    help: 'Whether new routers watch their default routes with BFD.',
  },
  notify_nova_on_port_status_changes: {
    type: 'boolean',
    default: true,
    help: 'Tell Nova when a port goes up or down.',
  },
  notify_nova_on_port_data_changes: {
    type: 'boolean',
    default: true,
    help: "Tell Nova when a port's addresses change.",
  },
  send_events_interval: {
    type: 'integer',
    default: 2,
    min: 1,
    help: 'Seconds between batches of events for Nova.',
  },
  http_retries: {
    type: 'integer',
    default: 3,
    min: 0,
    help: 'How often a request that could not connect is tried again.',
  },
  agent_down_time: {
    type: 'integer',
    default: 75,
    min: 1,
    max: 2147483,
    help: 'Seconds of silence after which an agent counts as dead.',
  },
  enable_new_agents: {
    type: 'boolean',
    default: true,
    help: 'Whether an agent starts enabled when it first reports.',
  },
  enable_traditional_dhcp: { type: 'boolean', default: true, help: 'Whether DHCP agents are served.' },
  dhcp_agent_notification: {
    type: 'boolean',
    default: true,
    help: 'Whether DHCP agents are told of changes.',
  },
  allow_automatic_dhcp_failover: {
    type: 'boolean',
    default: true,
    help: 'Move networks away from dead DHCP agents.',
  },
  network_auto_schedule: { type: 'boolean', default: true, help: 'Give unhosted networks to DHCP agents.' },
  dhcp_agents_per_network: {
    type: 'integer',
    default: 1,
    min: 1,
    help: 'How many DHCP agents host a network.',
  },
  dhcp_load_type: {
    type: 'string',
    default: 'networks',
    choices: ['networks', 'subnets', 'ports'],
    help: "What a DHCP agent's load counts.",
  },
  enable_services_on_agents_with_admin_state_down: {
    type: 'boolean',
    default: false,
    help: 'Whether a disabled agent keeps its services.',
  },
  periodic_interval: { type: 'integer', default: 40, min: 1, help: 'Seconds between periodic tasks.' },
  periodic_fuzzy_delay: {
    type: 'integer',
    default: 5,
    min: 0,
    help: 'The longest random delay, in seconds, before the first periodic task.',
  },
});

export const ml2Options = inGroup('ml2', {
  mechanism_drivers: { type: 'list', default: [], help: "ML2's mechanism drivers; ovn is among them." },
  extension_drivers: {
    type: 'list',
    default: [],
    help: "ML2's extension drivers, such as port_security, qos and dns.",
  },
  type_drivers: {
    type: 'list',
    default: ['local', 'flat', 'vlan', 'gre', 'vxlan', 'geneve'],
    help: 'The network types in use.',
  },
  project_network_types: {
    type: 'list',
    default: ['local'],
    deprecatedNames: ['tenant_network_types'],
    help: "The types of projects' own networks.",
  },
  overlay_ip_version: {
    type: 'integer',
    default: 4,
    min: 4,
    max: 6,
    help: 'The IP version of tunnel endpoints: 4 or 6.',
  },
  tunnelled_network_rp_name: {
    type: 'string',
    default: 'rp_tunnelled',
    help: "The name that stands for tunnelled networks in a chassis' bandwidths.",
  },
  path_mtu: { type: 'integer', ignored: true },
  physical_network_mtus: { type: 'string', ignored: true },
  external_network_type: { type: 'string', ignored: true },
});

export const securityGroupOptions = inGroup('securitygroup', {
  enable_security_group: {
    type: 'boolean',
    default: true,
    flags: ['SECURITYGROUP-enable_security_group'],
    help: 'Whether security groups filter ports.',
  },
  firewall_driver: {
    type: 'string',
    flags: ['SECURITYGROUP-firewall_driver'],
    help: "The agents' firewall driver.",
  },
  enable_ipset: { type: 'boolean', ignored: true, flags: ['SECURITYGROUP-enable_ipset'] },
  permitted_ethertypes: { type: 'list', ignored: true, flags: ['SECURITYGROUP-permitted_ethertypes'] },
});

export const networkLogOptions = inGroup('network_log', {
  rate_limit: { type: 'integer', default: 100, min: 100, help: 'The most packets logged each second.' },
  burst_limit: { type: 'integer', default: 25, min: 25, help: 'The most packets logged in a burst.' },
  local_output_log_base: { type: 'string', help: 'Where agents write packet logs.' },
});

export const quotaOptions = inGroup('quotas', {
  quota_driver: {
    type: 'string',
    default: 'neutron.db.quota.driver_nolock.DbQuotaNoLockDriver',
    help: 'The quota driver, which decides whether expired reservations are cleared.',
  },
});

export const providerOptions = inGroup('service_providers', {
  service_provider: {
    type: 'multi',
    default: [],
    help: 'A provider of a service, as TYPE:NAME:DRIVER[:default].',
  },
});

export const databaseOptions = inGroup('database', {
  connection: {
    type: 'string',
    secret: 'url',
    help: "The URL of Neutron's database: mysql+pymysql://USER:PASSWORD@HOST/DATABASE.",
  },
  connection_parameters: {
    type: 'string',
    default: '',
    secret: true,
    help: "More of the URL's query, as name=value&name=value.",
  },
  mysql_sql_mode: {
    type: 'string',
    default: 'TRADITIONAL',
    help: "The session's SQL mode. Empty keeps the server's.",
  },
  mysql_wsrep_sync_wait: { type: 'integer', help: "Galera's causality checks for the session." },
  max_pool_size: { type: 'integer', default: 5, help: 'Connections that are kept open.' },
  max_overflow: {
    type: 'integer',
    default: 50,
    help: 'Connections that may be opened beyond max_pool_size.',
  },
  connection_recycle_time: {
    type: 'integer',
    default: 3600,
    help: 'Seconds after which an idle connection is closed.',
  },
  max_retries: {
    type: 'integer',
    default: 10,
    help: 'How often a daemon tries to connect at start; -1 is for ever.',
  },
  retry_interval: { type: 'integer', default: 10, help: 'Seconds between those tries.' },
  db_max_retries: {
    type: 'integer',
    default: 20,
    help: 'How often a write is tried again after a deadlock.',
  },
  slave_connection: { type: 'string', ignored: true, secret: 'url' },
  asyncio_connection: { type: 'string', ignored: true, secret: 'url' },
  asyncio_slave_connection: { type: 'string', ignored: true, secret: 'url' },
  sqlite_synchronous: { type: 'boolean', ignored: true },
  backend: { type: 'string', ignored: true },
  synchronous_reader: { type: 'boolean', ignored: true },
  connection_debug: { type: 'integer', ignored: true },
  connection_trace: { type: 'boolean', ignored: true },
  pool_timeout: { type: 'integer', ignored: true },
  use_db_reconnect: { type: 'boolean', ignored: true },
  db_retry_interval: { type: 'integer', ignored: true },
  db_inc_retry_interval: { type: 'boolean', ignored: true },
  db_max_retry_interval: { type: 'integer', ignored: true },
});

export const sriovOptions = inGroup('sriov_driver', {
  vnic_type_prohibit_list: {
    type: 'list',
    default: [],
    help: 'VNIC types that the SR-IOV driver does not offer.',
  },
});
