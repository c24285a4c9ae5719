import { inGroup } from '@ovnkeeper/oslo-config';

const remotePattern = '^(tcp|ssl|unix):.+';

export const ovnOptions = inGroup('ovn', {
  ovn_nb_connection: {
    type: 'list',
    default: ['tcp:127.0.0.1:6641'],
    itemPattern: remotePattern,
    help: 'The northbound database: each member, as tcp:HOST:PORT, ssl:HOST:PORT or unix:PATH.',
  },
  ovn_nb_private_key: {
    type: 'string',
    default: '',
    help: 'The PEM file with the key for ssl: northbound remotes.',
  },
  ovn_nb_certificate: { type: 'string', default: '', help: "The PEM file with that key's certificate." },
  ovn_nb_ca_cert: {
    type: 'string',
    default: '',
    help: "The PEM file with the CA that signed the northbound servers' certificates.",
  },
  ovn_sb_connection: {
    type: 'list',
    default: ['tcp:127.0.0.1:6642'],
    itemPattern: remotePattern,
    help: 'The southbound database: each member, as tcp:HOST:PORT, ssl:HOST:PORT or unix:PATH.',
  },
  ovn_sb_private_key: {
    type: 'string',
    default: '',
    help: 'The PEM file with the key for ssl: southbound remotes.',
  },
  ovn_sb_certificate: { type: 'string', default: '', help: "The PEM file with that key's certificate." },
  ovn_sb_ca_cert: {
    type: 'string',
    default: '',
    help: "The PEM file with the CA that signed the southbound servers' certificates.",
  },
  ovsdb_connection_timeout: {
    type: 'integer',
    default: 180,
    min: 1,
    help: 'Seconds to wait for an OVN database.',
  },
  ovsdb_retry_max_interval: {
    type: 'integer',
    default: 180,
    min: 1,
    help: 'The longest pause, in seconds, between tries to reconnect.',
  },
  ovsdb_probe_interval: {
    type: 'integer',
    default: 60000,
    min: 0,
    help: 'Milliseconds of silence before a connection is probed; 0 never probes.',
  },
  neutron_sync_mode: {
    type: 'string',
    default: 'log',
    choices: ['off', 'log', 'repair', 'migrate'],
    help: 'What a sync does about differences between Neutron and OVN.',
  },
  ovn_l3_scheduler: {
    type: 'string',
    default: 'leastloaded',
    choices: ['leastloaded', 'chance'],
    help: "How a router's gateway chassis are chosen.",
  },
  enable_distributed_floating_ip: {
    type: 'boolean',
    default: false,
    help: "Serve floating IPs on each port's own chassis, not on the gateway.",
  },
  vhost_sock_dir: {
    type: 'string',
    default: '/var/run/openvswitch',
    help: 'The directory of vhost-user sockets on the hypervisors.',
  },
  ovs_create_tap: {
    type: 'boolean',
    default: true,
    help: "Whether os-vif, and not libvirt, creates a port's tap device.",
  },
  live_migration_activation_strategy: {
    type: 'string',
    default: 'rarp',
    choices: ['rarp', ''],
    help: 'What activates a migrated port on its new host. Empty activates it at once.',
  },
  ovn_metadata_enabled: {
    type: 'boolean',
    default: false,
    help: 'Whether networks get a metadata port and route.',
  },
  dhcp_default_lease_time: {
    type: 'integer',
    default: 43200,
    min: 1,
    help: "Seconds that a lease from OVN's DHCP lasts.",
  },
  dns_servers: {
    type: 'list',
    default: [],
    help: "The resolvers of subnets that name none. Empty means this host's own.",
  },
  dns_records_ovn_owned: {
    type: 'boolean',
    default: false,
    help: 'Whether OVN alone answers for the names that it holds.',
  },
  ovn_dhcp4_global_options: {
    type: 'dict',
    default: {},
    help: 'DHCPv4 options for every subnet, as name:value. An empty value removes the option.',
  },
  ovn_dhcp6_global_options: { type: 'dict', default: {}, help: 'The same for DHCPv6.' },
  disable_ovn_dhcp_for_baremetal_ports: {
    type: 'boolean',
    default: false,
    help: 'Leave bare-metal ports to another DHCP server.',
  },
  localnet_learn_fdb: { type: 'boolean', default: false, help: 'Learn MAC addresses on localnet ports.' },
  fdb_age_threshold: {
    type: 'integer',
    default: 300,
    min: 0,
    help: 'Seconds that a learnt MAC address is kept; 0 is for ever.',
  },
  mac_binding_age_threshold: {
    type: 'integer',
    default: 300,
    min: 0,
    help: "Seconds that a router keeps a neighbour's address; 0 is for ever.",
  },
  broadcast_arps_to_all_routers: {
    type: 'boolean',
    default: true,
    help: 'Flood ARP requests on external networks to every router.',
  },
  ovn_router_indirect_snat: {
    type: 'boolean',
    default: true,
    help: 'Do SNAT for networks behind other routers too.',
  },
  stateless_nat_enabled: { type: 'boolean', default: false, help: 'Use stateless NAT for floating IPs.' },
  logical_switch_per_vlan_segment: {
    type: 'boolean',
    default: false,
    help: 'Give each VLAN segment a switch of its own.',
  },
  ha_failover_strategy: {
    type: 'string',
    default: 'normal',
    choices: ['normal', 'aggressive', 'conservative', 'manual'],
    help: 'How fast a gateway fails over. With manual, the three BFD options decide.',
  },
  bfd_min_rx: {
    type: 'integer',
    default: 1000,
    min: 1,
    help: 'The shortest interval, in milliseconds, at which BFD packets are taken.',
  },
  bfd_min_tx: {
    type: 'integer',
    default: 100,
    min: 1,
    help: 'The shortest interval, in milliseconds, at which BFD packets are sent.',
  },
  bfd_mult: { type: 'integer', default: 3, min: 1, max: 255, help: 'How many BFD packets may be missed.' },
  ovsdb_log_level: { type: 'string', ignored: true },
  ovn_emit_need_to_frag: { type: 'boolean', ignored: true },
});

export const nbGlobalOptions = inGroup('ovn_nb_global', {
  ignore_lsp_down: { type: 'boolean', default: false, help: 'Answer ARP and ND for ports that are down.' },
  fdb_removal_limit: {
    type: 'integer',
    default: 0,
    min: 0,
    help: 'The most aged MAC addresses removed in one transaction; 0 is no limit.',
  },
  mac_binding_removal_limit: {
    type: 'integer',
    default: 0,
    min: 0,
    help: 'The most aged neighbours removed in one transaction; 0 is no limit.',
  },
});

export const ovsOptions = inGroup('ovs', {
  igmp_snooping_enable: {
    type: 'boolean',
    default: false,
    help: 'Send multicast only to ports that asked for it.',
  },
  igmp_flood: { type: 'boolean', default: false, help: 'Send all multicast to the physical network.' },
  igmp_flood_reports: { type: 'boolean', default: true, help: 'Send IGMP reports to the physical network.' },
  igmp_flood_unregistered: {
    type: 'boolean',
    default: false,
    help: 'Flood multicast that no port asked for.',
  },
});
