// How DHCP rows are named, and how OVN writes a list in them.
import type { Subnet } from '../../resources/records.js';

export function dhcpKey(subnetId: string, portId?: string): string {
  return portId ? `${subnetId} for port ${portId}` : subnetId;
}

export function servesDhcp(subnet: Subnet): boolean {
  return subnet.enableDhcp && subnet.ipv6AddressMode !== 'slaac';
}

export function braced(items: readonly string[]): string {
  return `{${items.join(', ')}}`;
}

export function unbraced(text: string): string[] {
  return (/^\{(.*)\}$/s.exec(text)?.[1] ?? text).split(', ');
}
