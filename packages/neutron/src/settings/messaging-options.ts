import { inGroup } from '@ovnkeeper/oslo-config';

export const rpcOptions = inGroup('DEFAULT', {
  transport_url: {
    type: 'string',
    secret: 'url',
    lazy: true,
    help: 'The message bus: rabbit://USER:PASSWORD@HOST:PORT[,...]/VHOST.',
  },
  control_exchange: { type: 'string', default: 'neutron', help: "The exchange of Neutron's topics." },
  rpc_workers: { type: 'integer', min: 0, help: '0 turns RPC off.' },
});

export const rabbitOptions = inGroup('oslo_messaging_rabbit', {
  ssl: { type: 'boolean', default: false, deprecatedNames: ['rabbit_use_ssl'], help: 'Connect with TLS.' },
  ssl_ca_file: {
    type: 'string',
    default: '',
    deprecatedNames: ['kombu_ssl_ca_certs'],
    help: "The PEM file with the broker's CA.",
  },
  ssl_cert_file: {
    type: 'string',
    default: '',
    deprecatedNames: ['kombu_ssl_certfile'],
    help: "The PEM file with the client's certificate.",
  },
  ssl_key_file: {
    type: 'string',
    default: '',
    deprecatedNames: ['kombu_ssl_keyfile'],
    help: "The PEM file with the client's key.",
  },
  ssl_version: {
    type: 'string',
    default: '',
    deprecatedNames: ['kombu_ssl_version'],
    help: "TLS 1.2 or later is always used. If this is set and ssl_ca_file is not, the broker's certificate is not checked.",
  },
  ssl_enforce_hostname_verification: {
    type: 'boolean',
    default: true,
    help: "Check the broker's name against its certificate. From Neutron 2026.2 it is always checked.",
  },
  rabbit_login_method: {
    type: 'string',
    default: 'AMQPLAIN',
    choices: ['PLAIN', 'AMQPLAIN', 'EXTERNAL', 'RABBIT-CR-DEMO'],
    help: 'The SASL mechanism.',
  },
  amqp_durable_queues: { type: 'boolean', default: false, help: 'Declare durable queues and exchanges.' },
  amqp_auto_delete: {
    type: 'boolean',
    default: false,
    help: 'Declare queues that go with their last consumer.',
  },
  rabbit_ha_queues: { type: 'boolean', default: false, help: 'Ask for mirrored queues.' },
  rabbit_quorum_queue: { type: 'boolean', default: false, help: 'Use quorum queues for topics.' },
  rabbit_transient_quorum_queue: {
    type: 'boolean',
    default: false,
    help: 'Use quorum queues for replies and fanouts.',
  },
  rabbit_stream_fanout: { type: 'boolean', default: false, help: 'Use streams for fanouts.' },
  rabbit_quorum_delivery_limit: {
    type: 'integer',
    default: 0,
    help: 'How often a quorum queue delivers a message; 0 is no limit.',
  },
  rabbit_quorum_max_memory_length: {
    type: 'integer',
    default: 0,
    help: 'The most messages that a quorum queue holds in memory; 0 is no limit.',
  },
  rabbit_quorum_max_memory_bytes: {
    type: 'integer',
    default: 0,
    help: 'The most bytes that a quorum queue holds in memory; 0 is no limit.',
  },
  rabbit_transient_queues_ttl: {
    type: 'integer',
    default: 1800,
    min: 0,
    help: 'Seconds that an unused reply or fanout queue lives.',
  },
  rabbit_qos_prefetch_count: {
    type: 'integer',
    default: 0,
    help: 'The most unacknowledged messages; 0 is no limit.',
  },
  heartbeat_timeout_threshold: {
    type: 'integer',
    default: 60,
    help: 'Seconds of silence after which the broker counts as gone; 0 turns heartbeats off.',
  },
  rabbit_retry_interval: {
    type: 'integer',
    default: 1,
    min: 1,
    help: 'Seconds before the first new try to connect.',
  },
  rabbit_retry_backoff: { type: 'integer', default: 2, min: 0, help: 'Seconds added for each further try.' },
  rabbit_interval_max: {
    type: 'integer',
    default: 30,
    min: 1,
    help: 'The longest pause, in seconds, between tries.',
  },
  kombu_missing_consumer_retry_timeout: {
    type: 'integer',
    default: 60,
    deprecatedNames: ['kombu_reconnect_timeout'],
    help: 'Seconds to keep trying a reply whose queue is missing.',
  },
  enable_cancel_on_failover: {
    type: 'boolean',
    default: false,
    help: 'Have the broker cancel consumers when a queue fails over.',
  },
});
