import { ref, type DesiredRow } from '@ovnkeeper/revision-sync';
import type { Facts } from '../../extension/extension.js';
import { ovnName } from '../../resources/names.js';
import type { FixedIp, Port } from '../../resources/records.js';
import type { Router } from '../../resources/router-records.js';

export function sourceNatKey(routerName: string, nat: { logical_ip: string; external_ip: string }): string {
  return `${routerName} snat ${nat.logical_ip} to ${nat.external_ip}`;
}

/** A row for each IPv4 address of each gateway: for any source, or for each subnet of the router. */
export function sourceNatRows(router: Router, { resources, settings }: Facts): DesiredRow[] {
  if (!router.snat) return [];
  const routerName = ovnName(router.id);
  const sources = settings.ovn.ovn_router_indirect_snat
    ? ['0.0.0.0/0']
    : [...new Set(ipv4Addresses(router.interfaces).map((ip) => resources.subnet(ip.subnetId).cidr))];
  return ipv4Addresses(router.gateways).flatMap(({ address }) =>
    sources.map((source) => {
      const values = { type: 'snat', logical_ip: source, external_ip: address };
      return {
        table: 'NAT',
        key: sourceNatKey(routerName, values),
        parent: ref('Logical_Router', routerName),
        values,
      };
    }),
  );
}

function ipv4Addresses(ports: readonly Port[]): FixedIp[] {
  return ports.flatMap((port) => port.fixedIps).filter((ip) => !ip.address.includes(':'));
}
