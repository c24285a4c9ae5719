import { inGroup, listenerOptions, loggingOptions } from '@ovnkeeper/oslo-config';

const general = inGroup('DEFAULT', {
  state_path: {
    type: 'string',
    default: '/var/lib/neutron',
    flags: ['state_path'],
    help: "Holds the haproxy configurations, in ovn-metadata-proxy/. Keep Neutron's value, to adopt its proxies.",
  },
  external_pids: { type: 'string', default: '$state_path/external/pids', help: "Holds haproxy's pid files." },
  agent_down_time: {
    type: 'integer',
    default: 75,
    help: 'A heartbeat is answered within a third of these seconds, but within 3 at least and 10 at most.',
  },
  metadata_proxy_socket: {
    type: 'string',
    default: '$state_path/metadata_proxy',
    help: 'The Unix socket on which haproxy reaches the agent.',
  },
  metadata_proxy_socket_mode: {
    type: 'string',
    default: 'deduce',
    choices: ['deduce', 'user', 'group', 'all'],
    help: 'Who may connect to the socket. deduce picks the narrowest that lets haproxy in.',
  },
  metadata_proxy_user: {
    type: 'string',
    default: '',
    help: "haproxy's user, by name or id; else an id that no account has.",
  },
  metadata_proxy_group: {
    type: 'string',
    default: '',
    help: "haproxy's group, by name or id; else that id, or the agent's with a user.",
  },
  metadata_backlog: { type: 'integer', default: 4096, min: 1, help: "The socket's listen backlog." },
  metadata_workers: {
    type: 'integer',
    min: 0,
    help: 'Has no effect: requests are always served side by side.',
  },
  metadata_proxy_shared_secret: {
    type: 'string',
    default: '',
    secret: true,
    help: 'Signs instance ids. It must equal the option of the same name in the [neutron] section of Nova.',
  },
  nova_metadata_host: { type: 'string', default: '127.0.0.1', help: "The host of Nova's metadata API." },
  nova_metadata_port: { type: 'integer', default: 8775, min: 0, max: 65535, help: 'Its port.' },
  nova_metadata_protocol: {
    type: 'string',
    default: 'http',
    choices: ['http', 'https'],
    help: 'Its scheme.',
  },
  nova_metadata_insecure: { type: 'boolean', default: false, help: 'Accept any certificate from Nova.' },
  auth_ca_cert: { type: 'string', help: "The authorities for Nova's certificate; else the system's." },
  nova_client_cert: { type: 'string', default: '', help: 'A client certificate to show to Nova.' },
  nova_client_priv_key: { type: 'string', default: '', help: 'Its private key.' },
});

const agent = inGroup('agent', {
  extensions: {
    type: 'list',
    default: [],
    help: 'With metadata, register as neutron-ovn-agent; if empty, as neutron-ovn-metadata-agent. Others are refused.',
  },
  check_child_processes_interval: {
    type: 'integer',
    default: 60,
    min: 0,
    help: 'The most seconds until a dead haproxy is noticed; the agent looks every 5 at least. 0 turns this off.',
  },
  check_child_processes_action: {
    type: 'string',
    default: 'respawn',
    choices: ['respawn', 'exit'],
    help: 'What the agent does when a haproxy has died.',
  },
});

const ovn = inGroup('ovn', {
  ovn_sb_connection: {
    type: 'list',
    default: ['tcp:127.0.0.1:6642'],
    itemPattern: '^(tcp|ssl|unix):.+',
    help: 'The southbound database: any cluster members or relays, as tcp:, ssl: or unix: remotes.',
  },
  ovn_sb_private_key: { type: 'string', default: '', help: 'The private key for ssl: remotes.' },
  ovn_sb_certificate: { type: 'string', default: '', help: 'The certificate for ssl: remotes.' },
  ovn_sb_ca_cert: { type: 'string', default: '', help: 'The authority for ssl: remotes.' },
  ovsdb_connection_timeout: {
    type: 'integer',
    default: 180,
    min: 1,
    help: 'Seconds that a southbound transaction may take.',
  },
  ovsdb_probe_interval: {
    type: 'integer',
    default: 60000,
    min: 0,
    help: 'Milliseconds of silence before a database connection is probed. 0 turns probes off.',
  },
});

const ovs = inGroup('ovs', {
  ovsdb_connection: {
    type: 'string',
    help:
      'The local Open vSwitch database. When unset, tcp:127.0.0.1:6640 with the metadata extension, ' +
      'and unix:/usr/local/var/run/openvswitch/db.sock without it.',
  },
  ovsdb_connection_timeout: {
    type: 'integer',
    default: 180,
    min: 1,
    help: 'Seconds that a local transaction may take.',
  },
  ssl_key_file: { type: 'string', help: 'The private key for an ssl: remote.' },
  ssl_cert_file: { type: 'string', help: 'The certificate for an ssl: remote.' },
  ssl_ca_cert_file: { type: 'string', help: 'The authority for an ssl: remote.' },
});

const positive = { type: 'integer', min: 1 } as const;

const rateLimiting = inGroup('metadata_rate_limiting', {
  rate_limit_enabled: {
    type: 'boolean',
    default: false,
    help: 'Answer 429 to an instance that asks too often.',
  },
  ip_versions: { type: 'list', default: ['4'], itemPattern: '^[46]$', help: 'Either 4 or 6.' },
  base_window_duration: { ...positive, default: 10, help: 'The long window, in seconds.' },
  base_query_rate_limit: { ...positive, default: 10, help: 'The requests allowed in the long window.' },
  burst_window_duration: { ...positive, default: 10, help: 'The short window, in seconds.' },
  burst_query_rate_limit: { ...positive, default: 10, help: 'The requests allowed in the short window.' },
});

const haproxy = inGroup('metadata_haproxy', {
  timeout_connect: { ...positive, default: 30, help: 'Seconds for haproxy to reach the agent.' },
  timeout_client: { ...positive, default: 32, help: 'Seconds that an instance may stay silent.' },
  timeout_server: { ...positive, default: 32, help: 'Seconds that Nova may stay silent.' },
  timeout_http_request: { ...positive, default: 30, help: "Seconds for a request's headers to arrive." },
  timeout_http_keep_alive: { ...positive, default: 30, help: 'Seconds that an idle connection is kept.' },
});

/** Every option that the agent reads, for `loadConfig`, `addConfigFlags` and `sampleConfig`. */
export const metadataAgentOptions = {
  ...general,
  ...loggingOptions,
  ...agent,
  ...ovn,
  ...ovs,
  ...rateLimiting,
  ...haproxy,
  ...listenerOptions,
};
