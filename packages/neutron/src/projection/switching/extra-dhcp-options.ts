// Users name a port's DHCP options as dnsmasq does, by word or by number. OVN has its own names.
import type { ExtraDhcpOption } from '../../resources/port-details.js';
import { dhcpConstants, dhcpString } from './dhcp-values.js';

/** For each of OVN's options, the names that users may give it. */
type Spellings = Readonly<Record<string, readonly string[]>>;

const ipv4: Spellings = {
  netmask: ['1', 'netmask'],
  router: ['3', 'router'],
  dns_server: ['6', 'dns-server'],
  log_server: ['7', 'log-server'],
  lpr_server: ['9', 'lpr-server'],
  domain_name: ['15', 'domain-name'],
  swap_server: ['16', 'swap-server'],
  ip_forward_enable: ['19', 'ip-forward-enable'],
  policy_filter: ['21', 'policy-filter'],
  default_ttl: ['23', 'default-ttl'],
  mtu: ['26', 'mtu'],
  router_discovery: ['31', 'router-discovery'],
  router_solicitation: ['32', 'router-solicitation'],
  arp_cache_timeout: ['35', 'arp-timeout'],
  ethernet_encap: ['36', 'ethernet-encap'],
  tcp_ttl: ['37', 'tcp-ttl'],
  tcp_keepalive_interval: ['38', 'tcp-keepalive'],
  nis_server: ['41', 'nis-server'],
  ntp_server: ['42', 'ntp-server'],
  lease_time: ['51', 'lease-time'],
  server_id: ['54', 'server-id'],
  T1: ['58', 'T1'],
  T2: ['59', 'T2'],
  tftp_server: ['66', 'tftp-server'],
  bootfile_name: ['67', 'bootfile-name'],
  bootfile_name_alt: ['bootfile-name-alt'],
  domain_search_list: ['119', 'domain-search'],
  classless_static_route: ['121', 'classless-static-route'],
  tftp_server_address: ['150', 'tftp-server-address'],
  path_prefix: ['210', 'path-prefix'],
  ms_classless_static_route: ['249', 'ms-classless-static-route'],
  wpad: ['252', 'wpad'],
  next_server: ['255', 'server-ip-address'],
};

const ipv6: Spellings = {
  server_id: ['2', 'server-id'],
  ia_addr: ['5', 'ia-addr'],
  dns_server: ['23', 'dns-server'],
  domain_search: ['24', 'domain-search'],
  bootfile_name: ['59', 'bootfile-name'],
};

/** Ironic chain-loads iPXE by offering one boot file to iPXE and another to the firmware. */
function ipxe(tag: string, code: string): Spellings {
  return {
    bootfile_name: [`tag:${tag},${code}`, `tag:${tag},bootfile-name`],
    bootfile_name_alt: [`tag:!${tag},${code}`, `tag:!${tag},bootfile-name`],
  };
}

function byUsersName(...tables: Spellings[]): ReadonlyMap<string, string> {
  const spellings = tables.flatMap((table) => Object.entries(table));
  return new Map(spellings.flatMap(([ovnName, names]) => names.map((name) => [name, ovnName])));
}

const ovnNames = {
  4: { usual: byUsersName(ipv4), bareMetal: byUsersName(ipv4, ipxe('ipxe', '67')) },
  6: { usual: byUsersName(ipv6), bareMetal: byUsersName(ipv6, ipxe('ipxe6', '59')) },
};

const STRING_OPTIONS = new Set([
  'bootfile_name',
  'bootfile_name_alt',
  'domain_name',
  'domain_search',
  'domain_search_list',
  'path_prefix',
  'tftp_server',
  'wpad',
]);

export function disablesDhcp({ name, value }: ExtraDhcpOption): boolean {
  return name === 'dhcp_disabled' && value.toLowerCase() === 'true';
}

/** The option's name in OVN, if it has one, and its value as OVN wants it, if it can be written. */
function translate(
  { name, value, ipVersion }: ExtraDhcpOption,
  isBareMetal: boolean,
): Partial<Record<'name' | 'value', string | undefined>> {
  const ovnName = ovnNames[ipVersion === 6 ? 6 : 4][isBareMetal ? 'bareMetal' : 'usual'].get(name);
  if (!ovnName) return {};
  if (STRING_OPTIONS.has(ovnName)) return { name: ovnName, value: dhcpString(value) };
  // These two also become fields of the reply.
  const isSingle = ovnName === 'server_id' || ovnName === 'next_server';
  const shape = ovnName === 'classless_static_route' ? 'list' : isSingle ? 'one' : 'any';
  return { name: ovnName, value: dhcpConstants(value, shape) };
}

/** Those of the options that OVN knows and can be given. */
export function translateDhcpOptions(
  options: readonly ExtraDhcpOption[],
  isBareMetal: boolean,
): { name: string; value: string }[] {
  return options.flatMap((option) => {
    const { name, value } = translate(option, isBareMetal);
    return name && value ? { name, value } : [];
  });
}

export function dhcpOptionWarnings(options: readonly ExtraDhcpOption[], isBareMetal: boolean): string[] {
  return options.flatMap((option) => {
    const { name, value } = translate(option, isBareMetal);
    return name && !value
      ? `its DHCP option ${option.name} is left out: OVN cannot take ${JSON.stringify(option.value)}`
      : [];
  });
}
