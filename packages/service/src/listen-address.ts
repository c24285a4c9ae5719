import { ConfigError } from '@ovnkeeper/oslo-config';

export interface ListenAddress {
  readonly host: string;
  readonly port: number;
}

/** `9696`, `HOST:9696` or `[::1]:9696`. Without a host it is loopback. */
export function parseListenAddress(text: string): ListenAddress {
  const [, ipv6, host, port] = /^(?:(?:\[(.+)\]|([^:\s]*)):)?(\d+)$/.exec(text.trim()) ?? [];
  if (port === undefined || Number(port) > 65535) {
    throw new ConfigError(`[ovnkeeper] listen must be PORT or HOST:PORT (found ${JSON.stringify(text)})`);
  }
  return { host: ipv6 ?? (host || '127.0.0.1'), port: Number(port) };
}

export function addressUrl({ host, port }: ListenAddress): string {
  return `http://${host.includes(':') ? `[${host}]` : host}:${port}`;
}
