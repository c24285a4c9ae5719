/** The options of `[oslo_messaging_rabbit]`, with their usual meanings. Times are in seconds. */
export interface RabbitOptions {
  amqp_durable_queues: boolean;
  amqp_auto_delete: boolean;
  rabbit_ha_queues: boolean;
  rabbit_quorum_queue: boolean;
  rabbit_transient_quorum_queue: boolean;
  rabbit_stream_fanout: boolean;
  rabbit_quorum_delivery_limit: number;
  rabbit_quorum_max_memory_length: number;
  rabbit_quorum_max_memory_bytes: number;
  rabbit_transient_queues_ttl: number;
  rabbit_qos_prefetch_count: number;
  rabbit_login_method: string;
  rabbit_retry_interval: number;
  rabbit_retry_backoff: number;
  rabbit_interval_max: number;
  kombu_missing_consumer_retry_timeout: number;
  enable_cancel_on_failover: boolean;
  heartbeat_timeout_threshold: number;
  ssl: boolean;
  ssl_ca_file: string;
  ssl_cert_file: string;
  ssl_key_file: string;
  ssl_enforce_hostname_verification: boolean;
  ssl_version?: string;
}

const defaults: RabbitOptions = {
  amqp_durable_queues: false,
  amqp_auto_delete: false,
  rabbit_ha_queues: false,
  rabbit_quorum_queue: false,
  rabbit_transient_quorum_queue: false,
  rabbit_stream_fanout: false,
  rabbit_quorum_delivery_limit: 0,
  rabbit_quorum_max_memory_length: 0,
  rabbit_quorum_max_memory_bytes: 0,
  rabbit_transient_queues_ttl: 1800,
  rabbit_qos_prefetch_count: 0,
  rabbit_login_method: 'AMQPLAIN',
  rabbit_retry_interval: 1,
  rabbit_retry_backoff: 2,
  rabbit_interval_max: 30,
  kombu_missing_consumer_retry_timeout: 60,
  enable_cancel_on_failover: false,
  heartbeat_timeout_threshold: 60,
  ssl: false,
  ssl_ca_file: '',
  ssl_cert_file: '',
  ssl_key_file: '',
  ssl_enforce_hostname_verification: true,
  ssl_version: '',
};

/** The URL's query wins over the given options, and those over the defaults. */
export function resolveOptions(given: Partial<RabbitOptions>, query: Record<string, string>): RabbitOptions {
  const entries = Object.entries(defaults).map(([name, fallback]): [string, unknown] => {
    const text = query[name];
    const value = text ? parseAs(typeof fallback, name, text) : given[name as keyof RabbitOptions];
    return [name, value ?? fallback];
  });
  const options = { ...defaults, ...Object.fromEntries(entries) };
  if (options.rabbit_quorum_queue && options.rabbit_ha_queues) {
    throw new Error('rabbit_quorum_queue and rabbit_ha_queues exclude each other: turn one off');
  }
  if (!['AMQPLAIN', 'PLAIN', 'EXTERNAL'].includes(options.rabbit_login_method)) {
    throw new Error(`rabbit_login_method ${options.rabbit_login_method} is not supported`);
  }
  return options;
}

function parseAs(type: string, name: string, text: string): string | number | boolean {
  if (type === 'string') return text;
  if (type === 'number' && /^\d+$/.test(text)) return Number(text);
  if (type === 'boolean' && /^(true|yes|on|1)$/i.test(text)) return true;
  if (type === 'boolean' && /^(false|no|off|0)$/i.test(text)) return false;
  throw new Error(`${name} in the query of transport_url must be a ${type}, not "${text}"`);
}
