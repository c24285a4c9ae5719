import { ConfigError, type Entry } from '@ovnkeeper/oslo-config';
import type { Settings } from './settings.js';

const servicePlugins = {
  evpn: 'evpn.plugin.EVPNPlugin',
  log: 'logapi.logging_plugin.LoggingPlugin',
  network_segment_range: 'network_segment_range.plugin.NetworkSegmentRangePlugin',
  'ovn-bgp': 'bgp.plugin.BGPServicePlugin',
  'ovn-router': 'ovn_l3.plugin.OVNL3RouterPlugin',
  placement: 'placement_report.plugin.PlacementReportPlugin',
  port_forwarding: 'portforwarding.pf_plugin.PortForwardingPlugin',
  pvlan: 'pvlan.pvlan_plugin.PVLANPlugin',
  qos: 'qos.qos_plugin.QoSPlugin',
  router: 'l3_router.l3_router_plugin.L3RouterPlugin',
  segments: 'segments.plugin.Plugin',
  trunk: 'trunk.plugin.TrunkPlugin',
};

const otherProjects = {
  firewall_v2: 'neutron_fwaas.services.firewall.fwaas_plugin_v2.FirewallPluginV2',
  taas: 'neutron_taas.services.taas.taas_plugin.TaasPlugin',
  tapmirror: 'neutron_taas.services.taas.tap_mirror_plugin.TapMirrorPlugin',
};

/** The rest of those that ship with Neutron. None has rows of its own in OVN, or jobs in the maintenance worker. */
const otherInTree =
  'auto_allocate conntrack_helper dummy flavors local_ip loki metering ndp_proxy network_ip_availability revisions tag timestamp'.split(
    ' ',
  );

const extensionDrivers = {
  dns: 'dns_integration.DNSExtensionDriverML2',
  dns_domain_ports: 'dns_integration.DNSDomainPortsExtensionDriver',
  dns_domain_keywords: 'dns_domain_keywords.DnsDomainKeywordsExtensionDriver',
  subnet_dns_publish_fixed_ip: 'subnet_dns_publish_fixed_ip.SubnetDNSPublishFixedIPExtensionDriver',
  port_security: 'port_security.PortSecurityExtensionDriver',
  qos: 'qos.QosExtensionDriver',
  uplink_status_propagation: 'uplink_status_propagation.UplinkStatusPropagationExtensionDriver',
};

export type ServicePlugin = keyof typeof servicePlugins;
export type ExtensionDriver = keyof typeof extensionDrivers;

/** Each of these is a subclass of the one before it, and so does its work too. */
const dnsDrivers: readonly ExtensionDriver[] = [
  'dns',
  'dns_domain_ports',
  'subnet_dns_publish_fixed_ip',
  'dns_domain_keywords',
];

/** Whether `service_plugins` names it, by alias or by class path. */
export function hasServicePlugin(settings: Settings, plugin: ServicePlugin): boolean {
  return names(settings.DEFAULT.service_plugins, plugin, `neutron.services.${servicePlugins[plugin]}`);
}

/** The plugins of other projects in `service_plugins`, by alias where it is known. */
export function foreignPlugins({ DEFAULT }: Settings): string[] {
  return DEFAULT.service_plugins
    .filter((name) => name !== '' && !name.startsWith('neutron.'))
    .filter((name) => !Object.hasOwn(servicePlugins, name) && !otherInTree.includes(name))
    .map((name) => Object.entries(otherProjects).find((known) => names([name], ...known))?.[0] ?? name);
}

/** Whether `[ml2] extension_drivers` names it, or a driver that includes it: `dns` is true for every DNS driver. */
export function hasExtensionDriver(settings: Settings, driver: ExtensionDriver): boolean {
  const providers = dnsDrivers.includes(driver) ? dnsDrivers.slice(dnsDrivers.indexOf(driver)) : [driver];
  return providers.some((alias) =>
    names(settings.ml2.extension_drivers, alias, `neutron.plugins.ml2.extensions.${extensionDrivers[alias]}`),
  );
}

/** Without ML2's file every `[ovn]` option has its default, and rows would be rewritten by those. */
export function checkIsOvnCloud({ DEFAULT: { core_plugin: core }, ml2 }: Settings): void {
  const hint = 'name both neutron.conf and ml2_conf.ini with --config-file';
  if (!core) throw new ConfigError(`[DEFAULT] core_plugin is not set: ${hint}`);
  if (core !== 'ml2' && !core.endsWith('.Ml2Plugin'))
    throw new ConfigError(`[DEFAULT] core_plugin is "${core}", not ml2`);
  if (!ml2.mechanism_drivers.includes('ovn'))
    throw new ConfigError(`[ml2] mechanism_drivers does not include ovn: ${hint}`);
}

const knownAliases = new Map([
  ['[DEFAULT] service_plugins', Object.keys(servicePlugins)],
  ['[ml2] extension_drivers', Object.keys(extensionDrivers)],
]);

/**
 * Throws ConfigError for a slip such as `PVLAN` or `qos # new`. Neutron would not start with it. Here it
 * would pass for another project's plugin, and a repair would undo the work of the one that was meant.
 */
export function checkPluginNames(entries: readonly Entry[]): void {
  for (const { group, name, text = '', origin } of entries) {
    const label = `[${group}] ${name}`;
    const aliases = knownAliases.get(label) ?? [];
    for (const item of text.split(',').filter((each) => !aliases.includes(each))) {
      const words = item
        .normalize('NFKC')
        .toLowerCase()
        .split(/[\s;#'"]+|\.$/);
      const meant = aliases.find((alias) => words.some((word) => withDashes(word) === withDashes(alias)));
      if (meant === undefined) continue;
      const advice = `write exactly ${meant}, with only commas between names`;
      throw new ConfigError(`${label} has ${JSON.stringify(item)}, which Neutron cannot load; ${advice}`, {
        origin,
      });
    }
  }
}

function withDashes(name: string): string {
  return name.replaceAll('_', '-');
}

function names(configured: readonly string[], alias: string, classPath: string): boolean {
  return configured.some((name) => name === alias || name.replace(':', '.') === classPath);
}
