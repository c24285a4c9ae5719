import { resolve } from 'node:path';
import { METADATA_IPV4, METADATA_IPV6, vethNames } from './names.js';
import type { ProxyAccount } from './proxy-account.js';
import type { MetadataAgentSettings } from './settings.js';

export interface HaproxyInput {
  network: { id: string; ipv6: boolean };
  settings: MetadataAgentSettings;
  account: ProxyAccount;
  /** Where requests go; `metadata_proxy_socket` by default. */
  socket?: string | undefined;
  pidFile: string;
}

type RateLimits = MetadataAgentSettings['metadata_rate_limiting'];

// Otherwise most of haproxy's start goes to reading the system's CAs, for an HTTP client that is never used.
const SKIP_AUTHORITIES = [
  '.if version_atleast(2.6)',
  '.if feature(OPENSSL)',
  'httpclient.ssl.verify none',
  '.endif',
  '.endif',
];

/** The directives and their order are those of Neutron's agent, which lets `isEquivalent` adopt its proxies. */
export function haproxyConfig({ network, settings, account, socket, pidFile }: HaproxyInput): string {
  const { DEFAULT: general, metadata_haproxy: timeouts, metadata_rate_limiting: limits } = settings;
  const { user, group } = account;
  const limited = isRateLimited(limits);

  return [
    '# Written by ovnkeeper-metadata-agent, format 1. Edits are overwritten.\n',
    section('global', [
      `log /dev/log local0 ${general.debug ? 'debug' : 'info'}`,
      `log-tag haproxy-metadata-proxy-${network.id}`,
      user.name === undefined ? `uid ${user.id}` : `user ${quoted(user.name)}`,
      group.name === undefined ? `gid ${group.id}` : `group ${quoted(group.name)}`,
      'maxconn 1024',
      'nbthread 2',
      `pidfile ${quoted(pidFile)}`,
      'daemon',
      ...SKIP_AUTHORITIES,
    ]),
    section('defaults', [
      'log global',
      'mode http',
      ...['httplog', 'dontlognull', 'http-server-close', 'forwardfor'].map((name) => `option ${name}`),
      'retries 3',
      `timeout http-request ${timeouts.timeout_http_request}s`,
      `timeout connect ${timeouts.timeout_connect}s`,
      `timeout client ${timeouts.timeout_client}s`,
      `timeout server ${timeouts.timeout_server}s`,
      `timeout http-keep-alive ${timeouts.timeout_http_keep_alive}s`,
    ]),
    ...(limited ? rateTables(limits) : []),
    section('listen listener', [
      `bind ${METADATA_IPV4}:80`,
      ...(network.ipv6 ? [`bind [${METADATA_IPV6}]:80 interface ${vethNames(network.id).inner}`] : []),
      ...(limited ? rateRules(limits) : []),
      `server metadata ${quoted(resolve(socket ?? general.metadata_proxy_socket))}`,
      'http-request del-header X-Forwarded-For',
      `http-request set-header X-OVN-Network-ID ${network.id}`,
    ]),
  ].join('\n');
}

/** Neutron's agent limits nothing unless exactly one IP version is named, and instances may rely on that. */
export function isRateLimited(limits: RateLimits): boolean {
  return limits.rate_limit_enabled && limits.ip_versions.length === 1;
}

const WINDOWS = ['base', 'burst'] as const;

function rateTables(limits: RateLimits): string[] {
  const type = limits.ip_versions[0] === '6' ? 'ipv6' : 'ip';
  const expiry = Math.max(limits.base_window_duration, limits.burst_window_duration);
  return WINDOWS.map((window) =>
    section(`backend ${window}_rate_limiter`, [
      `stick-table type ${type} size 10k expire ${expiry}s store http_req_rate(${limits[`${window}_window_duration`]}s)`,
    ]),
  );
}

function rateRules(limits: RateLimits): string[] {
  return [
    ...WINDOWS.map((window, counter) => `http-request track-sc${counter} src table ${window}_rate_limiter`),
    ...WINDOWS.map((window) => {
      const exceeded = `src_http_req_rate(${window}_rate_limiter) gt ${limits[`${window}_query_rate_limit`]}`;
      return `http-request deny deny_status 429 if { ${exceeded} }`;
    }),
  ];
}

function section(title: string, lines: readonly string[]): string {
  return `${title}\n${lines.map((line) => `    ${line}\n`).join('')}`;
}

function quoted(text: string): string {
  if (/^[\w./-]+$/.test(text)) return text;
  // haproxy expands variables in a server's address even inside quotes.
  if (/[\p{Cc}$]/u.test(text)) throw new Error(`haproxy cannot be given ${JSON.stringify(text)}`);
  return `'${text.replaceAll("'", "'\\''")}'`;
}

/**
 * Whether a haproxy that runs one configuration will do for the other. Neutron's appends the identity
 * headers where ours replaces them; that is as safe, because the proxy refuses a repeated one.
 */
export function isEquivalent(config: string, other: string): boolean {
  return essenceOf(config) === essenceOf(other);
}

function essenceOf(config: string): string {
  return config
    .split('\n')
    .map((line) => line.trim().replace(/\s+/g, ' ').replace('add-header', 'set-header'))
    .filter((line) => !/^($|#|pidfile |http-request del-header X-Forwarded-For$)/.test(line))
    .filter((line) => !SKIP_AUTHORITIES.includes(line))
    .join('\n');
}
