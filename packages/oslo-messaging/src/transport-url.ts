import { unescape } from 'node:querystring';

export interface BrokerAddress {
  hostname: string;
  port: number;
  username: string;
  password: string;
}

export interface TransportUrl {
  brokers: BrokerAddress[];
  virtualHost: string;
  /** Driver options, which take precedence over those of the config file. */
  query: Record<string, string>;
}

const SCHEMES = ['rabbit', 'kombu', 'kombu+rabbit'];
// Also with TLS: oslo.messaging never moves to 5671 by itself.
const DEFAULT_PORT = 5672;

/** Reads `rabbit://USER:PASSWORD@HOST:PORT[,...]/VHOST?OPTION=VALUE`. No error quotes a secret. */
export function parseTransportUrl(url: string): TransportUrl {
  const parts = /^([a-z][a-z0-9+.-]*):\/\/([^/?#]*)\/?([^?#]*)\??([^#]*)/i.exec(url.trim());
  if (!parts) throw new Error('transport_url must look like rabbit://USER:PASSWORD@HOST:PORT/VHOST');
  const [, scheme = '', authority = '', path = '', query = ''] = parts;
  if (!SCHEMES.includes(scheme.toLowerCase())) {
    throw new Error(`transport_url names the driver "${scheme}", and only "rabbit" is supported`);
  }
  if (url.includes('@') && !authority.includes('@')) {
    throw new Error(
      'transport_url has an "@" after its hosts: percent-encode "/", "?" and "#" in a password',
    );
  }
  const hosts = authority.split(',').filter((host) => host.trim() !== '');
  return {
    brokers: (hosts.length > 0 ? hosts : ['localhost']).map(parseBroker),
    virtualHost: unescape(path) || '/',
    query: Object.fromEntries(new URLSearchParams(query)),
  };
}

function parseBroker(text: string, index: number): BrokerAddress {
  const parts = /^(?:([^:]*)(?::(.*))?@)?(?:\[([^\]]+)\]|([^:@[\]\s]+))(?::(\d+))?$/s.exec(text.trim());
  const [, username, password, ipv6, name, port = DEFAULT_PORT] = parts ?? [];
  const hostname = ipv6 ?? name;
  if (!hostname || Number(port) < 1 || Number(port) > 65_535) {
    throw new Error(
      `host ${index + 1} of transport_url is not USER:PASSWORD@HOST:PORT; percent-encode "," in a password`,
    );
  }
  return {
    hostname,
    port: Number(port),
    username: unescape(username || 'guest'),
    password: unescape(password || 'guest'),
  };
}
