// What OVN and the agents make of a port.
import type { Settings } from '@ovnkeeper/neutron';
import type { nb } from '@ovnkeeper/ovn';
import type { Observed } from '@ovnkeeper/revision-sync';
import { chassisFindings, servesMetadata } from '../rules/chassis.js';
import { portFault } from '../rules/ports.js';
import type { HostsNow } from '../state/hosts.js';
import type { SeenPort } from '../state/ports.js';
import type { Part } from './dependencies.js';

/** A port's rows for IPv4 and IPv6. */
type Dhcp = readonly (nb.DHCPOptions | undefined)[];

export function dhcpOf(portIds: Iterable<string>, observed: Observed): Map<string, Dhcp> {
  const optionsOf = (uuid: string | undefined): nb.DHCPOptions | undefined =>
    observed.get<nb.DHCPOptions>('DHCP_Options', uuid ?? '')?.row;
  return new Map(
    [...portIds].map((id) => {
      const row = observed.find<nb.LogicalSwitchPort>('Logical_Switch_Port', id)?.row;
      return [id, [optionsOf(row?.dhcpv4_options), optionsOf(row?.dhcpv6_options)]];
    }),
  );
}

export function addPortState(
  part: Part,
  port: SeenPort,
  cloud: { hosts: HostsNow; dhcp: ReadonlyMap<string, Dhcp>; settings: Settings },
): void {
  const { hosts, dhcp, settings } = cloud;
  const { state, switchPort } = port;
  const claimant = hosts.withUuid(port.binding?.chassis);
  const fault = portFault(port, hosts, settings);
  // Octavia's ports only reserve an address, so they are unbound or disabled on purpose.
  const isBalancer = /^(ovn-lb:vip|Octavia)$/.test(state.device_owner) || port.name.startsWith('ovn-lb-vip-');
  if (isBalancer && ['port-unbound', 'port-disabled'].includes(fault?.code ?? ''))
    part.facts.push("it is a load balancer's address; whether that works is not checked");
  else if (fault) part.findings.push(fault);
  if (claimant) {
    const bound = state.binding?.host ? `bound to ${state.binding.host} (${state.binding.vif_type}), ` : '';
    part.facts.push(`${bound}claimed by ${claimant.hostname}, ${switchPort?.up ? 'up' : 'down'} in OVN`);
  }
  const target = state.binding?.profile.migrating_to;
  if (typeof target === 'string') part.facts.push(`migrating to ${target}`);
  addDhcp(part, dhcp.get(part.id) ?? []);

  if (switchPort?.type !== '' && switchPort?.type !== 'external') return;
  const chassis = hosts.on(claimant?.hostname ?? state.binding?.host ?? '');
  part.findings.push(...chassisFindings(hosts, chassis));
  if (!settings.ovn.ovn_metadata_enabled || !claimant) return;
  const agent = hosts.agents.find((each) => each.chassisName === claimant.name && servesMetadata(each));
  if (agent) {
    if (!hosts.isDead(agent)) part.facts.push(`the metadata agent on ${agent.host} is alive`);
  } else if (switchPort.type === '' && state.device_owner.startsWith('compute:')) {
    part.findings.push({
      code: 'metadata-agent-missing',
      severity: 'warning',
      resource: `host:${claimant.hostname}`,
      message: `no metadata agent has registered on ${claimant.hostname}`,
      advice: 'Start one there, or give the instance a config drive.',
    });
  }
}

function addDhcp(part: Part, [v4, v6]: Dhcp): void {
  if (v4)
    part.facts.push(
      `DHCP serves it in ${v4.cidr}: router ${v4.options.router ?? 'none'}, MTU ${v4.options.mtu ?? 'not given'}`,
    );
  if (v6) part.facts.push(`DHCPv6 serves it in ${v6.cidr}`);
  for (const version of part.dhcpOff) {
    part.findings.push({
      code: 'dhcp-disabled',
      severity: 'warning',
      resource: part.resource,
      message: `${part.title} gets no IPv${version} lease: it has the extra DHCP option dhcp_disabled`,
      advice: "If that is not meant, its owner can remove the option from the port's extra_dhcp_opts.",
    });
  }
}
