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
  default_availability_zones: {
    type: 'list',
    default: [],
    help: 'The zones of networks and routers that have no hints of their own.',
  },
  notify_nova_on_port_status_changes: {
    type: 'boolean',
    default: true,
    help: 'Tell Nova when a port goes up or down.',
  },
  send_events_interval: {
    type: 'integer',
    default: 2,
    min: 1,
    help: 'Seconds between batches of events for Nova.',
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
});

export const ml2Options = inGroup('ml2', {
  mechanism_drivers: { type: 'list', default: [], help: "ML2's mechanism drivers; ovn is among them." },
  extension_drivers: {
    type: 'list',
    default: [],
    help: "ML2's extension drivers, such as port_security, qos and dns.",
  },
  type_drivers: { type: 'list', ignored: true },
  project_network_types: { type: 'list', ignored: true, deprecatedNames: ['tenant_network_types'] },
  overlay_ip_version: { type: 'integer', ignored: true },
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
  firewall_driver: { type: 'string', ignored: true, flags: ['SECURITYGROUP-firewall_driver'] },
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
    help: 'The age in seconds at which a connection is replaced.',
  },
  max_retries: { type: 'integer', default: 10, ignored: true },
  retry_interval: { type: 'integer', ignored: true },
  db_max_retries: { type: 'integer', ignored: true },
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
