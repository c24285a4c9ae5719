// The `addresses` and `port_security` columns of a switch port. An entry is a MAC and then its IP addresses.
import { isIP } from 'node:net';
import { writerOf } from '../../releases/releases.js';
import type { nb } from '@ovnkeeper/ovn';
import { formatAddress, parsePrefix } from '../../resources/addresses.js';
import type { Port } from '../../resources/records.js';
import type { PortFacts } from './port-facts.js';
import { hasPortSecurity, isLoadBalancerVip } from '../../resources/port-kinds.js';

export interface PortAddresses {
  addresses: string[];
  portSecurity: string[];
}

export function portAddresses(port: Port, type: string, hasDhcp: boolean, facts: PortFacts): PortAddresses {
  let own = port.mac;
  for (const { address } of port.fixedIps) own += ` ${address}`;
  const result = hasPortSecurity(port, facts.settings)
    ? securedAddresses(port, own, facts)
    : { addresses: openAddresses(port, own, type, hasDhcp, facts), portSecurity: [] };
  return isLoadBalancerVip(port) ? { ...result, addresses: [] } : result;
}

function securedAddresses(port: Port, own: string, facts: PortFacts): PortAddresses {
  const pairs = facts.addressPairs.get(port.id);
  if (!pairs) return { addresses: [own], portSecurity: [own] };

  const withOwnMac = pairs.filter(({ mac }) => mac === port.mac);
  const withVirtualMac = pairs.filter(({ mac }) => mac !== port.mac);
  const present =
    facts.observed.find<nb.LogicalSwitchPort>('Logical_Switch_Port', port.id)?.row.port_security ?? [];
  const vrrpEntries = present.filter((entry) => entry.startsWith('VRRPv3 ')).length;
  const presentForm = vrrpEntries === 0 ? 'plain' : vrrpEntries === present.length - 1 ? 'vrrp' : 'both';
  const { virtualMacEntries } = writerOf(
    facts.releases,
    ({ traits }) => present.length > 1 && traits.virtualMacEntries === presentForm,
  ).traits;
  return {
    addresses: [own, ...new Set(withVirtualMac.map(({ mac }) => mac))],
    portSecurity: [
      [own, ...withOwnMac.map(({ address }) => address)].join(' '),
      ...withVirtualMac.flatMap(({ mac, address }) => [
        ...(virtualMacEntries === 'vrrp' ? [] : [`${mac} ${address}`]),
        ...(virtualMacEntries === 'plain' ? [] : [`VRRPv3 ${port.mac} ${mac} ${address}`]),
      ]),
    ],
  };
}

/** `unknown` delivers frames for any MAC. The port's own entry is there only if OVN must answer for it. */
function openAddresses(port: Port, own: string, type: string, hasDhcp: boolean, facts: PortFacts): string[] {
  const present = facts.observed.find<nb.LogicalSwitchPort>('Logical_Switch_Port', port.id)?.row.addresses;
  // A port that `_set_unset_virtual_port_type` turned virtual keeps the addresses that it had.
  const isPlain = type === '' || (type === 'virtual' && present?.includes('unknown'));
  if (!isPlain) return [own];
  if (hasDhcp || port.deviceOwner === 'network:vpn_router_gateway') return [own, 'unknown'];

  // `_remove_subnet_dhcp_options` leaves the entry, which does no harm.
  const mayHaveLostDhcp = port.fixedIps.some(({ subnetId }) => {
    const subnet = facts.resources.subnet(subnetId);
    return !subnet.enableDhcp && subnet.revision > 0 && subnet.changedAt >= port.changedAt;
  });
  return mayHaveLostDhcp && present?.length === 2 ? [own, 'unknown'] : ['unknown'];
}

/** `_get_port_options` writes addresses in the order, and at first in the spelling, in which a request gave them. */
export function normalizeAddressEntry(entry: string): string {
  const [first = '', ...rest] = entry.split(' ').map(normalizeWord);
  return [first, ...(first === 'VRRPv3' ? rest : rest.sort())].join(' ');
}

function normalizeWord(word: string): string {
  const [address = '', ...length] = word.split('/');
  if (isIP(address) === 6 && !address.includes('%'))
    return [formatAddress(6, parsePrefix(address).value), ...length].join('/');
  return word.includes(':') ? word.toLowerCase() : word;
}
